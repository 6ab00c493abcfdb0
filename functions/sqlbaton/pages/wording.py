"""Formats figures and run records as text for the pages."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, structs

from sqlbaton.engine.messages import Status
from sqlbaton.engine.state.action_reports import ActionReport
from sqlbaton.engine.state.failures import shortened
from sqlbaton.engine.state.history import RunHeader, RunReport, where_output_is
from sqlbaton.engine.state.origins import origin_in_words, settings_in_words
from sqlbaton.engine.state.records import SourceStatus
from sqlbaton.figures import counted, size
from sqlbaton.pages.viewpoint import Viewpoint

Fact = tuple[str, str]

# Whatever needs a reader's attention comes first.
BY_URGENCY = (
    Status.FAILED,
    Status.RUNNING,
    Status.CANCELLED,
    Status.SKIPPED,
    Status.SUCCEEDED,
    Status.REUSED,
    Status.PENDING,
    Status.DISABLED,
)


def is_local(run: RunHeader) -> bool:
    return run.warehouse == "duckdb"


def doubt_about(status: SourceStatus) -> str:
    return {"fresh": "", "unknown": "age unknown"}.get(status, "stale")


def doubted_sources(run: RunHeader) -> list[Fact]:
    """Name the sources that were stale, and those whose age was unknown."""
    names = defaultdict(list)
    for name, status in run.sources.items():
        names[doubt_about(status)].append(name)
    return [(doubt.capitalize(), some_of(each)) for doubt, each in names.items() if doubt]


def settings(run: RunHeader) -> str:
    return shortened(settings_in_words(run), 300)


def some_of(names: Sequence[str], most: int = 3) -> str:
    others = len(names) - most
    return ", ".join(names[:most]) + f" and {counted(others, 'other')}" * (others > 0)


def look_of(status: Status, run: RunHeader, view: Viewpoint) -> str:
    """Return the status to show. A dry run's success is "planned"; a dead run is "abandoned"."""
    if status is Status.RUNNING and not view.is_live(run):
        return "abandoned"
    return "planned" if run.dry_run and status.is_success else status.value


def headline(run: RunHeader, view: Viewpoint) -> str:
    subject = "Dry run" if run.dry_run else "Local run" if is_local(run) else "Run"
    words = {"running": "in progress", "planned": "ended"}
    look = look_of(run.status, run, view)
    return f"{subject} {words.get(look, look)}"


def totals(run: RunHeader, view: Viewpoint) -> list[tuple[str, int]]:
    counts: Counter[str] = Counter()
    for status in BY_URGENCY:
        counts[look_of(status, run, view)] += run.totals.get(status, 0)
    return list((+counts).items())


def origin(run: RunHeader) -> str:
    words = shortened(origin_in_words(run), 160)
    return words[0].upper() + words[1:]


def interval(start: datetime, end: datetime) -> str:
    """Say how far apart two instants are, to the minute or, beyond two days, to the hour."""
    minutes = int(abs(end - start).total_seconds() // 60)
    if minutes < 48 * 60:
        return duration(minutes * 60) if minutes else "under a minute"
    days, hours = divmod(round(minutes / 60), 24)
    return f"{counted(days, 'day')} {hours} h".removesuffix(" 0 h")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s".removesuffix(" 0 s")
    return f"{minutes // 60:,} h {minutes % 60} min".removesuffix(" 0 min")


def instant(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def run_facts(run: RunReport) -> list[Fact]:
    shown_elsewhere = {
        "id",
        "status",
        "reason",
        "warehouse",
        "totals",
        "actions",
        "seconds",
        "started_at",
    }
    shown_elsewhere |= {
        "dry_run",
        "resumes",
        "schedule",
        "started_by",
        "caller",
        "client",
        "folder",
    }
    fields = _without(
        run, {*shown_elsewhere, "project", "location", "concurrency", "sources", "abandoned"}
    )
    for cost in ("bytes_billed", "slot_ms", "bytes_estimated", "bytes_saved"):
        reported = [each for action in run.actions if (each := getattr(action, cost)) is not None]
        fields[cost] = sum(reported) if reported else None
    if run.dry_run:
        fields["would_save"] = fields.pop("bytes_saved")
    if run.started_by == "backfill":
        del fields["idempotency_key"]  # A backfill generates its own key.
    place = ", ".join(filter(None, ["BigQuery", run.project, run.location]))
    warehouse = "DuckDB, locally. BigQuery was not used." if is_local(run) else place
    return [("Started by", origin(run)), *_facts(fields), ("Warehouse", warehouse)]


def action_facts(action: ActionReport, run: RunHeader) -> list[Fact]:
    shown_elsewhere = {"name", "type", "status", "sql", "step_count", "seconds", "skipped_after"}
    shown_elsewhere |= {"remedy", "awaited_until", "output"}
    fields = _without(action, {*shown_elsewhere, "error", "code", "at", "first_rows", "freshness"})
    if check := action.freshness:
        fields |= {"effect": None, "freshness": check.status, "finding": check.message}
    if action.reservation == "none":
        fields["reservation"] = "none (on demand)"
    if action.reservation and is_local(run):
        fields["reservation"] += ", not used in a local run"
    fields["output"] = where_output_is(action, run)
    return _facts(fields)


def _without(record: Struct, shown_elsewhere: Collection[str]) -> dict[str, Any]:
    fields = structs.asdict(record)
    return {field: value for field, value in fields.items() if field not in shown_elsewhere}


def _format_value(value: object) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case int():
            return f"{value:,}"
        case datetime():
            return instant(value)
        case Mapping():
            return "\n".join(f"{key} = {each}" for key, each in value.items())
        case tuple() | list():
            return "\n".join(map(_format_value, value))
    return str(value)


# Each field's label and formatter. Any other field is shown under its own name.
_FORMATS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "started_at": ("Started", instant),
    "commit": ("Commit", lambda commit: commit[:12]),
    "selection": ("Selected", " ".join),
    "exclusion": ("Excluded", " ".join),
    "flags": ("Flags", shlex.join),
    "partway_before": ("May have written before this run", _format_value),
    "partly_done": (
        "Partly done",
        lambda is_partly_done: (
            "It stopped midway, so some of its writes may have landed." * is_partly_done
        ),
    ),
    "triggered_by": ("Changed tables", _format_value),
    "tags": ("Tags", ", ".join),
    "reason": ("Because", str),
    "unchecked": ("Not checked, as", str),
    "bytes_estimated": ("Would scan", size),
    "bytes_saved": ("Saved by reuse", size),
    "would_save": ("Reuse would save", size),
    "bytes_billed": ("Billed", size),
    "slot_ms": ("Slot time", lambda slot_ms: duration(slot_ms / 1000)),
    "failing_rows": ("Assertion", lambda rows: counted(rows, "failing row") if rows else "passed"),
    "job_ids": ("Jobs", _format_value),
    "half_applied": (
        "Left half applied before",
        lambda found: "\n".join(f"{each.action}, by run {each.run}" for each in found),
    ),
}


def _facts(fields: Mapping[str, object]) -> list[Fact]:
    facts = []
    for field, value in fields.items():
        label, write = _FORMATS.get(field) or (field.replace("_", " ").capitalize(), _format_value)
        if value is not None and (text := write(value)):
            facts.append((label, text))
    return facts
