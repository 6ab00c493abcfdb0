"""Decides what a hosted repository becomes: profiles, schedules and deployments."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Any

from msgspec import structs, to_builtins

from sqlbaton.importer.deployments import Settings, repository_address, settings_of
from sqlbaton.importer.notes import left_over_notes, note
from sqlbaton.importer.resources import Hosted, Release, Workflow, id_of
from sqlbaton.importer.schedules import schedule_of
from sqlbaton.importer.selection import Catalogue, Translator, unchecked_selection, whole_name
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.schedules import Schedule
from sqlbaton_compiler.settings.profiles import Profile
from sqlbaton_compiler.settings.project_file import FileKeys

Keys = dict[str, Any]
# Compiles the project with a profile's keys. Returns None if the compile fails.
Compile = Callable[[Keys], Graph | None]

_MAX_NAME = 90  # A schedule's name may have 100 characters, and a number may be appended.


@dataclass
class Conversion:
    """The result of an import. It has only the profiles and schedules that sqlbaton.yaml lacks."""

    profiles: dict[str, Keys] = field(default_factory=dict)
    schedules: dict[str, Keys] = field(default_factory=dict)
    deployments: dict[str, Settings] = field(default_factory=dict)  # By profile.


def convert(
    hosted: Hosted,
    existing: FileKeys,
    compile_with: Compile,
    now: datetime,
    notes: list[Diagnostic],
) -> Conversion:
    if not (releases := hosted.all(Release)):
        message = "There is no release configuration, so it is not known where tables are written."
        fix = "Add the repository's releaseConfigs. If it has none, there is nothing to import."
        raise UserError(Diagnostic(message, fix, code="no-release-config"))
    conversion = Conversion()
    address = repository_address(hosted, notes)
    profiles: dict[str, str] = {}  # By the id of the release configuration.
    catalogues: dict[str, Catalogue] = {}
    for release in releases:
        keys = _profile_keys(release)
        name = _profile_name(release, keys, existing.profiles, profiles.values(), notes)
        profiles[id_of(release.name)] = name
        if name not in existing.profiles:
            conversion.profiles[name] = keys
        if graph := compile_with(keys):
            catalogues[name] = Catalogue(graph)
            graph = _with_watched_tables(graph, release, hosted.all(Workflow))
        conversion.deployments[name] = settings_of(hosted, release, name, address, graph, notes)

    plain = Catalogue(graph) if (graph := compile_with({})) else None
    every = [*catalogues.values(), *filter(None, [plain])]
    translators = {name: Translator(own, plain, every) for name, own in catalogues.items()}
    conversion.schedules = _schedules(hosted, existing, profiles, translators, now, notes)
    notes += (each for entry in hosted.entries for each in left_over_notes(entry))
    return conversion


def _schedules(
    hosted: Hosted,
    existing: FileKeys,
    profiles: Mapping[str, str],
    translators: Mapping[str, Translator],
    now: datetime,
    notes: list[Diagnostic],
) -> dict[str, Keys]:
    """Convert each workflow, and return the schedules that sqlbaton.yaml lacks."""
    schedules: dict[str, Keys] = {}
    names: list[str] = []
    for workflow in hosted.all(Workflow):
        names.append(name := next(n for n in _names(workflow) if n not in names))
        if name != id_of(workflow.name):
            message = f'its schedule is "{name}", since its own name is taken or cannot be used.'
            notes.append(note(workflow, message, "", code="renamed"))
        if not (profile := profiles.get(id_of(workflow.release_config))):
            notes.append(_orphan(workflow))
            continue
        translator = translators.get(profile)
        select = translator.selection if translator else unchecked_selection
        spell = translator.watched if translator else whole_name
        selection = select(workflow.invocation_config)
        schedule = schedule_of(workflow, profile, selection, spell, now, notes)
        if schedule and name not in existing.schedules:
            schedules[name] = to_builtins(schedule)
        elif schedule and to_builtins(schedule) != to_builtins(existing.schedules[name]):
            notes.append(_name_taken(workflow, name, to_builtins(schedule)))
    return schedules


def _with_watched_tables(graph: Graph, release: Release, workflows: Collection[Workflow]) -> Graph:
    """Add the tables of the release's triggers, so that the deployment may read them."""
    tables = (
        each.table_update_trigger.table.within(graph.project)
        for workflow in workflows
        if id_of(workflow.release_config) == id_of(release.name)
        for each in workflow.workflow_trigger_config.workflow_triggers
    )
    watch = Schedule(when_updated=tuple(filter(None, map(whole_name, tables))))
    return structs.replace(graph, schedules=graph.schedules | {"": watch})


def _profile_keys(release: Release) -> Keys:
    keys = structs.asdict(release.code_compilation_config)
    keys["vars"] = dict(sorted(keys["vars"].items()))
    return {key: value for key, value in keys.items() if value and key != "pipeline_config"}


def _profile_name(
    release: Release,
    keys: Keys,
    existing: Mapping[str, Profile | None],
    taken: Collection[str],
    notes: list[Diagnostic],
) -> str:
    """Choose a name. An existing profile is reused only if it has the release's settings."""

    def is_usable(name: str) -> bool:
        if name not in existing:
            return True
        profile = existing[name] or Profile()
        return not profile.parameters and profile.settings() == Profile(**keys).settings()

    name = next(name for name in _names(release) if name not in taken and is_usable(name))
    if name != id_of(release.name) and name not in existing:
        message = f'its profile is "{name}", since its own name is taken or cannot be used.'
        notes.append(note(release, message, "", code="renamed"))
    return name


def _names(resource: Release | Workflow) -> Iterator[str]:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", id_of(resource.name))[:_MAX_NAME]
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _orphan(workflow: Workflow) -> Diagnostic:
    release = id_of(workflow.release_config)
    message = f'its release configuration, "{release}", is missing, so it gets no schedule.'
    return note(workflow, message, "Add that one, and import again.", code="not-scheduled")


def _name_taken(workflow: Workflow, name: str, keys: Keys) -> Diagnostic:
    """Only warn, since a second schedule under another name would run the same actions twice."""
    message = f'sqlbaton.yaml has a different schedule "{name}", which is kept.'
    fix = f"To do as Dataform does, write it as {json.dumps(keys, ensure_ascii=False)}"
    return note(workflow, message, fix, code="not-scheduled")
