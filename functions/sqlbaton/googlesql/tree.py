"""Resolved SQL. Every expression has a type, and every name is bound to what it refers to.

A query is a tree of relational operators. Each adds columns to its input or replaces them, and a
column is one object wherever it is used. Every coercion is written out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from sqlbaton.googlesql.catalog import Routine, Table, TableColumn
from sqlbaton.googlesql.errors import Span
from sqlbaton.googlesql.syntax import Shape
from sqlbaton.googlesql.types import Type


class Node(Struct, eq=False):
    span: Span

    def children(self) -> Sequence[Node]:
        return ()


class Column(Struct, eq=False):
    name: str  # Empty if it has none.
    type: Type
    span: Span
    # The column's expression. A union's column has one for each query, and a table's has none.
    inputs: list[Expression] = []
    table: Table | None = None

    @property
    def value(self) -> Expression:
        return self.inputs[0]


# Expressions


class Expression(Node):
    type: Type
    operands: tuple[Expression, ...] = ()

    def children(self) -> Sequence[Node]:
        return self.operands


class Literal(Expression, kw_only=True):
    value: Any  # In the forms of literals.py. JSON is its text.
    is_typed: bool = False  # An untyped literal, such as '2026-01-31', coerces more freely.


class Word(Expression, kw_only=True):
    text: str  # Such as DAY, WEEK(MONDAY) or NFC.


class Reference(Expression, kw_only=True):
    column: Column


class Correlated(Expression):
    """A value that a subquery takes from an outer query. It is also an operand of the Subquery."""


class Local(Expression, kw_only=True):
    """A function's parameter, or a name that a WITH expression gives."""

    column: Column


class Variable(Expression, kw_only=True):
    name: str  # In lower case. A parameter starts with @, and a system variable with @@.


class Field(Expression, kw_only=True):
    """Reads a field of a struct, of a JSON object, or of a value of unknown type."""

    name: str
    position: int | None = None


class WithField(Expression, kw_only=True):
    """Replaces one field of a struct. The operands are the struct and the new value."""

    position: int


class Row(Expression):
    """Makes a struct."""


class Array(Expression, kw_only=True):
    is_typed: bool = False


class Cast(Expression, kw_only=True):
    """The operands are the value, then any format and time zone."""

    is_safe: bool = False


class Call(Expression, kw_only=True):
    """A call of a built-in function or an operator."""

    name: str
    names: tuple[str, ...] = ()  # The names of the named arguments, which are the last operands.
    is_safe: bool = False


class SortKey(Expression, kw_only=True):
    descending: bool = False
    nulls_first: bool = True


class Bound(Struct, frozen=True):
    side: str  # PRECEDING, CURRENT or FOLLOWING.
    distance: Expression | None = None


class Frame(Struct, frozen=True):
    unit: str
    start: Bound
    end: Bound


class Over(Struct, frozen=True):
    partition: tuple[Expression, ...] = ()
    order: tuple[SortKey, ...] = ()
    frame: Frame | None = None


class Aggregation(Call, kw_only=True):
    """A call of an aggregate or a window function. It is always the whole value of a column."""

    distinct: bool = False
    nulls: str = ""  # IGNORE or RESPECT.
    having: SortKey | None = None
    where: Expression | None = None
    order: tuple[SortKey, ...] = ()
    limit: Expression | None = None
    over: Over | None = None

    def children(self) -> Sequence[Node]:
        window = (*self.over.partition, *self.over.order) if self.over else ()
        clauses = filter(None, (self.having, self.where, self.limit))
        return *self.operands, *clauses, *self.order, *window


class Let(Expression, kw_only=True):
    """The operands are a value, and an expression in which `local` stands for it."""

    local: Column


class Each(Let):
    """Maps the expression over an array. Results that are arrays are concatenated."""


class RoutineCall(Expression, kw_only=True):
    """A call of a user's function. The spans within the body are in the routine's own text."""

    routine: Routine
    parameters: tuple[Column, ...] = ()
    body: Expression | None = None  # None unless the routine is written in SQL.
    is_safe: bool = False

    def children(self) -> Sequence[Node]:
        return (*self.operands, self.body) if self.body else self.operands


class Subquery(Expression, kw_only=True):
    """The operands are the subject of IN, if it has one, and then each Correlated."""

    kind: str  # SCALAR, ARRAY, EXISTS or IN.
    query: Query

    def children(self) -> Sequence[Node]:
        return *self.operands[: self.kind == "IN"], self.query


class Unknown(Expression, kw_only=True):
    """An expression that has an error, or that cannot be resolved. It may use its operands."""

    feature: str = ""


# Relations


class Relation(Node):
    pass


class OneRow(Relation):
    pass


class Scan(Relation):
    table: Table
    columns: list[Column]
    as_of: Expression | None = None


class CommonTable(Struct, eq=False):
    name: str
    span: Span
    query: Query
    step: Query | None = None  # The recursive term, if `query` is only the base.
    columns: list[Column] = []


