"""How long each action last took. A run uses the timings to start its longest path first."""

from collections.abc import Mapping

from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Timings


def load_timings(ledger: Ledger, warehouse: str) -> dict[str, float]:
    return (ledger.get(keys.timings(warehouse)) or Timings()).seconds


def save_timings(ledger: Ledger, warehouse: str, seconds: Mapping[str, float]) -> None:
    """Add to the stored timings. If another run writes first, the new timings are dropped."""
    key = keys.timings(warehouse)
    stored, generation = ledger.get_with_generation(key)
    known = stored.seconds if stored else {}
    ledger.replace(key, Timings(seconds={**known, **seconds}), generation)
