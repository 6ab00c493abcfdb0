"""The tables and routines that a script defines, laid over the catalog that it started with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import structs

from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import (
    UNLISTED,
    Catalog,
    Routine,
    Table,
    TableColumn,
    UnseenTable,
    open_table,
    unknown_routine,
    with_unlisted,
)
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.functions import function_named
from sqlbaton.googlesql.resolver.layout import check_clustering, partitioning
from sqlbaton.googlesql.resolver.resolver import SYSTEM_VARIABLES, Resolver
from sqlbaton.googlesql.types import UNKNOWN
from sqlbaton_compiler.sql.names import SESSION, Name

Path = tuple[str, ...]


class Definitions:
    """A catalog. A temporary object's key is its name in lower case; any other is a full path."""

    def __init__(
        self, catalog: Catalog, is_open: bool = False, project: str = "", dataset: str = ""
    ) -> None:
        self.tables: dict[Path, Table | None] = {}  # None if it was dropped.
        self.routines: dict[Path, Routine | None] = {}
        self.is_open = is_open  # Whether unresolved SQL may have defined other objects.
        self.defaults = project, dataset
        self._catalog = catalog
        self._branches = 0

    def key(self, path: Sequence[str], is_temporary: bool = False) -> Path:
        own = (path[-1].lower(),)
        is_known = is_temporary or own in self.tables or own in self.routines
        if len(path) == 1 and (is_known or not self.defaults[1]):
            return own
        if len(path) == 2 and path[0].upper() == SESSION:
            return own
        return tuple(filter(None, Name.parse(".".join(path)).within(*self.defaults)))

    def table(self, path: Sequence[str]) -> Table:
        if self.tables and (found := self.tables.get(self.key(path))):
            return found
        try:
            return self._catalog.table(path)
        except QueryError as error:
            if self.is_open:
                return open_table(".".join(path))
            error.known |= {key[0]: "" for key in self.tables if len(key) == 1}
            raise

    def routine(self, path: Sequence[str]) -> Routine | None:
        own = self.routines.get(self.key(path)) if self.routines else None
        found = own or self._catalog.routine(path)
        may_exist = self.is_open and (len(path) > 1 or not function_named(path[0].upper()))
        return found or (unknown_routine(".".join(path)) if may_exist else None)

    def define(
        self, path: Sequence[str], definition: Table | Routine, is_temporary: bool = False
    ) -> None:
        key = self.key(path, is_temporary)
        if isinstance(definition, Routine):
            self.routines[key] = definition
            return
        old, name = self.tables.get(key), ".".join(key)
        differs = self._branches and old and old.columns != definition.columns
        self.tables[key] = open_table(name) if differs else Table(name, definition.columns)

    def allow_more_columns(self) -> None:
        self.tables = {key: table and with_unlisted(table) for key, table in self.tables.items()}

    def drop(self, node: statements.Drop) -> None:
        if not self._branches and node.kind != "SCHEMA":
            is_routine = "FUNCTION" in node.kind or node.kind == "PROCEDURE"
            (self.routines if is_routine else self.tables)[self.key(node.path.parts)] = None

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Enter statements that may not run. A table that they redefine could have either form."""
        self._branches += 1
        try:
            yield
        finally:
            self._branches -= 1


def define_table(
    node: statements.Create, resolver: Resolver, definitions: Definitions
) -> tree.Query | None:
    """Define a table or a view, and return its query."""
    head, query = node.head, None
    if head.kind == "SCHEMA":
        return None
    columns = [declared(each, resolver) for each in node.columns]
    if node.query and isinstance(node.query.node, syntax.Query):
        reader = Resolver(definitions, SYSTEM_VARIABLES) if "VIEW" in head.kind else resolver
        query = reader.table(node.query.node, columns)
        resolver.errors += reader.errors if reader is not resolver else ()
        defaults = {each.name: each.default for each in columns}
        columns = [
            TableColumn(c.name, c.type, default=defaults.get(c.name, "")) for c in query.columns
        ]
    elif node.original:
        columns = list(definitions.table(node.original.path.parts).columns)
    if head.kind == "EXTERNAL TABLE" or not columns:  # A file's columns may be detected.
        columns.append(TableColumn(UNLISTED, UNKNOWN))
    try:
        check_clustering(node.cluster_by, columns)
        columns += (
            partitioning(node.partition_by, columns).pseudocolumns if node.partition_by else ()
        )
    except QueryError as error:
        resolver.errors.append(error)
    if head.if_absent and not head.is_temporary:
        columns = _unless_present(head.path.parts, columns, definitions)
    definitions.define(head.path.parts, Table("", tuple(columns)), head.is_temporary)
    return query


def _unless_present(
    path: Sequence[str], columns: list[TableColumn], definitions: Definitions
) -> list[TableColumn]:
    """A table that exists already keeps its own columns."""
    try:
        existing = definitions.table(path)
    except QueryError:
        return columns
    if isinstance(existing, UnseenTable):
        return columns
    if not existing.is_open:
        return list(existing.columns)
    return list(with_unlisted(Table(existing.name, tuple(columns))).columns)


def declared(node: statements.ColumnDefinition, resolver: Resolver) -> TableColumn:
    type = resolver.type(node.type) if node.type else UNKNOWN
    if node.default:
        resolver.expression(node.default.node, type, f"The default of {node.name.text}")
    return TableColumn(node.name.text, type, default=node.default.sql if node.default else "")


def alter_table(node: statements.Alter, resolver: Resolver, definitions: Definitions) -> None:
    if node.kind == "SCHEMA":
        return
    path = node.path.parts
    try:
        table = definitions.table(path)
    except QueryError as error:
        if node.if_exists:
            return
        raise error.at(node.path.span) from None
    columns = {column.name.lower(): column for column in table.columns}
    for action in node.actions:
        key = action.name.text.lower() if action.name and action.verb != "DROP CONSTRAINT" else ""
        if key and action.name and key not in columns:
            if not action.is_conditional and not table.is_open:
                resolver.scope.fail(
                    f"Column {action.name.text} not found in {table.name}",
                    Code.UNKNOWN_NAME,
                    action.name.span,
                )
        elif action.column:
            columns.setdefault(action.column.name.text.lower(), declared(action.column, resolver))
        elif action.verb == "DROP COLUMN":
            del columns[key]
        elif action.verb == "RENAME COLUMN":
            columns[key] = structs.replace(columns[key], name=action.new_name)
        elif action.type:
            columns[key] = structs.replace(columns[key], type=resolver.type(action.type))
        elif action.verb == "RENAME TO":
            path = [*path[:-1], action.new_name]
    definitions.define(path, Table("", tuple(columns.values())))
