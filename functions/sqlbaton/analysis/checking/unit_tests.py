"""Checks a unit test: the test's own SQL, and the tested query on the test's inputs."""

from collections.abc import Iterator

from sqlbaton.analysis.checking.catalog import ActionCatalog, Lookup
from sqlbaton.analysis.checking.configs import type_at
from sqlbaton.analysis.checking.faults import Fault, InSql, fault_of, faults_in
from sqlbaton.analysis.checking.jobs import Job, resolve_jobs
from sqlbaton.analysis.checking.makers import ObjectName
from sqlbaton.engine.unit_tests.inputs import ColumnsOf, completed
from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED, Table
from sqlbaton.googlesql.errors import QueryError
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.graph import UnitTest
from sqlbaton_compiler.sql.names import Name

_NEVER_EMPTY = (tree.Query, tree.OneRow, tree.SetOperation, tree.Expression)


class TestChecker:
    def __init__(self, lookup: Lookup, columns_of: ColumnsOf, project: str) -> None:
        self._lookup, self._columns_of, self._project = lookup, columns_of, project

    def own_faults(self, test: UnitTest) -> list[Fault]:
        """Report the faults of a test's inputs and expected rows."""
        expected, faults = self._job(test.expected), list[Fault]()
        inputs = {name: self._job(sql) for name, sql in test.inputs.items()}
        for job in (*inputs.values(), self._job(test.existing), expected):
            faults += faults_in(job.sql, job.resolution.errors)
        if faults:
            return faults
        for name, job in inputs.items():
            extra = self._extra_column_faults(job, name)
            faults += (f._replace(severity="warning", code="stale-test-input") for f in extra)
        # A test that expects no rows passes with any columns, so check only queries that have a
        # row.
        if all(isinstance(node, _NEVER_EMPTY) for node in expected.nodes()):
            faults += self._extra_column_faults(expected, str(test.subject))
        return faults

    def query_faults(self, test: UnitTest) -> Iterator[Fault]:
        """Report the faults that the test's inputs cause in the query, such as by another type."""
        whole = completed(test, self._columns_of)
        job = self._job(SEPARATOR.join([*whole.pre_operations, whole.query]))
        start = len(job.sql) - len(whole.query)  # Most tests never run the pre-operations.
        errors = [each for each in job.resolution.errors if each.span and each.span.start >= start]
        for fault in faults_in(job.sql, errors):
            yield fault._replace(
                message=f'On the inputs of the test "{test.name}": {fault.message}'
            )

    def _job(self, sql: str) -> Job:
        return next(resolve_jobs([sql], ActionCatalog(self._lookup, self._project)))

    def _extra_column_faults(self, job: Job, action: str) -> Iterator[Fault]:
        """Report the columns of a test's rows that the real table lacks."""
        table = self._lookup(ObjectName("table", Name.parse(action).within(self._project)))
        assert isinstance(table, Table)
        for query in (each for each in job.trees[-1:] if isinstance(each, tree.Query)):
            for column in (each for each in query.columns if each.name != UNLISTED):
                try:
                    type_at(table, [column.name])
                except QueryError as error:
                    yield fault_of(error, InSql(job.sql, column.span))
