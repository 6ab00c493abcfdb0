"""Scripts and their statements, as they are written."""

from __future__ import annotations

from msgspec import Struct

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.syntax import Item, Name, Node, Path, Query, Table, TypeName

Body = tuple[Node, ...]  # A statement is one of the nodes below, a Query, or Unread.
Options = dict[str, Node]  # By name, in lower case.


class Script(Struct, frozen=True):
    sql: str
    body: Body
    errors: tuple[QueryError, ...] = ()


class Invalid(Node, frozen=True):
    """A statement with a syntax error."""


class Written(Struct, frozen=True):
    """A node with its source text, which a catalog stores."""

    node: Node
    sql: str


# Changes of rows


class Assignment(Node, frozen=True):
    target: Node
    value: Node


class Insert(Node, frozen=True):
    table: Table
    columns: tuple[Name, ...]
    rows: tuple[tuple[Node, ...], ...] = ()
    query: Query | None = None


class Update(Node, frozen=True):
    table: Table
    assignments: tuple[Assignment, ...]
    source: Node | None
    where: Node | None


class Delete(Node, frozen=True):
    table: Table
    where: Node | None


class When(Node, frozen=True):
    case: str  # MATCHED, NOT MATCHED or NOT MATCHED BY SOURCE.
    condition: Node | None
    verb: str  # INSERT, UPDATE or DELETE.
    assignments: tuple[Assignment, ...] = ()
    columns: tuple[Name, ...] = ()
    row: tuple[Node, ...] | None = None  # None for INSERT ROW.


class Merge(Node, frozen=True):
    table: Table
    source: Node
    on: Node
    clauses: tuple[When, ...]


class Truncate(Node, frozen=True):
    path: Path


class Transaction(Node, frozen=True):
    verb: str  # BEGIN, COMMIT or ROLLBACK.


Change = Insert | Update | Delete | Merge


# Definitions


class Head(Struct, frozen=True):
    """A CREATE statement up to its name."""

    kind: str  # Such as TABLE, MATERIALIZED VIEW or TABLE FUNCTION.
    path: Path
    replaces: bool
    is_temporary: bool
    if_absent: bool


class Key(Node, frozen=True):
    kind: str  # PRIMARY KEY or FOREIGN KEY.
    name: str
    columns: tuple[Name, ...]


class ColumnDefinition(Node, frozen=True):
    name: Name
    type: TypeName | None = None  # A view's columns take their types from its query.
    is_required: bool = False
    default: Written | None = None
    options: Options = {}
    keys: tuple[Key, ...] = ()
    unread: str = ""


class Create(Node, frozen=True):
    """CREATE of a table, a view or a dataset."""

    head: Head
    columns: tuple[ColumnDefinition, ...] = ()
    keys: tuple[Key, ...] = ()
    partition_by: Written | None = None
    cluster_by: tuple[Path, ...] = ()
    options: Options = {}
    original: Table | None = None  # After LIKE, COPY or CLONE.
    copies_rows: bool = False
    query: Written | None = None
    unread: str = ""


class ParameterDefinition(Node, frozen=True):
    name: Name
    type: TypeName | None  # None for ANY TYPE and ANY TABLE. A table's columns make a STRUCT.
    mode: str = "IN"  # Or OUT, INOUT, TABLE, or NOT AGGREGATE.


class CreateRoutine(Node, frozen=True):
    head: Head
    parameters: tuple[ParameterDefinition, ...]
    returns: TypeName | None = None
    language: str = "SQL"  # REMOTE for a remote function.
    is_deterministic: bool = False  # As declared.
    options: Options = {}
    body: Written | None = None


class Alteration(Node, frozen=True):
    """One action of ALTER. Which parts it has depends on its verb, such as DROP COLUMN."""

    verb: str
    name: Name | None = None  # Of the column or the constraint.
    is_conditional: bool = False  # IF EXISTS, or IF NOT EXISTS.
    new_name: str = ""
    column: ColumnDefinition | None = None
    type: TypeName | None = None
    default: Written | None = None
    key: Key | None = None
    options: Options = {}


class Alter(Node, frozen=True):
    kind: str
    path: Path
    if_exists: bool
    actions: tuple[Alteration, ...]


class Drop(Node, frozen=True):
    kind: str
    path: Path
    if_exists: bool
    cascades: bool


class Other(Node, frozen=True):
    """A statement such as GRANT or EXPORT DATA. Only its query, if it has one, is parsed."""

    feature: str
    query: Query | None = None
    loads: Path | None = None  # The table of LOAD DATA.


# Variables and control


class Declare(Node, frozen=True):
    names: tuple[Name, ...]
    type: TypeName | None
    default: Node | None


class Set(Node, frozen=True):
    names: tuple[Name, ...]  # A system variable's name starts with @@.
    value: Node
    unpacks: bool = False  # Whether the value is a struct with a field for each name.


class Block(Node, frozen=True):
    label: str
    body: Body
    handler: Body | None


class If(Node, frozen=True):
    """IF or CASE."""

    branches: tuple[tuple[Node, Body], ...]
    otherwise: Body


class Loop(Node, frozen=True):
    label: str
    body: Body
    while_: Node | None = None
    until: Node | None = None


class For(Node, frozen=True):
    label: str
    name: Name
    query: Query
    body: Body


class Jump(Node, frozen=True):
    verb: str  # BREAK, CONTINUE or RETURN.
    label: str = ""


class Raise(Node, frozen=True):
    message: Node | None


class Assert(Node, frozen=True):
    condition: Written
    message: str


class CallProcedure(Node, frozen=True):
    path: Path
    arguments: tuple[Node, ...]
    named: tuple[Item, ...]


class Execute(Node, frozen=True):
    sql: Node
    into: tuple[Name, ...]
    using: tuple[Item, ...]
