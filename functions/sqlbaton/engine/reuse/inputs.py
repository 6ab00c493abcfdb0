"""Finds all that an action's SQL reads, declared or not, through views and functions."""

from datetime import timedelta

from sqlbaton.engine.planning.inspector import sources_of
from sqlbaton.engine.ports import Clock, RoutineInfo, TableInfo, Warehouse
from sqlbaton.engine.reuse.doubt import Doubt
from sqlbaton.engine.reuse.scripts import Reusable
from sqlbaton_compiler.model.graph import Target

# A worker has two minutes for a delivery, and must also plan the action and submit its job.
TIME_LIMIT = timedelta(seconds=30)
VIEWS = ("view", "materialized view")


class Inputs:
    """Looks each input up once. Raises `Doubt` at an input that could change unseen."""

    def __init__(self, warehouse: Warehouse, clock: Clock, action: Reusable, project: str) -> None:
        self.tables: dict[Target, TableInfo] = {}  # With views, and without the action's own.
        self.routines: dict[Target, RoutineInfo] = {}
        self.project = project
        self.default_dataset = action.default_dataset
        self.output = Target(*action.target.path.within(project))
        self._warehouse = warehouse
        self._clock = clock
        self._give_up_at = clock.now() + TIME_LIMIT

    def follow(self, script: str) -> None:
        sources = sources_of(script, self.project, self.default_dataset, self)
        for target, table in sources.tables.items():
            if table is None and target != self.output:
                raise Doubt(f"it reads {target}, which {_why_unseen(target)}")
        if not sources.is_complete:
            raise Doubt("it uses a model")

    def refuse_hidden_rows(self) -> None:
        """A policy can change, or give another answer tomorrow, while its table stays the same."""
        for target, table in self.tables.items():
            self._check_time_limit()
            if table.type not in VIEWS and self._warehouse.may_hide_rows(target):
                raise Doubt(f"it reads {target}, which may have row access policies")

    def definitions(self) -> dict[Target, str]:
        """The SQL of each view and each routine."""
        views = {target: each.query for target, each in self.tables.items() if each.type in VIEWS}
        return views | {target: each.sql for target, each in self.routines.items()}

    def table(self, target: Target) -> TableInfo | None:
        if target == self.output or _is_metadata(target):
            return None
        self._check_time_limit()
        if table := self._warehouse.describe_input(target):
            if trait := _trait_of_input(table):
                raise Doubt(f"it reads {target}, which {trait}")
            self.tables[target] = table
        return table

    def routine(self, target: Target) -> str:
        self._check_time_limit()
        routine = self._warehouse.describe_routine(target)
        if routine is None or not routine.sql:
            raise Doubt(f"it calls {target}, which has no SQL that can be read")
        self.routines[target] = routine
        return routine.sql

    def _check_time_limit(self) -> None:
        if self._clock.now() > self._give_up_at:
            raise Doubt(f"looking at its inputs took over {TIME_LIMIT.seconds} seconds")


def changes_unseen(table: TableInfo) -> str:
    """Say how a relation's rows can change with no change of `modified_at`, if they can."""
    traits = {
        f'has the type "{table.type}"': table.type not in ("table", "snapshot", *VIEWS),
        "is an Iceberg table": table.is_iceberg,
        "has a streaming buffer": table.has_streaming_buffer,
        "has partitions that expire": table.has_expiring_partitions,
        "has max_staleness": table.has_max_staleness,
        "does not tell when it last changed": table.modified_at is None,
    }
    return next((trait for trait, holds in traits.items() if holds), "")


def _trait_of_input(table: TableInfo) -> str:
    if table.type in VIEWS and not table.query:
        return "does not show its SQL"
    if any(doc.is_guarded for doc in table.docs):
        return "has columns that may be masked"
    return changes_unseen(table)


def _is_metadata(target: Target) -> bool:
    return "." in target.name or (target.name.startswith("__") and target.name.endswith("__"))


def _why_unseen(target: Target) -> str:
    if "*" in target.name:
        return "is a wildcard"
    return "is the warehouse's own metadata" if _is_metadata(target) else "was not found"
