"""Runs unit tests. An increment or a snapshot goes through the planner, onto a scratch table."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from secrets import token_hex
from typing import Literal

from msgspec import Struct, structs

from sqlbaton.engine.execution.blame import blame
from sqlbaton.engine.execution.queries import run_query
from sqlbaton.engine.planning.definitions import options_clause, options_of, set_options
from sqlbaton.engine.planning.relations import takes_increment
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.planning.steps import plan_action
from sqlbaton.engine.ports import Clock, Column, Grant, JobRef, Notes, Row, TableInfo, Warehouse
from sqlbaton.engine.state.records import seconds_between
from sqlbaton.engine.unit_tests.clock import freeze_clock, timestamp_literal
from sqlbaton.engine.unit_tests.confinement import Confinement
from sqlbaton.engine.unit_tests.differences import column_mismatch, unmatched_rows
from sqlbaton.engine.unit_tests.functions import Functions
from sqlbaton.engine.unit_tests.inputs import (
    ColumnsOf,
    completed,
    omitted_columns,
    reading_inputs,
    stray_columns,
)
from sqlbaton.engine.unit_tests.stand_ins import stand_in
from sqlbaton_compiler.mapping.origins import origins_of
from sqlbaton_compiler.model.errors import Diagnostic, Location, SqlFailed, UserError
from sqlbaton_compiler.model.graph import WORKING_TABLE, Graph, Relation, Target, UnitTest
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.references import references
from sqlbaton_compiler.sql.statements import declared_variables
from sqlbaton_compiler.sql.tokens import tokens

_SCRATCH_LIFETIME = timedelta(days=1)


class Verdict(Struct, frozen=True, kw_only=True):
    name: str
    file: str
    subject: str
    status: Literal["succeeded", "failed", "disabled"]
    seconds: float = 0
    error: str | None = None  # Why the rows could not be compared.
    at: Location | None = None  # The place of the SQL that the warehouse refused.
    missing: list[Row] = []
    unexpected: list[Row] = []
    left_out: list[str] = []  # Statements that could have changed something real.
    warnings: list[str] = []


class Tester:
    """Runs tests, from any number of threads. SQL's clock reads `now`, by default the present."""

    def __init__(
        self,
        graph: Graph,
        warehouse: Warehouse,
        clock: Clock,
        columns_of: ColumnsOf = lambda action: (),
        now: datetime | None = None,
    ) -> None:
        self.graph = graph
        self.warehouse = warehouse
        self.clock = clock
        self.now = now or clock.now()
        self.actions = {action.target.path: action for action in graph.actions}
        self.functions = Functions(graph)
        given = [name for test in graph.tests for name in test.inputs]
        given += (str(test.subject) for test in graph.tests if test.existing)
        self._columns = {name: columns_of(name) for name in given}

    def run(self, test: UnitTest) -> Verdict:
        verdict = Verdict(
            name=test.name, file=test.file, subject=str(test.subject), status="disabled"
        )
        if test.disabled:
            return verdict
        started = self.clock.now()
        columns_of = self._columns.__getitem__
        test_run = _TestRun(self, completed(test, columns_of))
        try:
            expected = test_run.expected()
            actual = test_run.actual()
            if expected:
                optional = test_run.optional_columns(actual, omitted_columns(test, columns_of))
                actual = _without(actual, optional, expected[0])
            error = column_mismatch(actual, expected)
        except UserError as failure:
            actual, expected = [], []
            error = test_run.with_real_name(failure.as_prose())
            if isinstance(failure, SqlFailed):
                at = blame(origins_of(test, self.graph.source_map), error, [failure.sql])
                verdict = structs.replace(verdict, at=at)
        missing, unexpected = unmatched_rows(expected, actual), unmatched_rows(actual, expected)
        return structs.replace(
            verdict,
            status="failed" if error or missing or unexpected else "succeeded",
            seconds=seconds_between(started, self.clock.now()),
            error=error,
            missing=missing,
            unexpected=unexpected,
            left_out=list(map(test_run.with_real_name, test_run.confine.left_out)),
            warnings=list(stray_columns(test, columns_of)),
        )


