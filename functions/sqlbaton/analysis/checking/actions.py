"""Checks one action, and records the tables and routines that it reads and creates."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlbaton.analysis.checking import configs
from sqlbaton.analysis.checking.catalog import ActionCatalog, Definition, Lookup
from sqlbaton.analysis.checking.faults import Fault, InSql, faults_in
from sqlbaton.analysis.checking.jobs import NEW_ROWS, Job, resolve_jobs, scripts_of
from sqlbaton.analysis.checking.makers import ObjectName
from sqlbaton.analysis.checking.restrictions import downgrade_guarded_faults, restriction_faults
from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import Table
from sqlbaton_compiler.model.graph import Action, Increment, Relation

Extent = Literal["full", "partial", "none"]  # How much of an action could be checked.


class Outcome(NamedTuple):
    """The result of checking one action. It omits the resolved trees, which are large."""

    action: Action
    checked: Extent
    reads: dict[ObjectName, Definition]
    makes: dict[ObjectName, Definition]
    faults: tuple[Fault, ...] = ()
    is_dynamic: bool = False  # It has a CALL or other SQL that the resolver cannot follow.


def check_action(action: Action, lookup: Lookup, project: str) -> Outcome:
    catalog = ActionCatalog(lookup, project, action.default_dataset)
    own = ObjectName("table", action.target.path.within(project))
    faults: list[Fault] = []
    jobs: list[Job] = []
    tables = []  # The action's table as each job leaves it.
    for job in resolve_jobs(scripts_of(action), catalog):
        found = [
            *downgrade_guarded_faults(faults_in(job.sql, job.resolution.errors), job),
            *restriction_faults(job),
        ]
        faults += _mark_later_run(found, faults) if jobs and isinstance(action, Relation) else found
        jobs.append(job)
        tables.append(catalog.made.get(own))
    if tables and isinstance(table := tables[0 if isinstance(action, Relation) else -1], Table):
        if isinstance(action, Relation):
            faults += [*configs.layout_faults(action, table), *configs.key_faults(action, table)]
            if action.increment and isinstance(stored := tables[-1], Table):
                faults += _increment_faults(action.increment, stored, jobs)
                table = _with_added_columns(action.increment, stored, jobs[-1])
        catalog.made[own] = table
        faults += configs.docs_faults(action, table)
    is_dynamic = any(job.resolution.definitions.is_open for job in jobs)
    return Outcome(action, _extent(jobs), catalog.reads, catalog.made, tuple(faults), is_dynamic)


def _extent(jobs: list[Job]) -> Extent:
    if not jobs:
        return "none"
    return "full" if all(map(_is_fully_resolved, jobs)) else "partial"


def _is_fully_resolved(job: Job) -> bool:
    """Whether every name in a job was found, and every type is known."""
    if job.resolution.definitions.is_open:
        return False
    for node in job.nodes():
        if isinstance(node, tree.Expression):
            if node.type.kind == "UNKNOWN":
                return False
        elif isinstance(node, tree.Opaque) or (isinstance(node, tree.Scan) and node.table.is_open):
            return False
    return True


def _mark_later_run(found: list[Fault], earlier: list[Fault]) -> list[Fault]:
    """Label the faults that only a later run has, since a user sees the first run succeed."""
    known = {fault.message for fault in earlier}
    return [
        each if each.message in known else each._replace(message=f"In a later run: {each.message}")
        for each in found
    ]


def _increment_faults(increment: Increment, stored: Table, jobs: list[Job]) -> Iterator[Fault]:
    new = jobs[-1].resolution.definitions.tables.get((NEW_ROWS,))
    if new and not any(job.resolution.errors for job in jobs):
        places = {
            column.name.lower(): InSql(job.sql, column.span)
            for job in jobs
            for table, column in job.created_columns()
            if table in (stored.name, NEW_ROWS)
        }
        yield from configs.increment_faults(increment, stored, new, places)


def _with_added_columns(increment: Increment, stored: Table, later: Job) -> Table:
    """Return an incremental table with the columns that a later run adds to it."""
    new = later.resolution.definitions.tables.get((NEW_ROWS,))
    if not new or increment.on_schema_change not in ("extend", "synchronize"):
        return stored
    known = {column.name.lower() for column in stored.columns}
    added = (column for column in new.columns if column.name.lower() not in known)
    return Table(stored.name, (*stored.columns, *added))
