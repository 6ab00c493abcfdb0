"""Evaluates selectors from sqlbaton.yaml, and reports a bad one at its line."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.errors import Diagnostic, UsageError
from sqlbaton_compiler.model.graph import Action
from sqlbaton_compiler.model.selectors import NoMatch, Selector

Severity = Literal["error", "warning"]


def select_or_report(
    selector: Selector,
    selectors: Sequence[str],
    part: Part,
    diagnostics: list[Diagnostic],
    if_none: Severity = "error",
) -> set[str]:
    """Return what a list of selectors matches, and report each selector that matches nothing."""
    names: set[str] = set()
    for index, one in enumerate(selectors):
        names |= _select_one(selector, one, part.at(index), diagnostics, if_none)
    return names


class TableNames:
    """Selects tables. An exact name beats a pattern, so events_* can mean the wildcard table."""

    def __init__(self, selector: Selector, actions: Sequence[Action]) -> None:
        self._selector = selector
        self._actions = actions

    def is_a_name(self, text: str) -> bool:
        return text in self._by_spelling

    def select(
        self,
        text: str,
        part: Part,
        diagnostics: list[Diagnostic],
        if_none: Severity = "error",
    ) -> list[Action]:
        if len(exact := self._by_spelling.get(text, [])) == 1:
            return exact
        names = _select_one(self._selector, text, part, diagnostics, if_none)
        return [self._by_name[name] for name in sorted(names)]

    @cached_property
    def _by_name(self) -> dict[str, Action]:
        return {action.name: action for action in self._actions}

    @cached_property
    def _by_spelling(self) -> dict[str, list[Action]]:
        found: dict[str, list[Action]] = {}
        for action in self._actions:
            target = action.target
            for spelling in {target.name, f"{target.schema}.{target.name}", action.name}:
                found.setdefault(spelling, []).append(action)
        return found


def _select_one(
    selector: Selector,
    text: str,
    part: Part,
    diagnostics: list[Diagnostic],
    if_none: Severity,
) -> set[str]:
    try:
        return selector.require([text], "actions")
    except UsageError as error:
        [problem] = error.diagnostics
        severity = if_none if isinstance(error, NoMatch) else "error"
        diagnostics.append(part.fault(problem.message, problem.fix, severity, code=problem.code))
        return set()
