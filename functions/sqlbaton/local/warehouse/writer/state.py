"""The writer's state for one statement: the names that it has given to columns and tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.sql_types import duckdb_name
from sqlbaton.local.warehouse.writer.outputs import Query
from sqlbaton.local.warehouse.writer.values import SortKey, Value

Rules = Mapping[type, Callable[[Any, "Writer"], Any]]


class Rows(NamedTuple):
    """A written relation. No two of its columns have one name, so none needs a qualifier."""

    source: str = ""  # What follows FROM. Empty for one row of no columns.
    conditions: tuple[str, ...] = ()
    order: Sequence[SortKey] = ()  # DuckDB forgets the order of a subquery, so it is carried along.
    is_join: bool = False

    def select(self, items: Sequence[str], tail: str = "") -> str:
        source = f" FROM {self.source}" if self.source else ""
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"(SELECT {', '.join(items) or 'TRUE'}{source}{where}{tail})"

    def adding(self, items: Sequence[str], tail: str = "") -> "Rows":
        if not items and not tail:
            return self
        return Rows(self.select(["*"] * bool(self.source) + [*items], tail), order=self.order)

    @property
    def whole(self) -> str:
        """The relation as a single FROM item, which can be one side of a join."""
        if self.conditions or not self.source:
            return self.select(["*"] * bool(self.source))
        return f"({self.source})" if self.is_join else self.source


class Writer:
    def __init__(
        self,
        rules: Rules,
        query: Callable[[tree.Query, "Writer", bool], Query],
        variables: Mapping[str, Value],
    ) -> None:
        self.variables = variables
        self.columns: dict[tree.Column, Value] = {}
        self.tables: dict[tree.CommonTable, str] = {}
        self._rules = rules
        self._query = query
        self._numbers = count(1)

    def value(self, node: tree.Expression) -> Value:
        try:
            value: Value = self._rules[type(node)](node, self)
        except QueryError as error:
            raise error.at(node.span) from error.__cause__
        return value

    def rows(self, node: tree.Relation) -> Rows:
        try:
            rows: Rows = self._rules[type(node)](node, self)
        except QueryError as error:
            raise error.at(node.span) from error.__cause__
        return rows

    def query(self, node: tree.Query, keeps_order: bool = True) -> Query:
        return self._query(node, self, keeps_order)

    def name(self, type: Type, hint: str = "") -> Value:
        """A new name. BigQuery allows no $ in the name of a stored column."""
        return Value(duckdb_name(f"{hint[:20]}${next(self._numbers)}"), type, is_simple=True)

    def alias(self) -> str:
        return f"_t{next(self._numbers)}"

    def declare(self, column: tree.Column) -> str:
        self.columns[column] = name = self.name(column.type, column.name)
        return name.sql

    def define(self, column: tree.Column, value: Value) -> str:
        """Name a column, and return its item for a SELECT list."""
        return f"{value.sql} AS {self.declare(column)}"


@contextmanager
def inside(definition: str) -> Iterator[None]:
    """Mark any error as inside a view or a routine. The error then points at the use."""
    try:
        yield
    except QueryError as error:
        error.inside(definition)
        raise


def has_subquery(*nodes: tree.Node) -> bool:
    return any(isinstance(each, tree.Subquery) for node in nodes for each in tree.walk(node))
