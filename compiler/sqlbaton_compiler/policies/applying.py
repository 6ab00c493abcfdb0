"""Applies the policies of sqlbaton.yaml to a compiled graph."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain

from msgspec import structs

from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.graph import Action, Graph, Relation
from sqlbaton_compiler.model.selectors import Selector
from sqlbaton_compiler.policies.budgets import with_budgets
from sqlbaton_compiler.policies.notifications import notifications_of
from sqlbaton_compiler.policies.reservations import (
    Rule,
    problem_of,
    with_reservations,
    written_rules,
)
from sqlbaton_compiler.policies.selectors import TableNames, select_or_report
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.settings.file_names import DATAFORM_JSON, WORKFLOW_SETTINGS


def with_policies(
    graph: Graph,
    configuration: Configuration,
    assigned: Iterable[Rule],
    diagnostics: list[Diagnostic],
) -> Graph:
    """`assigned` holds the reservation rules from JavaScript. The file's rules come first."""
    keys, file = configuration.file.keys, configuration.file.part
    selector = Selector(graph.actions)

    def select(selectors: Sequence[str], *path: str) -> set[str]:
        return select_or_report(selector, selectors, file.at(*path), diagnostics)

    if keys.sources:
        from sqlbaton_compiler.policies.source_readers import with_readers_linked
        from sqlbaton_compiler.policies.sources import with_sources

        tables = TableNames(selector, graph.actions)
        graph = with_sources(graph, tables, keys.sources, file.at("sources"), diagnostics)
        graph = with_readers_linked(graph)
        selector = Selector(graph.actions)
    if keys.schedules:
        from sqlbaton_compiler.policies.schedules import with_schedules

        graph = with_schedules(graph, selector, configuration, diagnostics)

    diagnostics += _check_default_reservation(configuration)
    written = written_rules(
        *configuration.reservations, selector, graph.actions, graph.location, diagnostics
    )
    default = graph.settings.default_reservation
    actions = with_reservations(graph.actions, chain(written, assigned), default)
    if idempotent := select(keys.idempotent, "idempotent"):
        actions = tuple(
            structs.replace(action, idempotent=True) if action.name in idempotent else action
            for action in actions
        )
    if audited := select(keys.audit_before_publish, "audit_before_publish"):
        from sqlbaton_compiler.policies.audits import check_audits, with_audits

        actions = with_audits(actions, audited)
        part = file.at("audit_before_publish")
        diagnostics += check_audits(actions, audited, graph.project, part)
    if keys.null_keys:
        inserting = select(keys.null_keys.insert, "null_keys", "insert")
        replacing = select(keys.null_keys.replace, "null_keys", "replace")
        actions = tuple(_with_null_keys(action, inserting, replacing) for action in actions)
        if both := inserting & replacing:
            message, fix = f"{min(both)} is under both insert and replace.", "Keep it under one."
            diagnostics.append(
                file.at("null_keys").fault(message, fix, code="conflicting-settings")
            )
    rules = enumerate(keys.lint.disable if keys.lint else ())
    graph = structs.replace(
        graph,
        name=keys.name.strip(),
        actions=actions,
        notifications=notifications_of(configuration.file, diagnostics),
        disabled_rules={rule: file.at("lint", "disable", at).locate() for at, rule in rules},
        unchecked=tuple(sorted(select(keys.check.ignore, "check", "ignore"))) if keys.check else (),
        required=keys.release.require if keys.release else (),
    )
    return with_budgets(graph, selector, *configuration.budgets, diagnostics)


def _check_default_reservation(configuration: Configuration) -> Iterator[Diagnostic]:
    settings, project = configuration.settings, configuration.project
    if problem := problem_of(settings.default_reservation or None, settings.default_location):
        at: Location | None
        if configuration.options.default_reservation:
            at = None
        elif layer := configuration.profiles.setting("default_reservation"):
            at = layer.part.at("default_reservation").locate()
        else:
            path = WORKFLOW_SETTINGS if project.has(WORKFLOW_SETTINGS) else DATAFORM_JSON
            at = project.locate(path, 1, "defaultReservation")
        yield Diagnostic(*problem, at, code="invalid-reservation")


def _with_null_keys(action: Action, inserting: Set[str], replacing: Set[str]) -> Action:
    if not (isinstance(action, Relation) and (increment := action.increment)):
        return action
    if action.name in inserting:
        increment = structs.replace(increment, null_keys="insert")
    elif action.name in replacing and increment.strategy == "delete_insert":
        increment = structs.replace(increment, null_keys="replace")
    return structs.replace(action, increment=increment)
