"""Reduces a resolved query to one number for its rows, and one for each of its columns.

Two queries with equal numbers give equal rows from equal tables. Comments, layout and the names of
aliases and WITH subqueries do not change a number. Numbers are comparable only within one process.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct, structs

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED, Routine, TableColumn
from sqlbaton.googlesql.errors import Span
from sqlbaton.googlesql.types import Type
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS, keywords, tokens

ROWS = ""  # Used as a column's name, to mean which rows a table has.
Read = tuple[str, str]  # A table, and ROWS, a column in lower case, or UNLISTED for any column.


class Fingerprint(NamedTuple):
    number: int
    reads: frozenset[Read] = frozenset()  # The tables' rows and columns that the result depends on.


def combine(*parts: object) -> Fingerprint:
    """Combine fingerprints and plain values, in their order."""
    numbers = tuple(p.number if isinstance(p, Fingerprint) else repr(p) for p in parts)
    reads = [p.reads for p in parts if isinstance(p, Fingerprint) and p.reads]
    return Fingerprint(hash(numbers), reads[0] if len(reads) == 1 else frozenset().union(*reads))


def read_of(table: str, column: str) -> Fingerprint:
    """Return the fingerprint of a table's column, which may be ROWS or UNLISTED."""
    read = frozenset([(table, column)])
    return Fingerprint(hash(read), read)


def normalize_sql(sql: str) -> str:
    """Remove SQL's comments and layout, and put its keywords in upper case."""
    found = list(tokens(sql))
    pairs = zip(found, keywords(found), strict=True)
    return " ".join(word if word in RESERVED_WORDS else token[0] for token, word in pairs)


class Fingerprinter:
    """Computes the fingerprints of one script.

    `place` is a hash of a node's position in its query. It tells apart two scans of one table, as
    in a self-join.
    """

    def __init__(self, sql: str) -> None:
        self._sql = sql
        self._columns: dict[tree.Column, Fingerprint] = {}
        self._common_rows: dict[tree.CommonTable, Fingerprint] = {}

    def column(self, column: tree.Column, place: int = 0) -> Fingerprint:
        """Return a column's fingerprint. Call `rows` on the column's query first."""
        if column not in self._columns:
            self._columns[column] = combine(place, column.type, self.of(column.inputs, place))
        return self._columns[column]

    def of(self, part: object, place: int = 0) -> Fingerprint:
        """Return the fingerprint of all the rows and values of a statement or any part of one."""
        match part:
            case tree.Column():
                return self.column(part, place)
            case tree.Query():
                rows = self.rows(part, within := hash((place, "subquery")))
                columns = (combine(c.name, self.column(c, within)) for c in part.columns)
                return combine(rows, part.shape, *columns)
            case tree.Relation():
                return self.rows(part, place)
            case tree.Subquery(kind="EXISTS"):
                return combine(part.kind, self.rows(part.query, hash((place, "subquery"))))
            case tree.Insert():  # An INSERT does not depend on its table's present rows.
                return combine(part.target.table.name, self.of((part.rows, part.query), place))
            case tree.Unknown():
                return combine(self._words(part.span), self.of(part.operands, place))
            case tree.RoutineCall(routine=routine):
                arguments = self.of((part.operands, part.parameters, part.is_safe), place)
                with self._inside(routine):
                    body = self.of(part.body, place) if part.body else routine
                return combine(part.type, arguments, body)
            case Span():
                return combine()
            case Type() | TableColumn():
                return combine(part)
            case Struct():  # Use reflection, so that a new field of a node is never missed.
                return combine(type(part).__name__, self.of(structs.astuple(part), place))
            case tuple() | list():
                return combine(*(self.of(each, place) for each in part))
        return combine(part)

    def rows(self, node: tree.Relation, place: int = 0) -> Fingerprint:
        match node:
            case tree.Query():
                return self._query(node, place)
            case tree.Scan(table=table):
                for each in node.columns:
                    read = read_of(table.name, each.name.lower())
                    self._columns[each] = combine(place, each.type, read)
                return combine(read_of(table.name, ROWS), self.of(node.as_of, place))
            case tree.CommonScan():
                self._define(node.columns, place)
                return self._common_rows[node.table]
            case tree.Compute():  # A window function's value depends on the rows at this point.
                rows = self.rows(node.input, place)
                self._define(node.columns, hash((place, rows.number)))
                return rows
            case tree.Aggregate():
                rows = self.rows(node.input, place)
                self._define([*node.keys, *node.aggregates], place)
                return combine("GROUP BY", rows, self.of((node.keys, node.sets), place))
            case tree.Join():
                left = self.rows(node.left, hash((place, "left")))
                right = self.rows(node.right, hash((place, "right")))
                return combine(node.kind, left, right, self.of(node.condition, place))
            case tree.Unnest():
                self._define(filter(None, [node.element, node.offset]), place)
                return combine("UNNEST", self.column(node.element))
            case tree.SetOperation():
                return self._set_operation(node, place)
            case tree.TableCall():
                return self._table_call(node, place)
            case tree.Opaque() | tree.Sample():
                return combine(self._words(node.span), self.of(structs.astuple(node), place))
        return combine(type(node).__name__, self.of(structs.astuple(node), place))

    def _query(self, query: tree.Query, place: int) -> Fingerprint:
        for table in query.common_tables:
            self._common_table(table)
        rows = self.rows(query.input, hash((place, "from")))
        self._define(query.columns, place)
        if any(column.name == UNLISTED for column in query.columns):
            # The tree omits what happens to unknown columns, so compare the text too.
            return combine(rows, self._words(query.span))
        return rows

    def _common_table(self, table: tree.CommonTable) -> None:
        if table in self._common_rows:
            return
        if not table.step:
            self._common_rows[table] = self.rows(table.query)
            return
        self._common_rows[table] = base = self.of(table.query)
        for position, column in enumerate(table.columns):
            self._columns[column] = combine("recursive", position)
        self._common_rows[table] = combine(base, self.of(table.step))

    def _set_operation(self, node: tree.SetOperation, place: int) -> Fingerprint:
        is_plain = node.operator == "UNION ALL"
        is_open = any(c.name == UNLISTED for query in node.queries for c in query.columns)
        measure = self.rows if is_plain and not is_open else self.of
        operands = [measure(query, hash((place, at))) for at, query in enumerate(node.queries)]
        self._define(node.columns, place)
        return combine(node.operator, *operands, self._words(node.span) if is_open else "")

    def _table_call(self, node: tree.TableCall, place: int) -> Fingerprint:
        self._define(node.parameters, place)
        for table in node.tables:
            self._common_table(table)
        with self._inside(node.routine):
            return self.rows(node.query, place)

    def _define(self, columns: Iterable[tree.Column], place: int) -> None:
        for column in columns:
            self.column(column, place)

    def _words(self, span: Span) -> str:
        return normalize_sql(self._sql[span.start : span.end])

    @contextmanager
    def _inside(self, routine: Routine) -> Iterator[None]:
        outer, self._sql = self._sql, routine.body
        try:
            yield
        finally:
            self._sql = outer
