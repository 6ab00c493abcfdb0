"""Lists the tables and views in the Google projects that a graph uses, with their owners."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sqlbaton.engine.execution.queries import run_query
from sqlbaton.engine.ports import Listed, Warehouse
from sqlbaton.engine.state.owners import Owner, marked_owner
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import WORKING_TABLE, Declaration, Graph, Target
from sqlbaton_compiler.model.labels import INCREMENTAL, OPERATION, SNAPSHOT

_DATASETS_AT_ONCE = 8
_KEYWORDS = {"external": "EXTERNAL TABLE", "snapshot": "SNAPSHOT TABLE"}


@dataclass(frozen=True)
class Holding:
    listed: Listed

    @property
    def target(self) -> Target:
        return self.listed.target

    @property
    def made_for(self) -> Target:
        """The table that a working table was made for. Any other table gives its own name."""
        name = self.target.name
        if name.startswith(WORKING_TABLE):
            name = name.removeprefix(WORKING_TABLE).partition("_")[2]
        return Target(self.target.database, self.target.schema, name)

    @property
    def owner(self) -> Owner | None:
        return marked_owner(self.made_for, self.listed.labels)

    @property
    def type(self) -> str:
        """The type of the action that built it, as `prune` prints it."""
        if SNAPSHOT in self.listed.labels:
            return "snapshot"
        is_incremental = self.listed.type == "table" and INCREMENTAL in self.listed.labels
        return "incremental table" if is_incremental else self.listed.type

    @property
    def keeps_rows(self) -> bool:
        """Whether it may hold rows that no query would bring back."""
        is_stored = "view" not in self.listed.type
        return is_stored and not self.listed.labels.keys().isdisjoint({INCREMENTAL, OPERATION})

    @property
    def drop(self) -> str:
        keyword = _KEYWORDS.get(self.listed.type, self.listed.type.upper())
        return f"DROP {keyword} IF EXISTS {self.target.sql}"


def dataset_of(target: Target) -> Target:
    return Target(target.database, target.schema, "")


def datasets_around(graph: Graph, warehouse: Warehouse) -> list[Target]:
    """List every dataset, since a removed action may have been the last one in its dataset."""
    built = {each.target.database for each in graph.actions if not isinstance(each, Declaration)}
    projects = sorted(built | {graph.project})
    return [Target(each, name, "") for each in projects for name in warehouse.datasets(each)]


def holdings_in(datasets: Iterable[Target], warehouse: Warehouse) -> list[Holding]:
    with ThreadPoolExecutor(_DATASETS_AT_ONCE) as pool:
        found = [each for tables in pool.map(warehouse.tables, datasets) for each in tables]
    return [Holding(each) for each in sorted(found, key=lambda each: each.target)]


def drop(holding: Holding, graph: Graph, warehouse: Warehouse) -> None:
    """Drop the table or view, unless its labels have changed since it was listed."""
    now = warehouse.describe(holding.target)
    if now and now.labels != holding.listed.labels:
        raise changed_meanwhile(str(holding.target))
    run_query(warehouse, holding.drop, graph.project, graph.location)


def changed_meanwhile(name: str) -> UserError:
    message = f"{name} changed after it was listed."
    return UserError(Diagnostic(message, "Run the command again.", code="changed-meanwhile"))
