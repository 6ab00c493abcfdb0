"""Finds the runs in which an action ran."""

from collections.abc import Iterable
from functools import cache

from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Plan
from sqlbaton.engine.state.releases import load_release
from sqlbaton_compiler.model.errors import Diagnostic, NotFound

RUNS_SEARCHED = 200


def latest_run_of(ledger: Ledger, action: str, file: str = "") -> str:
    """Find the newest run of an action, by its name in the run or by its canonical name.

    In a run with another default project or dataset, the action is recognised by its file.
    """
    table = action.rpartition(".")[2]

    @cache
    def names_in(release: str) -> set[str]:
        try:
            entries = load_release(ledger, release).topology.entries
        except LookupError:
            return {action}  # The release has expired.
        found = [e for e in entries if str(e.canonical_target) == action]
        found = found or [e for e in entries if (e.file, e.canonical_target.name) == (file, table)]
        return {action, *(str(e.target) for e in found)}

    listed = ledger.store.keys(keys.HISTORY, limit=RUNS_SEARCHED)
    for plan in ledger.get_many([keys.plan(keys.run_in_history(path)) for path in listed]):
        if plan and not plan.request.dry_run and (graph := ledger.get(keys.graph(plan))):
            names = names_in(plan.release)
            if any(node.name in names and node.part == "runs" for node in graph.nodes):
                return plan.run
    runs = f"None of the last {RUNS_SEARCHED} runs" if len(listed) == RUNS_SEARCHED else "No run"
    raise NotFound(Diagnostic(f"{runs} has {action}.", code="unknown-run"))


def earlier_successes(ledger: Ledger, plan: Plan, actions: Iterable[str]) -> dict[str, str]:
    """Give the run in which each action succeeded, among those that this one resumes."""
    found: dict[str, str] = {}
    left, run = list(actions), plan.request.resume
    while left and run and (earlier := ledger.get(keys.plan(run))):
        results = zip(left, ledger.get_many([keys.result(run, name) for name in left]), strict=True)
        found |= {name: run for name, result in results if result and result.status.is_success}
        left, run = [name for name in left if name not in found], earlier.request.resume
    return found
