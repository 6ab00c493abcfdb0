"""What is wrong with some SQL, and where."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from sqlbaton_compiler.model.errors import Diagnostic, UserError

TAB_WIDTH = 8  # As BigQuery counts the column of an error.
# No table has this name. An editor writes it at the cursor, and its error lists what would fit.
CURSOR = "sqlbaton_cursor"


class Span(Struct, frozen=True, gc=False):
    """A range of characters in the SQL. `end` is exclusive."""

    start: int
    end: int

    def line_and_column(self, sql: str) -> tuple[int, int]:
        """Where the span starts, counting from 1."""
        before = sql[sql.rfind("\n", 0, self.start) + 1 : self.start]
        return sql.count("\n", 0, self.start) + 1, len(before.expandtabs(TAB_WIDTH)) + 1


class Code(StrEnum):
    """The kinds of error. Programs test these, so none may be renamed."""

    SYNTAX = "sql-syntax"
    UNKNOWN_NAME = "unknown-name"
    UNKNOWN_FIELD = "unknown-field"
    UNKNOWN_TABLE = "unknown-table"
    UNKNOWN_FUNCTION = "unknown-function"
    UNKNOWN_TYPE = "unknown-type"
    AMBIGUOUS_NAME = "ambiguous-name"
    DUPLICATE_NAME = "duplicate-name"
    UNNAMED_COLUMN = "unnamed-column"
    TYPE_MISMATCH = "type-mismatch"
    NO_SIGNATURE = "no-matching-signature"
    INVALID_CAST = "invalid-cast"
    INVALID_ARGUMENT = "invalid-argument"
    INVALID_VALUE = "invalid-value"
    NOT_GROUPED = "not-grouped"
    MISPLACED_AGGREGATE = "misplaced-aggregate"
    INVALID_WINDOW = "invalid-window"
    COLUMN_COUNT = "column-count"
    INVALID_QUERY = "invalid-query"
    INVALID_RECURSION = "invalid-recursion"
    INVALID_LAYOUT = "invalid-layout"
    INVALID_STATEMENT = "invalid-statement"


class QueryError(UserError):
    """An error that BigQuery would report too."""

    def __init__(
        self, message: str, code: str = Code.INVALID_VALUE, span: Span | None = None, fix: str = ""
    ) -> None:
        super().__init__(Diagnostic(message, fix, code=str(code)))
        self.message = message
        self.span = span  # If None, a caller sets it with `at`.
        self.fix = fix
        self.within = ""  # The view or routine with the fault. `span` is then its use.
        self.known: dict[str, str] = {}  # For an unknown name: the valid names and their types.

    def __str__(self) -> str:
        return f"In {self.within}: {self.text}" if self.within else self.text

    @property
    def text(self) -> str:
        """The message and its fix."""
        kind = "Syntax error: " * (self.code == Code.SYNTAX)
        return kind + (f"{self.message.rstrip('.')}. {self.fix}" if self.fix else self.message)

    def at(self, span: Span) -> "QueryError":
        """Give the error a place, unless it has one."""
        self.span = self.span or span
        return self

    def among(self, known: Iterable[tuple[str, object]]) -> "QueryError":
        """Record the names that could stand in place of an unknown one."""
        self.known = {name: str(type) for name, type in known if name.strip("*")}
        return self

    def inside(self, definition: str, use: Span | None = None) -> "QueryError":
        """Note the view or routine that has the error, and point the error at its use."""
        self.within, self.span = self.within or definition, use
        return self