class CommonScan(Relation):
    table: CommonTable
    columns: list[Column]


class Unnest(Relation):
    element: Column  # Its value is the whole array.
    offset: Column | None

    def children(self) -> Sequence[Node]:
        return self.element.inputs


class TableCall(Relation):
    """A call of a SQL table function. The spans within the query are in the routine's own text."""

    routine: Routine
    parameters: list[Column]
    tables: list[CommonTable]  # The arguments that are tables.
    query: Query

    def children(self) -> Sequence[Node]:
        arguments = (parameter.value for parameter in self.parameters)
        return *arguments, *(table.query for table in self.tables), self.query


class Opaque(Relation):
    """Rows that the resolver cannot follow, such as those of ML.PREDICT."""

    feature: str
    inputs: list[Node]
    columns: list[Column]

    def children(self) -> Sequence[Node]:
        return self.inputs


class Join(Relation):
    kind: str  # INNER, LEFT, RIGHT, FULL or CROSS.
    left: Relation
    right: Relation
    condition: Expression | None

    def children(self) -> Sequence[Node]:
        return self.left, self.right, *filter(None, [self.condition])


class Filter(Relation):
    input: Relation
    condition: Expression

    def children(self) -> Sequence[Node]:
        return self.input, self.condition


class Compute(Relation):
    """Adds columns to those of its input, such as the results of window functions."""

    input: Relation
    columns: list[Column]

    def children(self) -> Sequence[Node]:
        return self.input, *(column.value for column in self.columns)


class Aggregate(Relation):
    """Replaces the columns of its input. DISTINCT is an Aggregate with only keys."""

    input: Relation
    keys: list[Column]
    aggregates: list[Column]
    sets: list[list[Column]] | None = None  # ROLLUP and CUBE are written out.

    def children(self) -> Sequence[Node]:
        return self.input, *(column.value for column in (*self.keys, *self.aggregates))


class Sort(Relation):
    input: Relation
    keys: list[SortKey]

    def children(self) -> Sequence[Node]:
        return self.input, *self.keys


class Limit(Relation):
    input: Relation
    count: Expression
    offset: Expression | None

    def children(self) -> Sequence[Node]:
        return self.input, self.count, *filter(None, [self.offset])


class Sample(Relation):
    input: Relation
    percent: Expression

    def children(self) -> Sequence[Node]:
        return self.input, self.percent


class SetOperation(Relation):
    """The columns of every query have the order and the types of the result's."""

    operator: str
    queries: list[Query]
    columns: list[Column]

    def children(self) -> Sequence[Node]:
        return self.queries


class Query(Relation):
    """Computes its columns from its input, and has no others. It keeps the input's order."""

    input: Relation
    columns: list[Column]
    shape: Shape = "columns"
    common_tables: list[CommonTable] = []  # Each after those that it reads.

    def children(self) -> Sequence[Node]:
        terms = (term for each in self.common_tables for term in (each.query, each.step) if term)
        return *terms, self.input, *(column.value for column in self.columns)


# Changes of rows

Assignments = list[tuple[TableColumn, Expression]]


class Insert(Node):
    """`columns` includes each column that has a default. Any other column gets NULL."""

    target: Scan
    columns: list[TableColumn]
    rows: list[list[Expression]]
    query: Query | None = None

    def children(self) -> Sequence[Node]:
        return [self.query] if self.query else [value for row in self.rows for value in row]


class When(Node):
    case: str  # MATCHED, NOT MATCHED or NOT MATCHED BY SOURCE.
    condition: Expression | None
    verb: str  # INSERT, UPDATE or DELETE.
    assignments: Assignments

    def children(self) -> Sequence[Node]:
        return *filter(None, [self.condition]), *(value for _, value in self.assignments)


class Change(Node):
    """UPDATE, DELETE or MERGE. The first two have one clause, for the rows that match."""

    verb: str
    target: Scan
    source: Relation | None
    condition: Expression
    clauses: list[When]

    def children(self) -> Sequence[Node]:
        return self.target, *filter(None, [self.source]), self.condition, *self.clauses


def reference(column: Column, span: Span | None = None) -> Reference:
    return Reference(span or column.span, column.type, column=column)


def computed(name: str, value: Expression) -> Column:
    return Column(name, value.type, value.span, [value])


def walk(root: Node, into_subqueries: bool = True, into_routines: bool = True) -> Iterator[Node]:
    """Yield a node and its descendants, each before its children.

    The spans within a routine's body are in the routine's own text.
    """
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if not into_subqueries and isinstance(node, Subquery | RoutineCall):
            pending += reversed(node.operands)
        elif not into_routines and isinstance(node, RoutineCall | TableCall):
            pending += reversed(
                node.operands if isinstance(node, RoutineCall) else node.children()[:-1]
            )
        else:
            pending += reversed(node.children())
