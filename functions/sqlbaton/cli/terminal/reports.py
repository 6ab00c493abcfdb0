"""Describes runs and their actions in text."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import indent

import click
from msgspec import structs

from sqlbaton.cli.terminal.output import coloured, print_table, printable, table_cell, table_lines
from sqlbaton.engine.execution.blame import without_places
from sqlbaton.engine.messages import Status
from sqlbaton.engine.recovery.advice import half_applied_notice, located
from sqlbaton.engine.state.action_reports import ActionReport
from sqlbaton.engine.state.commands import resume_words
from sqlbaton.engine.state.failing_rows import rows_command
from sqlbaton.engine.state.history import RunHeader, RunReport, where_output_is
from sqlbaton.engine.state.origins import origin_in_words, settings_in_words
from sqlbaton.engine.state.records import Rows
from sqlbaton.engine.state.source_findings import waiting_notice
from sqlbaton.figures import counted, size
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError

# Returns a `sqlbaton` command with the run's folder or --remote address.
CommandWriter = Callable[..., str]
_STATUS_WIDTH = max(map(len, Status))
_ADVICE_ABOUT_RUNS = ("unknown-run", "warehouse-in-use")
_QUOTED = re.compile(r"`sqlbaton (runs|run|cancel latest)`")


def action_line(name: str, status: str, seconds: float | None = None, detail: str = "") -> str:
    first_line = detail.partition("\n")[0]
    text = printable(f"{_duration(seconds):>7}  {name}  {first_line}".rstrip())
    return f"{coloured(status, _STATUS_WIDTH)} {text}"


def effect_and_reason(effect: str | None, reason: str | None) -> str:
    """Say what an action did, and why it was run or reused."""
    done, semicolon, details = (effect or "").partition("; ")
    return " ".join(filter(None, [done, reason and f"because {reason}"])) + semicolon + details


def error_with_place(error: str, at: Location | None) -> str:
    """Format a warehouse error like a compile error, if its place in the project is known."""
    if at is None:
        return error
    first, *rest = without_places(error).split("\n")
    return "\n".join([str(Diagnostic(first, at=at, code="sql-failed")), *rest])


def half_applied_warning(run: str, action: str, command: CommandWriter) -> str:
    return half_applied_notice(run, action, command("run", "--resume", run))


@contextmanager
def completing_commands(command: CommandWriter) -> Iterator[None]:
    """Add the run's folder or --remote address to the commands that an error suggests."""

    def completed_fix(problem: Diagnostic) -> str:
        if problem.code in _ADVICE_ABOUT_RUNS:
            return _QUOTED.sub(lambda found: f"`{command(*found[1].split())}`", problem.fix)
        return located(problem.code, problem.fix, command)

    try:
        yield
    except UserError as error:
        fixed = (structs.replace(each, fix=completed_fix(each)) for each in error.diagnostics)
        error.diagnostics = tuple(fixed)
        raise


def print_outcome(run: RunReport, command: CommandWriter) -> None:
    """Print a finished run's failures in full, and its totals."""
    for action in run.actions:
        if action.status is Status.FAILED:
            click.echo(f"\n{coloured(action.status)} {printable(action.name)}")
            _print_indented(_explanation(action, run, command))
        elif action.freshness and action.freshness.status != "fresh":
            click.echo(f"\n{coloured('warning')} {printable(action.name)}")
            _print_indented(action.freshness.message)
    click.echo(f"\n{headline(run)}")
    click.echo(f"Details and SQL: {printable(command('show', run.id))}")
    if run.status is not Status.SUCCEEDED:
        resume = command(*resume_words(run.id, run.concurrency))
        click.echo(f"To go on from here: {printable(resume)}")


def print_report(run: RunReport, command: CommandWriter, with_sql: bool) -> None:
    click.echo(printable(_origin(run)) + "\n")
    for action in run.actions:
        if run.dry_run and action.status is Status.SUCCEEDED:
            click.echo(printable(f"planned   {action.name}  {_detail(action)}"))
        else:
            status = run.standing if action.status is Status.RUNNING else action.status
            click.echo(action_line(action.name, status, action.seconds, _detail(action)))
        _print_indented(_explanation(action, run, command))
        _print_indented(_notice_or_output(action, run))
        for sql in action.sql if with_sql else ():
            click.echo(indent(printable(sql), "    | ", lambda _: True) + "\n")
    click.echo(f"\n{_dry_headline(run) if run.dry_run else headline(run)}")


def print_runs(runs: Sequence[RunHeader]) -> None:
    rows = [
        [
            run.id,
            _status(run),
            f"{run.started_at:%Y-%m-%d %H:%M:%S}",
            _duration(run.seconds),
            f"{run.warehouse} (dry)" if run.dry_run else run.warehouse,
            printable(", ".join(filter(None, [origin_in_words(run), settings_in_words(run)]))),
            _totals(run),
        ]
        for run in runs
    ]
    header = ["run", "status", "started (UTC)", "took", "warehouse", "started by", "actions"]
    print_table(header, rows)


