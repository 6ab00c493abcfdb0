"""Chooses each action's reservation: its own, that of the first entry to match, or the default."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.javascript.drafts import Assignment, Place
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.graph import Action, Assertion, Declaration, Operation
from sqlbaton_compiler.model.selectors import Selector
from sqlbaton_compiler.policies.selectors import select_or_report
from sqlbaton_compiler.settings.policy_keys import ReservationEntry

ON_DEMAND = "none"
OWN_RULE = "its own config"
DEFAULT_RULE = "the default reservation"

_RESOURCE = re.compile(r"projects/[\w.:-]+/locations/([\w-]+)/reservations/[\w-]+", re.ASCII)


class Rule(NamedTuple):
    """An entry of a reservations list, with the names of the actions that it matches."""

    description: str
    reservation: str | None
    names: Iterable[str]


def problem_of(reservation: str | None, location: str) -> tuple[str, str] | None:
    """Return why BigQuery would refuse a reservation in a location, and the fix."""
    if reservation is None or reservation == ON_DEMAND:
        return None
    found = _RESOURCE.fullmatch(reservation)
    if not found:
        fix = 'Write projects/PROJECT/locations/LOCATION/reservations/NAME, or "none".'
        return f'"{reservation}" is not the name of a reservation.', fix
    if location and found[1].casefold() != location.casefold():
        message = f'"{reservation}" is in {found[1]}, and the project runs in {location}.'
        return message, f"Name a reservation in {location}."
    return None


def written_rules(
    entries: Sequence[ReservationEntry],
    part: Part,
    selector: Selector,
    actions: Sequence[Action],
    location: str,
    diagnostics: list[Diagnostic],
) -> Iterator[Rule]:
    """Yield the rules of a `reservations` list in sqlbaton.yaml."""
    exact = _by_exact_name(actions if entries else ())
    for index, entry in enumerate(entries):
        own = part.at(index)
        selectors = [_sole(exact.get(each, ())) or each for each in entry.actions]
        if problem := problem_of(entry.reservation, location):
            diagnostics.append(own.at("reservation").fault(*problem, code="invalid-reservation"))
        if not entry.actions:
            fix = 'List selectors under "actions", or remove it.'
            diagnostics.append(
                own.fault("This entry matches nothing.", fix, "warning", code="no-match")
            )
        names = select_or_report(selector, selectors, own.at("actions"), diagnostics, "warning")
        yield Rule(f"reservations entry {_label(entry.tag, index)}", entry.reservation, names)


def assigned_rules(
    assignments: Sequence[Assignment],
    actions: Sequence[Action],
    location: str,
    locate: Callable[[Place, str], Location],
    diagnostics: list[Diagnostic],
) -> Iterator[Rule]:
    """Yield the rules that JavaScript gave to `autoAssignActions`. These use exact names."""
    known = _by_exact_name(actions if assignments else ())
    for entry in assignments:
        if problem := problem_of(entry.reservation, location):
            at = locate(entry.origin, str(entry.reservation))
            diagnostics.append(Diagnostic(*problem, at, code="invalid-reservation"))
        for name in entry.actions:
            if name not in known:
                fix = "Write its whole name, as project.dataset.name, or remove it."
                message, at = f'No action is named "{name}".', locate(entry.origin, name)
                diagnostics.append(Diagnostic(message, fix, at, "warning", code="unknown-ref"))
        names = [found for name in entry.actions for found in known.get(name, ())]
        description = f"autoAssignActions entry {_label(entry.tag, entry.index)}"
        yield Rule(description, entry.reservation, names)


def with_reservations(
    actions: Sequence[Action], rules: Iterable[Rule], default: str
) -> tuple[Action, ...]:
    chosen = {
        action.name: Rule(OWN_RULE, action.reservation, ())
        for action in actions
        if action.reservation
    }
    for rule in rules:
        for name in rule.names:
            chosen.setdefault(name, rule)
    if not chosen and not default:
        return tuple(actions)
    fallback = Rule(DEFAULT_RULE, default, ()) if default else None

    def with_reservation(action: Action) -> Action:
        rule = chosen.get(action.name)
        if not rule and isinstance(action, Assertion) and str(action.parent) in chosen:
            rule = chosen[str(action.parent)]._replace(description=f"follows {action.parent}")
        rule = rule or fallback
        if not rule or (isinstance(action, Declaration) and not action.freshness):
            return action
        return structs.replace(
            action,
            reservation=rule.reservation,
            reservation_rule=rule.description,
            inherits_reservation=not action.reservation,
        )

    return tuple(map(with_reservation, actions))


def _by_exact_name(actions: Sequence[Action]) -> dict[str, list[str]]:
    """Index actions by the names that Masthead's package uses. An operation may be project.name."""
    known: dict[str, list[str]] = defaultdict(list)
    for action in actions:
        for target in {action.target, action.canonical_target}:
            known[str(target)].append(action.name)
            if isinstance(action, Operation):
                known[f"{target.database}.{target.name}"].append(action.name)
    return known


def _sole(names: Sequence[str]) -> str | None:
    return names[0] if len(set(names)) == 1 else None


def _label(tag: str, index: int) -> str:
    return f'"{tag}"' if tag else str(index + 1)
