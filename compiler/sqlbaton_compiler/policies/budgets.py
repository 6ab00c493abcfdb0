"""Budgets: how many bytes an action and a run may bill."""

import re
from collections.abc import Sequence
from decimal import Decimal

from msgspec import structs

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Action, Assertion, Declaration, Graph
from sqlbaton_compiler.model.selectors import Selector
from sqlbaton_compiler.policies.selectors import select_or_report
from sqlbaton_compiler.settings.policy_keys import Budgets

_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]{1,19})?) *(?:([KMGTP])(I?)B|B)?")
_MAX_BYTES = 2**63 - 1


def with_budgets(
    graph: Graph, selector: Selector, budgets: Budgets, part: Part, diagnostics: list[Diagnostic]
) -> Graph:
    """Give each action the limit of the first override that selects it, or else `action_bytes`."""
    common = _bytes(budgets.action_bytes, part.at("action_bytes"), diagnostics)
    own: dict[str, int | None] = {}
    for index, override in enumerate(budgets.overrides):
        entry = part.at("overrides", index)
        limit = _bytes(override.action_bytes, entry.at("action_bytes"), diagnostics)
        for name in select_or_report(selector, override.actions, entry.at("actions"), diagnostics):
            own.setdefault(name, limit)
    actions: Sequence[Action] = graph.actions
    if common or own:
        actions = [_with_limit(action, own, common) for action in actions]
    run_bytes = _bytes(budgets.run_bytes, part.at("run_bytes"), diagnostics)
    return structs.replace(graph, actions=tuple(actions), run_bytes=run_bytes)


def _with_limit(action: Action, own: dict[str, int | None], common: int | None) -> Action:
    if isinstance(action, Declaration) and not action.freshness:
        return action
    if isinstance(action, Assertion) and action.parent:
        common = own.get(str(action.parent), common)
    return structs.replace(action, max_bytes_billed=own.get(action.name, common))


def _bytes(size: str | int | None, part: Part, diagnostics: list[Diagnostic]) -> int | None:
    if size is None:
        return None
    if count := bytes_in(str(size)):
        return count
    fix = "Write a size above zero, such as 500GB, 1TB or 1.5TiB."
    diagnostics.append(part.fault(f'"{size}" is not a size.', fix, code="invalid-budget"))
    return None


def bytes_in(size: str) -> int | None:
    """Read a size such as 500GB or 1.5TiB."""
    if found := _SIZE.fullmatch(size.strip().upper()):
        number, unit, is_binary = found.groups()
        power = "KMGTP".index(unit) + 1 if unit else 0
        count = int(Decimal(number) * (1024 if is_binary else 1000) ** power)
        if 0 < count <= _MAX_BYTES:  # To BigQuery, a limit of 0 is no limit.
            return count
    return None
