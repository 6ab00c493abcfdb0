"""The data that a run's page shows for each action."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, structs

from sqlbaton.engine.execution.blame import without_places
from sqlbaton.engine.messages import Status
from sqlbaton.engine.recovery.advice import located
from sqlbaton.engine.state.action_reports import ActionReport
from sqlbaton.engine.state.failing_rows import rows_command
from sqlbaton.engine.state.history import RunReport
from sqlbaton.engine.state.records import Node
from sqlbaton.engine.state.source_findings import waiting_notice
from sqlbaton.pages.labels import labels_of
from sqlbaton.pages.timeline import Span
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton.pages.wording import (
    BY_URGENCY,
    Fact,
    action_facts,
    doubt_about,
    duration,
    is_local,
    look_of,
)
from sqlbaton_compiler.model.errors import Location
from sqlbaton_compiler.model.graph import Action, ColumnDoc, type_of


class Card(Struct, frozen=True, kw_only=True):
    """A node of the run's graph, or an input of a node. js/run/model.js has the same fields."""

    report: ActionReport
    selected: bool  # If not, selected actions depend on it.
    look: str  # The status to show, or "source" or "unselected". It is also a CSS class.
    label: str
    parents: tuple[int, ...]
    canonical: str  # The name before any profile or suffix. Pages link by this name.
    doubt: str  # For a source: "stale", "age unknown" or "".
    waiting: str  # A notice with the deadline, if the run waits for this source.
    succeeded_in: str = ""  # The run in which it succeeded, if this run resumes that one.
    blocks: bool  # It failed, and its descendants are skipped as a result.
    seconds: float | None  # So far, if it is running.
    took: str
    facts: list[Fact]
    command: Fact | None  # Shows the failing rows, or does what the error advises.
    source: str  # The error's source line, as a terminal shows it.
    file: str
    description: str
    columns: tuple[ColumnDoc, ...]


def cards_of(
    run: RunReport,
    nodes: Sequence[Node],
    definitions: Mapping[str, Action],
    spans: Iterable[Span],
    view: Viewpoint,
    succeeded_in: Mapping[str, str],
) -> list[Card]:
    """Return a card for each node, in the nodes' order, and then for each input outside the run."""
    reports = {action.name: action for action in run.actions}
    timed = {span.position: span for span in spans}
    nodes = _add_outside_inputs(nodes, definitions)
    labels = labels_of(node.name for node in nodes)
    cards = (
        _card(n, labels[at], reports.get(n.name), definitions.get(n.name), timed.get(at), run, view)
        for at, n in enumerate(nodes)
    )
    return [structs.replace(c, succeeded_in=succeeded_in.get(c.report.name, "")) for c in cards]


def reading_order(cards: Sequence[Card]) -> list[int]:
    """Order the selected actions: failures first, and within a status the earliest first."""

    def urgency(position: int) -> tuple[int, float]:
        report = cards[position].report
        started = report.started_at.timestamp() if report.started_at else float("inf")
        return BY_URGENCY.index(report.status), started

    return sorted((at for at, card in enumerate(cards) if card.selected), key=urgency)


def _add_outside_inputs(nodes: Sequence[Node], definitions: Mapping[str, Action]) -> list[Node]:
    """Add the sources and unselected tables that the nodes read, which a run's graph omits."""
    if not definitions:
        return list(nodes)
    positions = {node.name: position for position, node in enumerate(nodes)}
    inside = []
    for node in nodes:
        needed = definitions[node.name].dependencies
        parents = tuple(positions.setdefault(name, len(positions)) for name in needed)
        inside.append(structs.replace(node, parents=parents))
    outside = list(positions)[len(nodes) :]
    return inside + [Node(n, type_of(definitions[n]), "between", (), 0, 0) for n in outside]


def _card(
    node: Node,
    label: str,
    report: ActionReport | None,
    definition: Action | None,
    span: Span | None,
    run: RunReport,
    view: Viewpoint,
) -> Card:
    outside = "source" if node.type == "declaration" else "unselected"
    look = look_of(report.status, run, view) if report else outside
    report = report or ActionReport(name=node.name, type=node.type, status=Status.DISABLED)
    seconds = span.seconds if span and view.is_live(run) else report.seconds
    waited = [("Waited for the cap", duration(span.capped))] if span and span.capped else []
    return Card(
        report=structs.replace(report, error=_error(report, view)),
        selected=node.part != "between",
        look=look,
        label=label,
        parents=node.parents,
        canonical=str(definition.canonical_target) if definition else node.name,
        doubt=doubt_about(report.freshness.status) if report.freshness else "",
        waiting=_waiting_notice(report, label) if view.is_live(run) else "",
        blocks=report.status is Status.FAILED and not node.spares_children,
        seconds=seconds,
        took=duration(seconds),
        facts=action_facts(report, run) + waited,
        command=_rows_command(report, run) or _remedy(report, run, view),
        source="" if report.failing_rows else _source_line(report.at),
        file=definition.file if definition else "",
        description=definition.description if definition else "",
        columns=definition.columns if definition else (),
    )


def _error(report: ActionReport, view: Viewpoint) -> str | None:
    """Word an action's error. The warehouse's line numbers are removed or else explained.

    They count lines of the generated SQL, and a reader would take them for lines of the file.
    """
    if report.error is None:
        return None
    error = located(report.code, report.error, view.command)
    if report.at and report.at.line and not report.at.approximate:
        return without_places(error)
    if without_places(error) != error:
        return f"{error}\n[line:column] counts in the SQL that was sent, not in the file."
    return error


def _source_line(at: Location | None) -> str:
    if at is None or at.line is None:
        return ""
    place = f"{at} (approximate)" if at.approximate else str(at)
    return f"{place} | {at.source_line}" if at.source_line else place


def _waiting_notice(report: ActionReport, label: str) -> str:
    until, check = report.awaited_until, report.freshness
    return waiting_notice(label, until, check) if until and check else ""


def _remedy(report: ActionReport, run: RunReport, view: Viewpoint) -> Fact | None:
    if report.remedy is None or not view.can_act_on(run):
        return None
    return report.remedy.purpose, view.command(*report.remedy.words)


def _rows_command(report: ActionReport, run: RunReport) -> Fact | None:
    if report.type != "assertion" or not report.failing_rows:
        return None
    is_busy = run.status is Status.RUNNING and is_local(run)
    purpose = "To see the rows that fail now" + ", once the run has ended" * is_busy
    return purpose, rows_command(report.name, run)