def headline(run: RunHeader) -> str:
    subject = "Dry run" if run.dry_run else "Local run" if run.warehouse == "duckdb" else "Run"
    if run.status is Status.RUNNING:
        outcome = f"is {coloured(run.standing)}"
    else:
        was = "was " if run.status in (Status.CANCELLED, Status.SKIPPED) else ""
        outcome = f"{was}{coloured(run.status)} after {_duration(run.seconds)}"
    reason = f" {printable(run.reason)}" if run.reason else ""
    saved = f" Reuse saved {size(run.bytes_saved)}." if run.bytes_saved else ""
    lines = [f"{subject} {run.id} {outcome}: {_totals(run) or 'nothing to run'}.{saved}{reason}"]
    lines += (
        printable(f"{name} had failed partway: some of its writes may have landed before this run.")
        for name in run.partway_before
    )
    lines += (
        printable(f"Run {each.run} had left {each.action} half applied before this run.")
        for each in run.half_applied
    )
    return "\n".join(lines)


def _status(run: RunHeader) -> str:
    return "planned" if run.dry_run and run.status is Status.SUCCEEDED else coloured(run.standing)


def _origin(run: RunHeader) -> str:
    where = "locally on DuckDB" if run.warehouse == "duckdb" else "on BigQuery"
    circumstances = {
        "by the schedule": run.schedule,
        "for": run.caller,
        "at commit": run.commit,
        "with the profile": run.profile,
        "with the flags": shlex.join(run.flags),
        "resuming run": run.resumes,
    }
    clauses = [
        f"Started {run.started_at:%Y-%m-%d %H:%M:%S} UTC, {where}",
        *(f"{words} {name}" for words, name in circumstances.items() if name),
        *(f"{name} = {value}" for name, value in run.parameters.items()),
    ]
    return f"{', '.join(clauses)}."


def _dry_headline(run: RunReport) -> str:
    estimates = [a.bytes_estimated for a in run.actions if a.bytes_estimated is not None]
    facts = []
    if estimates:
        facts.append(f"{len(estimates)} checked, which would scan {size(sum(estimates))}")
    planned = (a for a in run.actions if a.status is Status.SUCCEEDED and not a.unchecked)
    if offline := sum(action.bytes_estimated is None for action in planned):
        facts.append(f"{offline} checked without the warehouse")
    if unchecked := sum(bool(action.unchecked) for action in run.actions):
        facts.append(f"{unchecked} not checked")
    if reused := run.totals.get(Status.REUSED):
        saved = f", which would save {size(run.bytes_saved)}" if run.bytes_saved else ""
        facts.append(f"{reused} to be reused{saved}")
    if failed := run.totals.get(Status.FAILED):
        facts.append(f"{failed} {coloured(Status.FAILED)}")
    return f"Dry run; nothing was changed. Actions: {'; '.join(facts) or 'none'}."


def _detail(action: ActionReport) -> str:
    facts = (
        [effect_and_reason(action.effect, action.reason)] if action.effect or action.reason else []
    )
    if action.skipped_after:
        facts.append(f"because {action.skipped_after} failed")
    if action.rows_written is not None:
        facts.append(f"{counted(action.rows_written, 'row')} written")
    if action.bytes_billed is not None:
        facts.append(f"{size(action.bytes_billed)} billed")
    if action.bytes_saved:
        facts.append(f"{size(action.bytes_saved)} saved")
    if action.bytes_estimated is not None:
        facts.append(f"would scan {size(action.bytes_estimated)}")
    if action.unchecked:
        facts.append(f"not checked, as {action.unchecked}")
    if action.reservation:
        facts.append(f"reservation {action.reservation}")
    return ", ".join(facts)


def _explanation(action: ActionReport, run: RunReport, command: CommandWriter) -> str:
    error = error_with_place(located(action.code, action.error or "", command), action.at)
    if action.remedy:
        return f"{error}\n{action.remedy.purpose}: {command(*action.remedy.words)}"
    if not action.failing_rows:
        return error
    rows = _table(action.first_rows) if action.first_rows else []
    is_busy = run.status is Status.RUNNING and run.warehouse == "duckdb"
    caveat = "That reads the tables as they are now" + ", once the run has ended" * is_busy
    return "\n".join([error, *rows, f"See them: {rows_command(action.name, run)}", f"{caveat}."])


def _notice_or_output(action: ActionReport, run: RunReport) -> str:
    """Return an action's freshness notice or its last output."""
    if action.freshness and action.awaited_until and not run.abandoned:
        return waiting_notice(action.name, action.awaited_until, action.freshness)
    if action.freshness and action.status in (Status.RUNNING, Status.CANCELLED):
        return action.freshness.message
    if action.output:
        return "\n".join(["Its last output:", *(f"> {line}" for line in action.output)])
    return where_output_is(action, run)


def _table(rows: Rows) -> Iterator[str]:
    cells = [list(map(table_cell, row)) for row in rows.cells]
    return table_lines(list(map(table_cell, rows.columns)), cells)


def _print_indented(text: str) -> None:
    if text:
        click.echo(indent(printable(text), "    "))


def _totals(run: RunHeader) -> str:
    text = ", ".join(f"{run.totals[each]:,} {each}" for each in Status if run.totals.get(each))
    text = text.replace(Status.RUNNING, "abandoned") if run.abandoned else text
    return text.replace(Status.SUCCEEDED, "planned") if run.dry_run else text


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.2f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