class _TestRun:
    """Runs one test's jobs. It is also the planner's `Inspector`, and shows the scratch table."""

    def __init__(self, tester: Tester, test: UnitTest) -> None:
        self.project = tester.graph.project
        self._tester = tester
        self._warehouse = tester.warehouse
        self._test = test
        self._subject = tester.actions[test.subject.path]
        self._added = self._subject.added_columns if isinstance(self._subject, Relation) else {}
        self._scratch = structs.replace(test.subject, name=f"{WORKING_TABLE}test_{token_hex(8)}")
        self._stored: TableInfo | None = None
        self.confine = Confinement(self._scratch)

    def expected(self) -> list[Row]:
        with _blamed_on("The expected rows"):
            return self._rows(self.confine(self._test.expected))

    def actual(self) -> list[Row]:
        test = self._test
        if test.existing or self._added:
            return self._table_after_a_run()
        before = list(map(self.confine, test.pre_operations)) if _needs_pre_operations(test) else []
        self._require_inputs(before, "An operation")
        return self._rows(script(*before, self.confine(test.query)))

    def optional_columns(self, actual: Sequence[Row], filled: Collection[str]) -> set[str]:
        """Name the columns that a test need not expect: a snapshot's dates, and omitted NULLs."""
        valued = {name.casefold() for row in actual for name in row if row[name] not in (None, [])}
        return {*self._added, *(name for name in filled if name not in valued)}

    def with_real_name(self, text: str) -> str:
        return text.replace(self._scratch.name, self._test.subject.name)

    def table(self, target: Target) -> TableInfo | None:
        return self._stored

    def routine(self, target: Target) -> None:
        return None

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        return False

    def grants(self, target: Target) -> Sequence[Grant]:
        return ()

    def columns(self, probe: str) -> Sequence[Column]:
        return self._warehouse.columns(self._run(probe))

    def _table_after_a_run(self) -> list[Row]:
        test, scratch = self._test, self._scratch
        expires = timestamp_literal(self._tester.clock.now() + _SCRATCH_LIFETIME)
        expiry = {"expiration_timestamp": expires}
        # An operation may replace the table, and its expiry with it.
        renewal = set_options(scratch, expiry)
        table = stand_in(self._subject, test, scratch, self.confine, self.project, renewal)
        operations = [*table.build.pre_operations, *table.build.post_operations]
        self._require_inputs(operations, "An operation")
        self._warehouse.ensure_dataset(scratch, self._tester.graph.location)
        try:
            if test.existing:
                with _blamed_on("The existing rows"):
                    create = f"CREATE TABLE {scratch.sql} {options_clause(expiry)} AS"
                    self._run(self.confine(f"{create}\n{test.existing}"))
                stored = self._warehouse.describe(scratch)
                assert stored
                if not takes_increment(table, stored, full_refresh=False):
                    message = f"The existing rows need {' and '.join(self._added)}, as TIMESTAMPs."
                    fix = "Add them to the input of the snapshot's own name."
                    raise UserError(Diagnostic(message, fix, code="invalid-snapshot"))
                # The scratch table has no real partitions, which could expire with a test's old
                # dates. So the planner is told that it has them.
                self._stored = structs.replace(stored, partition_by=options_of(table).partition_by)
            for step in plan_action(table, self, full_refresh=False).steps:
                self._run(step.sql)
                if step.notes and step.notes.structs:
                    self._warehouse.annotate(Notes(scratch, structs=step.notes.structs))
            return self._rows(f"SELECT * FROM {scratch.sql}")
        finally:
            with suppress(UserError):  # It expires anyway.
                self._run(f"DROP TABLE IF EXISTS {scratch.sql}")

    def _function_with_inputs(self, function: str) -> str:
        sql = reading_inputs(function, self._test.inputs, self.project)
        self._require_inputs([sql], "A function")
        return sql

    def _require_inputs(self, pieces: Iterable[str], reader: str) -> None:
        for reference in references(script(*pieces)):
            action = self._tester.actions.get(reference.name.within(self.project))
            if action and not reference.in_string and reference.kind != "routine":
                name = action.canonical_target.name
                message = f'{reader} reads "{name}", for which the test has no input.'
                fix = f'Add input "{name}" {{ SELECT … }}.'
                raise UserError(Diagnostic(message, fix, code="missing-test-input"))

    def _rows(self, sql: str) -> list[Row]:
        return list(self._warehouse.rows(self._run(sql)))

    def _run(self, sql: str) -> JobRef:
        tester = self._tester
        sql = freeze_clock(
            tester.functions.with_definitions(sql, self._function_with_inputs), tester.now
        )
        try:
            return run_query(self._warehouse, sql, self.project, tester.graph.location)
        except UserError as error:
            raise SqlFailed(sql, *error.diagnostics) from None


def _without(rows: Sequence[Row], optional: set[str], wanted: Iterable[str]) -> list[Row]:
    unwanted = optional - set(map(str.casefold, wanted))
    return [{k: v for k, v in row.items() if k.casefold() not in unwanted} for row in rows]


def _needs_pre_operations(test: UnitTest) -> bool:
    """Whether the query uses something that its pre-operations define. Dataform never runs them."""
    before = script(*test.pre_operations)
    created = (each.name.table.upper() for each in references(before) if each.is_temporary)
    defined = declared_variables(before).union(created)
    names = (token for token in tokens(test.query) if token.lastgroup != "string")
    return any(unquote(token[0]).upper() in defined for token in names)


@contextmanager
def _blamed_on(part: str) -> Iterator[None]:
    try:
        yield
    except SqlFailed as error:
        message = f"{part} cannot be read. {error.as_prose()}"
        raise SqlFailed(error.sql, Diagnostic(message, code="sql-failed")) from None
