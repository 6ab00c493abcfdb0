"""Queries and expressions as they are written, before any name is resolved."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from typing import Literal as OneOf

from msgspec import Struct, structs

from sqlbaton.googlesql.errors import Span
from sqlbaton.googlesql.types import Type

Shape = OneOf["columns", "struct", "value"]  # As in SELECT AS STRUCT.


class Node(Struct, frozen=True):
    span: Span


class Name(Node, frozen=True):
    """An identifier without its quotes. As an expression, it is a column or a variable."""

    text: str


class Path(Node, frozen=True):
    """The name of a table or a routine. One quoted name may hold several dotted parts."""

    names: tuple[Name, ...]

    def __str__(self) -> str:
        return ".".join([name.text for name in self.names])

    @property
    def parts(self) -> list[str]:
        return str(self).split(".")


class TypeName(Node, frozen=True):
    type: Type
    limits: tuple[int, ...] = ()  # As in STRING(10).
    has_nested_limits: bool = False
    misspelt: tuple[Name, ...] = ()  # The words that name no type. Each becomes UNKNOWN.
    field_options: dict[str, dict[str, Node]] = {}  # By the path of a field.


class Unread(Node, frozen=True):
    """Syntax that the parser skips, such as a lambda. Its effect is unknown."""

    feature: str


# Expressions


class Literal(Node, frozen=True):
    type: Type
    value: Any  # A FLOAT64 is a Decimal, which keeps every digit in case it becomes a NUMERIC.


class TypedLiteral(Node, frozen=True):
    type: TypeName
    text: str


class Parameter(Node, frozen=True):
    name: str  # "@name" or "@@name". The first "?" is "@0".


class Default(Node, frozen=True):
    pass


class Dot(Node, frozen=True):
    base: Node
    name: Name


class Subscript(Node, frozen=True):
    base: Node
    index: Node
    mode: str  # OFFSET, SAFE_ORDINAL and so on, or nothing.


class Operator(Node, frozen=True):
    """Also BETWEEN, IN, IS NULL, LIKE ANY and the like. AND, OR and || take a whole chain."""

    name: str
    operands: tuple[Node, ...]


class Item(Node, frozen=True):
    """A value with an optional name: a column, a field, or an argument such as `name => 1`."""

    value: Node
    alias: Name | None = None


class Ordered(Node, frozen=True):
    value: Node
    descending: bool
    nulls_first: bool


class Bound(Node, frozen=True):
    side: str  # PRECEDING, CURRENT or FOLLOWING.
    distance: Node | None = None  # None if it is unbounded, or the current row.


class Frame(Node, frozen=True):
    unit: str  # ROWS or RANGE.
    start: Bound
    end: Bound


class Window(Node, frozen=True):
    base: Name | None = None
    partition: tuple[Node, ...] = ()
    order: tuple[Ordered, ...] = ()
    frame: Frame | None = None


class Call(Node, frozen=True):
    path: Path
    arguments: tuple[Node, ...] = ()
    named: tuple[Item, ...] = ()
    distinct: bool = False
    nulls: str = ""  # IGNORE or RESPECT.
    having: Ordered | None = None  # HAVING MAX is descending.
    where: Node | None = None
    order: tuple[Ordered, ...] = ()
    limit: Node | None = None
    over: Window | None = None
    unread: str = ""  # A clause that the parser skipped.


class Cast(Node, frozen=True):
    value: Node
    type: TypeName
    is_safe: bool
    format: tuple[Node, ...] = ()  # The format, then any time zone.


class Case(Node, frozen=True):
    subject: Node | None
    branches: tuple[tuple[Node, Node], ...]
    otherwise: Node | None


class Interval(Node, frozen=True):
    amount: Node
    part: Name
    last_part: Name | None = None


class Array(Node, frozen=True):
    elements: tuple[Node, ...]
    type: TypeName | None = None


class Row(Node, frozen=True):
    """STRUCT(…), or values in parentheses."""

    fields: tuple[Item, ...]
    type: TypeName | None = None
    is_named: bool = False  # Only STRUCT(…) names its fields.


class Let(Node, frozen=True):
    """WITH(name AS value, …, body)."""

    bindings: tuple[tuple[Name, Node], ...]
    body: Node


class Subquery(Node, frozen=True):
    kind: str  # SCALAR, ARRAY, EXISTS or IN.
    query: Query
    subject: Node | None = None  # The left operand of IN.


# What FROM takes


class Table(Node, frozen=True):
    """A table, a CTE, or a path to an array. As an argument, it follows the word TABLE."""

    path: Path
    alias: Name | None = None
    offset: Name | None = None
    as_of: Node | None = None


class Unnest(Node, frozen=True):
    array: Node
    alias: Name | None
    offset: Name | None


class Derived(Node, frozen=True):
    """A query or a call of a table function."""

    source: Query | Call
    alias: Name | None


class Piped(Node, frozen=True):
    """Stands for the rows that come into a pipe operator."""


class Join(Node, frozen=True):
    kind: str  # INNER, LEFT, RIGHT, FULL or CROSS.
    left: Node
    right: Node
    on: Node | None = None
    using: tuple[Name, ...] = ()


class Pivot(Node, frozen=True):
    input: Node
    measures: tuple[Item, ...]
    subject: Node
    values: tuple[Item, ...]
    alias: Name | None


class Unpivot(Node, frozen=True):
    input: Node
    keeps_nulls: bool
    value_names: tuple[Name, ...]
    label_name: Name
    groups: tuple[tuple[tuple[Node, ...], Node | None], ...]  # The columns, and their label.
    alias: Name | None


class Sample(Node, frozen=True):
    input: Node
    percent: Node


class Reshaped(Node, frozen=True):
    """A table operator that the parser skips, such as MATCH_RECOGNIZE."""

    input: Node | None
    feature: str
    alias: Name | None


# Queries


class Star(Node, frozen=True):
    base: Node | None = None
    excepted: tuple[Name, ...] = ()
    replaced: tuple[Item, ...] = ()


class Grouping(Node, frozen=True):
    kind: str  # ROLLUP, CUBE or GROUPING SETS; LIST for keys that all apply; ALL.
    members: tuple[Node, ...] = ()


class Select(Node, frozen=True):
    items: tuple[Item | Star, ...]
    distinct: bool = False
    shape: Shape = "columns"
    source: Node | None = None
    where: Node | None = None
    group: Grouping | None = None
    having: Node | None = None
    qualify: Node | None = None
    windows: tuple[tuple[Name, Window], ...] = ()
    unread: str = ""  # A privacy clause.


class SetOperator(Node, frozen=True):
    name: str  # Such as UNION ALL.
    matching: str = ""  # By name: STRICT, INNER, LEFT or FULL. By position if empty.
    columns: tuple[Name, ...] = ()


class SetOperation(Node, frozen=True):
    operators: tuple[SetOperator, ...]
    operands: tuple[Node, ...]


class With(Node, frozen=True):
    tables: tuple[tuple[Name, Query], ...]
    is_recursive: bool


class From(Node, frozen=True):
    """A query that starts with FROM, or a pipe operator that FROM also has, such as JOIN."""

    source: Node


class Pipe(Node, frozen=True):
    """SELECT, EXTEND, SET, DROP, RENAME, AS, WHERE, DISTINCT, AGGREGATE, ORDER BY or LIMIT."""

    operator: str
    operands: tuple[Node, ...] = ()
    select: Select | None = None


class Query(Node, frozen=True):
    body: Node
    with_: With | None = None
    order: tuple[Ordered, ...] = ()
    limit: tuple[Node, ...] = ()  # The count, then any offset.
    pipes: tuple[Node, ...] = ()


def names_in(node: Node) -> list[Name] | None:
    """The names of `a.b.c`, or None if the expression is anything more."""
    names = []
    while isinstance(node, Dot):
        names.append(node.name)
        node = node.base
    return [node, *reversed(names)] if isinstance(node, Name) else None


def implied_name(node: Node) -> Name | None:
    """What a column or a field is called if it has no alias."""
    return node.name if isinstance(node, Dot) else node if isinstance(node, Name) else None


def children(node: Node) -> Iterator[Node]:
    pending = list(reversed(structs.astuple(node)[1:]))
    while pending:
        if isinstance(part := pending.pop(), Node):
            yield part
        elif isinstance(part, tuple):
            pending += reversed(part)


def outline(part: object) -> object:
    """A key for comparing syntax, which ignores positions, spacing and the case of names."""
    if isinstance(part, Name):
        return part.text.lower()
    if isinstance(part, Node):
        return type(part).__name__, *map(outline, structs.astuple(part)[1:])
    return tuple(map(outline, part)) if isinstance(part, tuple) else part
