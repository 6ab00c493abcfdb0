"""Evaluates the selectors that compare a project with a git ref: `changed:` and `affected:`."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack

from sqlbaton.analysis.diffing.versions import Version, is_modified
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured, UsageError, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.selector_syntax import Comparison, comparisons_in

# Compiles the project at a ref, or raises its errors. The samples are readable inside the block.
OpenBase = Callable[[Comparison], AbstractContextManager[Version]]
Warn = Callable[[Diagnostic], None]


def actions_by_comparison(
    head: Version, selectors: Iterable[str], open_base: OpenBase, warn: Warn
) -> dict[str, tuple[str, ...]]:
    """Return the actions that each comparison among the selectors matches."""
    matches = {}
    for comparison in comparisons_in(selectors):
        with ExitStack() as stack:
            base = base_of(comparison, open_base, warn, stack)
            if comparison.method == "changed":
                matches[comparison.key] = _changed(base and base.graph, head.graph)
                continue
            from sqlbaton.analysis.diff import analyse_both, diff

            matches[comparison.key] = diff(*analyse_both(base, head)).affected
    return matches


def base_of(
    comparison: Comparison, open_base: OpenBase, warn: Warn, stack: ExitStack
) -> Version | None:
    """Compile the base. Return None if that fails, so that a pull request can repair the base."""
    try:
        return stack.enter_context(open_base(comparison))
    except (UsageError, Misconfigured):
        raise
    except UserError as error:
        if error.code == "not-a-project":
            message = f"At {comparison.ref} this folder holds no project, so every action is new."
            warn(Diagnostic(message, severity="warning", code="base-has-no-project"))
            return Version(Graph(project="", location="", actions=()))
        first = error.diagnostics[0]
        message = (
            f"At {comparison.ref} the project does not compile, so every action counts as changed."
            f" {f'{first.at}: ' * bool(first.at)}{first.message}"
        )
        warn(Diagnostic(message, severity="warning", code="base-does-not-compile"))
        return None


def _changed(base: Graph | None, head: Graph) -> tuple[str, ...]:
    before = {action.name: action for action in base.actions} if base else {}
    return tuple(
        action.name
        for action in head.actions
        if not (base and action.name in before)
        or is_modified(before[action.name], base, action, head)
    )
