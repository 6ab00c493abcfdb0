"""Reduces a resolved query to one number for its rows, and one for each of its columns.

Two queries with equal numbers give equal rows from equal tables. Comments, layout and the names of
aliases and WITH subqueries leave no trace. The numbers hold only within one process.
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

ROWS = ""  # In place of a column's name: which rows a table has.
Read = tuple[str, str]  # A table, and ROWS, a column in lower case, or UNLISTED for any column.


class Fingerprint(NamedTuple):
    number: int
    reads: frozenset[Read] = frozenset()  # What else the result depends on.


def mixed(*parts: object) -> Fingerprint:
    """Combine fingerprints and plain values, in their order."""
    numbers = tuple(p.number if isinstance(p, Fingerprint) else repr(p) for p in parts)
    reads = [p.reads for p in parts if isinstance(p, Fingerprint) and p.reads]
    return Fingerprint(hash(numbers), reads[0] if len(reads) == 1 else frozenset().union(*reads))


def read_of(table: str, column: str) -> Fingerprint:
    """Return the fingerprint of a table's column, which may be ROWS or UNLISTED."""
    read = frozenset([(table, column)])
    return Fingerprint(hash(read), read)


def words_of(sql: str) -> str:
    """SQL without its comments, its layout and the case of its keywords."""
    found = list(tokens(sql))
    pairs = zip(found, keywords(found), strict=True)
    return " ".join(word if word in RESERVED_WORDS else token[0] for token, word in pairs)


class Fingerprinter:
    """Serves one script. A place tells apart two readings of one table, as in a self-join."""

    def __init__(self, sql: str) -> None:
        self._sql = sql
        self._columns: dict[tree.Column, Fingerprint] = {}
        self._common_rows: dict[tree.CommonTable, Fingerprint] = {}

    def column(self, column: tree.Column, place: int = 0) -> Fingerprint:
        """Ask for its query's rows first."""
        if column not in self._columns:
            self._columns[column] = mixed(place, column.type, self.of(column.inputs, place))
        return self._columns[column]

    def of(self, part: object, place: int = 0) -> Fingerprint:
        """All that a statement, an expression or a part of one gives."""
        match part:
            case tree.Column():
                return self.column(part, place)
            case tree.Query():
                rows = self.rows(part, within := hash((place, "subquery")))
                columns = (mixed(c.name, self.column(c, within)) for c in part.columns)
                return mixed(rows, part.shape, *columns)
            case tree.Relation():
                return self.rows(part, place)
            case tree.Subquery(kind="EXISTS"):
                return mixed(part.kind, self.rows(part.query, hash((place, "subquery"))))
            case tree.Insert():  # It adds the same rows whatever its table holds.
                return mixed(part.target.table.name, self.of((part.rows, part.query), place))
            case tree.Unknown():
                return mixed(self._words(part.span), self.of(part.operands, place))
            case tree.RoutineCall(routine=routine):
                arguments = self.of((part.operands, part.parameters, part.is_safe), place)
                with self._inside(routine):
                    body = self.of(part.body, place) if part.body else routine
                return mixed(part.type, arguments, body)
            case Span():
                return mixed()
            case Type() | TableColumn():
                return mixed(part)
            case Struct():  # By reflection, so that no clause that a node gains can be missed.
                return mixed(type(part).__name__, self.of(structs.astuple(part), place))
            case tuple() | list():
                return mixed(*(self.of(each, place) for each in part))
        return mixed(part)

    def rows(self, node: tree.Relation, place: int = 0) -> Fingerprint:
        match node:
            case tree.Query():
                return self._query(node, place)
            case tree.Scan(table=table):
                for each in node.columns:
                    read = read_of(table.name, each.name.lower())
                    self._columns[each] = mixed(place, each.type, read)
                return mixed(read_of(table.name, ROWS), self.of(node.as_of, place))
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
                return mixed("GROUP BY", rows, self.of((node.keys, node.sets), place))
            case tree.Join():
                left = self.rows(node.left, hash((place, "left")))
                right = self.rows(node.right, hash((place, "right")))
                return mixed(node.kind, left, right, self.of(node.condition, place))
            case tree.Unnest():
                self._define(filter(None, [node.element, node.offset]), place)
                return mixed("UNNEST", self.column(node.element))
            case tree.SetOperation():
                return self._set_operation(node, place)
            case tree.TableCall():
                return self._table_call(node, place)
            case tree.Opaque() | tree.Sample():
                return mixed(self._words(node.span), self.of(structs.astuple(node), place))
        return mixed(type(node).__name__, self.of(structs.astuple(node), place))

    def _query(self, query: tree.Query, place: int) -> Fingerprint:
        for table in query.common_tables:
            self._common_table(table)
        rows = self.rows(query.input, hash((place, "from")))
        self._define(query.columns, place)
        if any(column.name == UNLISTED for column in query.columns):
            # The tree does not show what is done to columns that are not known.
            return mixed(rows, self._words(query.span))
        return rows

    def _common_table(self, table: tree.CommonTable) -> None:
        if table in self._common_rows:
            return
        if not table.step:
            self._common_rows[table] = self.rows(table.query)
            return
        self._common_rows[table] = base = self.of(table.query)
        for position, column in enumerate(table.columns):
            self._columns[column] = mixed("recursive", position)
        self._common_rows[table] = mixed(base, self.of(table.step))

    def _set_operation(self, node: tree.SetOperation, place: int) -> Fingerprint:
        is_plain = node.operator == "UNION ALL"
        is_open = any(c.name == UNLISTED for query in node.queries for c in query.columns)
        measure = self.rows if is_plain and not is_open else self.of
        operands = [measure(query, hash((place, at))) for at, query in enumerate(node.queries)]
        self._define(node.columns, place)
        return mixed(node.operator, *operands, self._words(node.span) if is_open else "")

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
        return words_of(self._sql[span.start : span.end])

    @contextmanager
    def _inside(self, routine: Routine) -> Iterator[None]:
        outer, self._sql = self._sql, routine.body
        try:
            yield
        finally:
            self._sql = outer
