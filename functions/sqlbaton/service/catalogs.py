"""The stored catalog, which lets a request be answered without a compile."""

from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Plan, Record
from sqlbaton_compiler.model.errors import Diagnostic


class Edition(Record, frozen=True, kw_only=True):
    """A commit's catalog, or why it has none."""

    commit: str
    compiler: str  # `Builder.identity`. When that changes, the catalog is written again.
    project: str = ""
    catalog: bytes = b""  # As gzipped JSON.
    errors: tuple[Diagnostic, ...] = ()


class Columns(Record, frozen=True, kw_only=True):
    """The columns of each of a commit's actions, for the pages of its runs."""

    by_action: dict[str, list[str]]


# Only the release in use has a catalog. A version that changes the JSON must use another key.
EDITION = Key("releases/current/catalog", Edition)


def columns_at(commit: str) -> Key[Columns]:
    return Key(f"releases/columns/{commit}", Columns)


def released_columns(ledger: Ledger, plan: Plan) -> dict[str, list[str]]:
    stored = ledger.get(columns_at(plan.commit)) if plan.commit else None
    return stored.by_action if stored else {}
