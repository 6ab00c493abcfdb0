"""What a compiled project needs of BigQuery, and the deployment settings that would grant it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sqlbaton_compiler.model.action_sql import scripts_of
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    Declaration,
    Graph,
    Operation,
    PythonTask,
    Relation,
    Target,
)
from sqlbaton_compiler.policies.reservations import ON_DEMAND
from sqlbaton_compiler.settings.file_names import PROJECT_FILE
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import Reference, references_by_statement
from sqlbaton_compiler.sql.statements import ROW_CHANGES, Statement

PUBLIC_PROJECTS = frozenset({"bigquery-public-data"})  # Anyone may read, and nobody may grant.
REGION_PREFIX = "region-"

_Effect = Literal["makes", "needs"] | None


class Dataset(NamedTuple):
    project: str
    name: str

    def __str__(self) -> str:
        return f"{self.project}.{self.name}"

    def is_within(self, grants: Collection[str]) -> bool:
        """Whether a setting such as `writable_data` covers the dataset."""
        return self.project in grants or str(self) in grants


@dataclass
class Needs:
    """Each thing that is needed, with the file of one action that needs it."""

    job_project: str
    written: dict[Dataset, str] = field(default_factory=dict)
    read: dict[Dataset, str] = field(default_factory=dict)  # Only those that are not written.
    sources: dict[Target, str] = field(default_factory=dict)  # Needed, and made by no action.
    timed: set[Target] = field(default_factory=set)  # Their metadata must show when data arrives.
    made: set[Target] = field(default_factory=set)
    regions: dict[Dataset, str] = field(default_factory=dict)  # Of INFORMATION_SCHEMA: region-eu.
    reservations: dict[str, str] = field(default_factory=dict)
    policy_tags: dict[str, str] = field(default_factory=dict)

    def settings(self) -> dict[str, list[str]]:
        """Return the settings. Whole projects are made writable, so datasets can be created."""
        writable = {dataset.project for dataset in self.written}
        covered = writable | PUBLIC_PROJECTS
        settings = {
            "job_projects": {self.job_project} - {""},
            "writable_data": writable,
            "readable_data": {str(each) for each in self.read if not each.is_within(covered)},
            "reservation_projects": set(map(project_of, self.reservations)),
            "policy_tag_projects": set(map(project_of, self.policy_tags)),
        }
        return {
            name: sorted(values)
            for name, values in settings.items()
            if values or name == "writable_data"
        }


def project_of(resource: str) -> str:
    return resource.removeprefix("projects/").partition("/")[0]


def needs_of(graph: Graph, fallback_project: str = "") -> Needs:
    """Find what a graph needs. Jobs run in `fallback_project` if the graph names no project."""
    needs = Needs(graph.project or fallback_project)
    for action in (action for action in (*graph.actions, *_watched(graph)) if not action.disabled):
        for name, is_written, effect in _uses(action):
            target = Target(*name.within(needs.job_project, action.default_dataset))
            if target.schema.lower().startswith(REGION_PREFIX):
                needs.regions.setdefault(Dataset(target.database, target.schema), action.file)
            if not _is_in_a_dataset(target):
                continue
            datasets = needs.written if is_written else needs.read
            datasets.setdefault(Dataset(target.database, target.schema), action.file)
            if effect == "makes":
                needs.made.add(target)
            elif effect == "needs" and not target.name.endswith("*") and "." not in target.name:
                needs.sources.setdefault(target, action.file)
        if action.reservation not in (None, "", ON_DEMAND):
            needs.reservations.setdefault(str(action.reservation), action.file)
        for tag in (tag for column in action.columns for tag in column.policy_tags):
            if isinstance(action, Relation | Operation):
                needs.policy_tags.setdefault(tag, action.file)
    sources = [each for each in (*graph.actions, *_watched(graph)) if isinstance(each, Declaration)]
    by_column = {each.target for each in sources if each.freshness and each.freshness.loaded_at}
    needs.timed = {each.target for each in sources if each.freshness} - by_column
    needs.read = {each: file for each, file in needs.read.items() if each not in needs.written}
    needs.sources = {each: file for each, file in needs.sources.items() if each not in needs.made}
    return needs


def _watched(graph: Graph) -> Iterator[Action]:
    """Yield each watched table as a source with freshness limits, which needs the same access."""
    for schedule in graph.schedules.values():
        for name in schedule.when_updated if schedule.belongs_to(graph.profile) else ():
            table = Target.named(name)
            yield Declaration(
                target=table, canonical_target=table, file=PROJECT_FILE, freshness=Freshness()
            )


def _uses(action: Action) -> Iterator[tuple[Name, bool, _Effect]]:
    """Yield each name that an action uses, whether it is written, and the effect on a table."""
    if isinstance(action, Relation | Assertion) or getattr(action, "has_output", False):
        yield action.target.path, True, "makes"
    if isinstance(action, Declaration) and action.freshness:
        yield action.target.path, False, "needs"
    if isinstance(action, PythonTask):
        for role, names in action.tables.items():
            for name in names.values():
                yield Name.parse(name), role == "out", "makes" if role == "out" else "needs"
    for script in scripts_of(action):
        for statement, references in references_by_statement(script):
            for each in references:
                if not each.is_temporary:
                    yield each.name, each.is_written, _effect(each, statement)


def _effect(reference: Reference, statement: Statement) -> _Effect:
    if reference.kind != "table":
        return None
    if reference.verb in ("READ", *ROW_CHANGES):
        return "needs"
    if reference.verb in ("ALTER", "DROP", "GRANT", "REVOKE"):
        is_certain = statement.verb == reference.verb and "EXISTS" not in statement.words[:5]
        return "needs" if is_certain else None
    return "makes"


def _is_in_a_dataset(target: Target) -> bool:
    """False for the INFORMATION_SCHEMA of a region or a project."""
    return bool(target.database and target.schema) and "-" not in target.schema
