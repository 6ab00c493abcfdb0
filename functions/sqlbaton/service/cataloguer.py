"""Writes the catalog of the release in use. This happens after the release, and delays no run."""

from msgspec import Struct, structs

from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.service.builder import Builder, InstallFailed
from sqlbaton.service.catalogs import EDITION, Columns, Edition, columns_at
from sqlbaton.service.current import load_current
from sqlbaton.service.sandbox import in_child
from sqlbaton_compiler.model.errors import Misconfigured, UserError
from sqlbaton_compiler.model.graph import Graph

_CHILD = "sqlbaton.local.catalogs"  # The module that the child process runs.


class Order(Struct, frozen=True):
    root: str
    graph: Graph


class Written(Struct, frozen=True):
    catalog: bytes
    columns: Columns


def keep_catalog(ledger: Ledger, builder: Builder) -> None:
    """Write the catalog if it is missing or outdated. After a crash, the next poll tries again."""
    # Read the catalog first, so that a writer that saw an older release loses the compare-and-set.
    stored, generation = ledger.get_with_generation(EDITION)
    if (live := load_current(ledger).live) is None:
        return
    if stored and (stored.commit, stored.compiler) == (live.commit, builder.identity):
        return
    edition = Edition(commit=live.commit, compiler=builder.identity)
    try:
        with builder.open_release(live) as (root, graph):
            order = Order(str(root), graph)
            written = in_child(_CHILD, order, Written, builder.limits, "Writing the catalog")
    except (InstallFailed, Misconfigured):
        return  # The commit may be sound, so the next poll tries again.
    except UserError as error:
        edition = structs.replace(edition, errors=error.diagnostics)
    else:
        ledger.create(columns_at(live.commit), written.columns)
        edition = structs.replace(edition, project=graph.project, catalog=written.catalog)
    ledger.replace(EDITION, edition, generation)
