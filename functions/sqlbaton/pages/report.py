"""The page of one run."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from sqlbaton.engine.messages import Status
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.commands import resume_words
from sqlbaton.engine.state.history import History, RunReport
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Node, seconds_between
from sqlbaton.engine.state.releases import load_all_actions, load_release
from sqlbaton.engine.state.run_search import earlier_successes
from sqlbaton.pages import wording
from sqlbaton.pages.cards import cards_of, reading_order
from sqlbaton.pages.failures import first_failures
from sqlbaton.pages.rendering import embed_json, render
from sqlbaton.pages.timeline import timeline_of
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton_compiler.model.graph import Action, ColumnDoc


def run_page(ledger: Ledger, run: str, view: Viewpoint) -> str:
    """Write the page of a run, given its id or `latest`."""
    history = History(ledger, view.folder, view.is_orphaned)
    plan = history.plan(run)
    graph = ledger.require(keys.graph(plan))
    try:
        definitions = load_all_actions(ledger, load_release(ledger, plan.release))
    except LookupError:
        definitions = {}  # The release has expired.
    known = view.columns_of(plan) if definitions else {}
    definitions = {n: _with_columns(each, known.get(n, ())) for n, each in definitions.items()}
    successor = ledger.get(keys.successor(plan.run))
    resumed_by = successor.run if successor else None
    earlier = earlier_successes(ledger, plan, graph.succeeded_earlier)
    return render_run(history.report(plan.run), graph.nodes, definitions, view, resumed_by, earlier)


def render_run(
    run: RunReport,
    nodes: Sequence[Node],
    definitions: Mapping[str, Action],
    view: Viewpoint,
    resumed_by: str | None = None,
    succeeded_in: Mapping[str, str] = {},
) -> str:
    is_live = view.is_live(run)
    timeline = timeline_of(run, nodes, seconds_between(run.started_at, view.now) if is_live else 0)
    cards = cards_of(run, nodes, definitions, timeline.spans, view, succeeded_in)
    order = reading_order(cards)
    model = {
        "local": wording.is_local(run),
        "live": is_live,
        "cards": cards,
        "order": order,
        "critical": [span.position for span in timeline.critical],
    }
    return render(
        "run.html",
        view.is_served,
        view=view,
        run=run,
        is_live=is_live,
        resumed_by=resumed_by,
        next_step=None if resumed_by else _next_step(run, view, is_live),
        cards=cards,
        failures=first_failures(cards, order),
        awaited=[card for card in cards if card.waiting],
        warned=[c for c in cards if c.doubt and c.look != "failed" and not c.waiting],
        timeline=timeline,
        critical=set(timeline.critical),
        expired=bool(nodes) and not definitions,
        model=embed_json(model),
    )


def _with_columns(action: Action, names: Sequence[str]) -> Action:
    """Add the columns that have no description, such as those of a `SELECT *`."""
    documented = {".".join(doc.path).lower(): doc for doc in action.columns}
    columns = {name.lower(): ColumnDoc((name,)) for name in names} | documented
    return structs.replace(action, columns=tuple(columns.values()))


def _next_step(run: RunReport, view: Viewpoint, is_live: bool) -> wording.Fact | None:
    if run.dry_run or not run.actions or not view.can_act_on(run):
        return None
    token = ", with SQLBATON_API_TOKEN set" if view.remote and view.folder else ""
    if run.status is Status.RUNNING:
        purpose = "To stop it" if is_live else "To record what it did"
        return f"{purpose}{token}", view.command("cancel", run.id)
    if run.status in (Status.FAILED, Status.CANCELLED):
        return f"To go on from here{token}", view.command(*resume_words(run.id, run.concurrency))
    return None
