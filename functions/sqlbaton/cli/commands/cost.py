"""`sqlbaton cost` and `sqlbaton reservations`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sqlbaton.cli.backends.runs import runs_at
from sqlbaton.cli.command import Command
from sqlbaton.cli.compiling import compile_cleanly
from sqlbaton.cli.options import compile_options, json_output, project_folder, remote_address
from sqlbaton.cli.terminal.output import print_json, print_table, printable, remark
from sqlbaton.figures import counted, size
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import DEFAULT_PRICE_PER_TIB, Declaration, Relation
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.file_names import PROJECT_FILE

if TYPE_CHECKING:
    from sqlbaton.engine.state.cost import CostLine

_USUAL_RUNS = 30
_MOST_RUNS = 10_000


@click.command("cost", cls=Command)
@project_folder
@click.option(
    "--by", type=click.Choice(["action", "tag", "reservation"]), default="action", show_default=True
)
@click.option(
    "--runs",
    "limit",
    type=click.IntRange(1, _MOST_RUNS),
    help=f"How many of the newest runs to add up. By default {_USUAL_RUNS}, or all with --days.",
)
@click.option("--days", type=click.IntRange(1, 3650), help="Leave out runs older than this.")
@click.option(
    "--price",
    type=click.FloatRange(0, 1e6),
    help="The on-demand price of a TiB. By default the project's.",
)
@remote_address
@json_output
def cost_command(
    root: Path,
    by: str,
    limit: int | None,
    days: int | None,
    price: float | None,
    remote: str | None,
    as_json: bool,
) -> None:
    """Add up what recent runs on BigQuery were billed, most expensive first."""
    from sqlbaton.engine.state.cost import add_up

    runs = runs_at(root, remote)
    recent = runs.newest(limit or (_MOST_RUNS if days else _USUAL_RUNS))
    billed = [run for run in recent if run.warehouse != "duckdb" and not run.dry_run]
    if days:
        since = datetime.now(UTC) - timedelta(days=days)
        billed = [run for run in billed if run.started_at >= since]
    price = _price(root) if price is None else price
    lines = add_up((runs.report(run.id) for run in billed), by, price)
    if as_json:
        print_json(lines)
    elif lines:
        _print_lines(by, lines)
        estimate = f"On demand is an estimate, at {price:g} per TiB."
        remark(f"Over {counted(len(billed), 'run')}. {estimate}")
    if not lines:
        remark("No run here was billed. Local runs on DuckDB have no cost.")


def _print_lines(by: str, lines: list["CostLine"]) -> None:
    heads, rows = [by, "executions", "billed", "slot seconds", "on demand"], [*map(_row, lines)]
    if any(line.reused for line in lines):
        heads += ["reused", "saved"]
        for row, line in zip(rows, lines, strict=True):
            row += [f"{line.reused:,}", size(line.bytes_saved)]
    print_table(heads, rows)


def _row(line: "CostLine") -> list[str]:
    return [
        printable(line.name),
        f"{line.executions:,}",
        size(line.bytes_billed),
        f"{line.slot_ms / 1000:,.1f}",
        f"{line.on_demand_estimate:,.2f}",
    ]


@click.command("reservations", cls=Command)
@project_folder
@json_output
@compile_options
def reservations_command(root: Path, as_json: bool, options: CompileOptions) -> None:
    """List each action's reservation, and the rule that chose it."""
    from sqlbaton.engine.planning.reservations import lift_reservation

    listed = []
    for action in compile_cleanly(root, options).actions:
        if not isinstance(action, Declaration):
            usual = lift_reservation(action, isinstance(action, Relation) and not options.full_load)
            rule = usual.reservation_rule or "no rule matches"
            listed.append({"name": usual.name, "reservation": usual.reservation, "rule": rule})
    if as_json:
        print_json(listed)
    else:
        rows = [
            [printable(cell or "(as the project is assigned)") for cell in row.values()]
            for row in listed
        ]
        print_table(["action", "reservation", "chosen by"], rows)


def _price(root: Path) -> float:
    from sqlbaton.local.workspace import Workspace

    try:
        return Workspace(root).defaults(CompileOptions(now=datetime.now(UTC))).price_per_tib
    except UserError:
        if (root / PROJECT_FILE).exists():
            raise
        return DEFAULT_PRICE_PER_TIB
