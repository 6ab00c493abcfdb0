"""The state of a running script: its variables, its result, and helpers for its statements."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Any, NamedTuple, TypeVar

import msgspec

from sqlbaton.engine.ports import Column
from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.resolver.resolver import SYSTEM_VARIABLES, Resolver
from sqlbaton.googlesql.types import BOOL, INT64, STRING, TIMESTAMP, Type
from sqlbaton.local.warehouse.connection import Connection, Stale
from sqlbaton.local.warehouse.failures import Stopped
from sqlbaton.local.warehouse.partition_filters import check_partition_filters
from sqlbaton.local.warehouse.results import NO_ROWS
from sqlbaton.local.warehouse.sql_types import KEPT_AS_TEXT, duckdb_type
from sqlbaton.local.warehouse.tables import Tables
from sqlbaton.local.warehouse.writer.macros import for_python
from sqlbaton.local.warehouse.writer.outputs import Query
from sqlbaton.local.warehouse.writer.rules import new_writer
from sqlbaton.local.warehouse.writer.state import Writer
from sqlbaton.local.warehouse.writer.values import Named, Value, constant, null, struct, text

_Result = TypeVar("_Result")


class Frame(NamedTuple):
    line: int
    column: int
    procedure: str


@dataclass
class Trace:
    """The contents of @@error."""

    error: QueryError
    statement: str
    frames: dict[int, Frame] = field(default_factory=dict)  # By depth of call, innermost first.


class Session:
    def __init__(self, connection: Connection, tables: Tables, job_id: str) -> None:
        self.connection = connection
        self.tables = tables
        self.rows = NO_ROWS
        self.columns: tuple[Column, ...] = ()  # Of the last query.
        script = {"job_id": text(job_id), "creation_time": constant(datetime.now(UTC), TIMESTAMP)}
        self.system = {
            **dict.fromkeys(("@@dataset_id", "@@query_label", "@@reservation"), null(STRING)),
            "@@project_id": text(tables.default_project),
            "@@row_count": null(INT64),
            "@@script": struct(
                [Named(n, script.get(n) or null(t)) for n, t in SYSTEM_VARIABLES["@@script"].fields]
            ),
            "@@time_zone": text("UTC"),
        }
        self.variables: ChainMap[str, Value] = ChainMap()  # A map for each open block.
        self.calls: list[str] = []  # The procedures that are running. Dynamic SQL has no name.
        self.sql = ""  # Of the script, the procedure or the dynamic SQL that is running.
        self.trace: Trace | None = None  # Of the last error.
        self.handled: Trace | None = None  # Of the error whose handler is running.
        self._slots = count()

    def resolver(self) -> Resolver:
        visible = ChainMap(self.variables, self.system)
        return Resolver(self.tables, {name: value.type for name, value in visible.items()})

    def resolved(self, resolve: Callable[[Resolver], _Result]) -> _Result:
        """Resolve part of a statement that is about to run, and raise its first error."""
        resolver = self.resolver()
        result = resolve(resolver)
        if resolver.errors:
            raise resolver.errors[0]
        if isinstance(result, tree.Node):
            check_partition_filters(result)
        return result

    def writer(self) -> Writer:
        return new_writer(ChainMap(self.variables, self.system))

    def query(self, node: syntax.Query) -> Query:
        return self.writer().query(self.resolved(lambda resolver: resolver.result(node)))

    def attempt(self, statement: Callable[[], _Result]) -> _Result:
        """Run a statement, and retry it whenever another job has changed its tables meanwhile."""
        while not self.connection.cancelled.is_set():
            self.connection.seen = {}
            try:
                return statement()
            except Stale:
                continue
        raise Stopped

    def evaluate(
        self, node: syntax.Node, type: Type | None = None, place: str = "The value"
    ) -> Value:
        """Evaluate an expression now, to a value that later statements can use."""

        def evaluated() -> Value:
            value = self.resolved(lambda resolver: resolver.expression(node, type, place))
            return self.hold(self.writer().value(value))

        return self.attempt(evaluated)

    def holds(self, condition: syntax.Node) -> bool:
        return bool(self.evaluate(condition, BOOL, "The condition").constant)

    def hold(self, value: Value) -> Value:
        if value.constant is not None:
            return value
        if not value.type.fields and value.type.kind not in ("INTERVAL", *KEPT_AS_TEXT):
            return constant(self.connection.execute(f"SELECT {value.sql}")[0][0], value.type)
        slot = f"v{next(self._slots)}"
        self.connection.execute(f"SET VARIABLE {slot} = (SELECT {value.sql})")
        return Value(
            f"getvariable('{slot}')::{duckdb_type(value.type)}", value.type, is_simple=True
        )

    def option(self, node: syntax.Node) -> Any:
        """Evaluate an option to plain data, in which a struct is a list."""
        return self._data(self.resolved(lambda resolver: resolver.expression(node)))

    def _data(self, value: tree.Expression) -> Any:
        if isinstance(value, tree.Row | tree.Array):
            return [self._data(each) for each in value.operands]
        if isinstance(value, tree.Literal) and not value.is_typed and value.type.kind != "FLOAT64":
            return _plain(value.value)
        sql = for_python(self.writer().value(value)).sql
        return _plain(self.connection.execute(f"SELECT {sql}")[0][0])


def _plain(python: Any) -> Any:
    if isinstance(python, dict | list):
        return [_plain(each) for each in (python.values() if isinstance(python, dict) else python)]
    return msgspec.to_builtins(python)
