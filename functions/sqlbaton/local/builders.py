"""Tells the local warehouse which action builds a table. Such a table's sample is only a seed."""

from collections.abc import Callable, Iterable
from threading import Lock

from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.releases import load_all_actions, load_release
from sqlbaton_compiler.model.graph import Action, Declaration, PythonTask, Target

Builder = Callable[[Target], Action | None]


def no_builder(table: Target) -> None:
    return None


class Builders:
    """Lists the actions only when first asked, which few queries need."""

    def __init__(self, actions: Callable[[], Iterable[Action]]) -> None:
        self._actions = actions
        self._by_table: dict[tuple[str, str], dict[str, Action]] | None = None
        self._lock = Lock()

    def __call__(self, table: Target) -> Action | None:
        with self._lock:
            if self._by_table is None:
                self._by_table = _by_table(self._actions())
        by_project = self._by_table.get((table.schema, table.name), {})
        return by_project.get(table.database) or by_project.get("")


def actions_of(ledger: Ledger, release: str) -> list[Action]:
    return list(load_all_actions(ledger, load_release(ledger, release)).values())


def _by_table(actions: Iterable[Action]) -> dict[tuple[str, str], dict[str, Action]]:
    found: dict[tuple[str, str], dict[str, Action]] = {}
    for action in actions:
        tables = [] if isinstance(action, Declaration) else [action.target]
        if isinstance(action, PythonTask):
            outputs = action.tables.get("out", {}).values()
            tables += [Target.named(name) for name in outputs if "." in name]
        for table in tables:
            found.setdefault((table.schema, table.name), {})[table.database] = action
    return found
