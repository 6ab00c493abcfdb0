"""`sqlbaton prune` and `sqlbaton teardown`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sqlbaton.cli.command import FAILED, Command, ListOption
from sqlbaton.cli.compiling import compile_cleanly
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import print_json, printable, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import UsageError, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions

if TYPE_CHECKING:
    from sqlbaton.engine.ports import Warehouse
    from sqlbaton.engine.pruning.holdings import Holding
    from sqlbaton.engine.pruning.teardown import Dataset
    from sqlbaton.engine.state.owners import Owner

Entry = dict[str, object]
_NOT_OURS = "it is declared, or lacks this environment's marks"
_yes = click.option("--yes", is_flag=True, help="Drop what is listed.")


@click.command("prune", cls=Command)
@project_folder
@_yes
@click.option(
    "--actions",
    "-t",
    cls=ListOption,
    metavar="NAME…",
    help="Only these: orders, shop.orders, shop.*. An incremental table must be named without *.",
)
@click.option("--take-over", is_flag=True, help="Also drop what a deployment built.")
@json_output
@compile_options
def prune_command(
    root: Path,
    yes: bool,
    actions: tuple[str, ...],
    take_over: bool,
    as_json: bool,
    options: CompileOptions,
) -> None:
    """List the tables and views that the project built here and no longer defines."""
    from sqlbaton.engine.pruning.orphans import survey

    graph, entries = compile_cleanly(root, options), []
    with _locked_warehouse(root, graph) as (warehouse, owner):
        found = survey(graph, owner, warehouse, actions, take_over)
        for holding, reason in found.orphans:
            entries.append(_prune_table(holding, reason, yes, graph, warehouse))
            if not as_json:
                _print(entries[-1])
    for target, reason in found.spared.items():
        remark(f"{target} is not listed: {reason}.")
    if found.unmarked:
        tables = counted(found.unmarked, "other table")
        remark(f"Left alone: {tables} without SQLBaton's marks in the project's datasets.")
    _finish("orphans", entries, "orphan", yes, as_json)


@click.command("teardown", cls=Command)
@project_folder
@_yes
@click.option("--discard-history", is_flag=True, help="Also drop the snapshots in them.")
@json_output
@compile_options
def teardown_command(
    root: Path, yes: bool, discard_history: bool, as_json: bool, options: CompileOptions
) -> None:
    """List the datasets that were built with --schema-suffix, as for a pull request."""
    from sqlbaton.engine.pruning.teardown import datasets_to_remove, require_disposable

    if not options.schema_suffix:
        fix = "Pass the --schema-suffix that they were built with."
        raise UsageError("schema_suffix", "No datasets are named.", fix, code="no-suffix")
    graph, entries = compile_cleanly(root, options), []
    with _locked_warehouse(root, graph) as (warehouse, owner):
        datasets = datasets_to_remove(graph, owner, warehouse)
        if yes:
            require_disposable(datasets, discard_history)
        for dataset in datasets:
            tables = [_prune_table(each, "", yes, graph, warehouse) for each in dataset.going]
            tables += [_prune_table(t, _NOT_OURS, yes, graph, warehouse) for t in dataset.staying]
            entries.append(_prune_dataset(dataset, tables, yes, graph, warehouse))
            for entry in () if as_json else [*tables, entries[-1]]:
                _print(entry)
    _finish("datasets", entries, "dataset", yes, as_json)


@contextmanager
def _locked_warehouse(root: Path, graph: Graph) -> Iterator[tuple["Warehouse", "Owner"]]:
    """Open the warehouse, and keep runs from this folder from writing until the block ends."""
    from sqlbaton.engine.state.owners import environment_of, owner_of
    from sqlbaton.local.runner import home_of, open_runner
    from sqlbaton.local.workspace import Workspace

    with open_runner(Workspace(root), graph.warehouse, graph.project, graph.location) as runner:
        yield runner.warehouse, owner_of(graph.name, environment_of(graph), home_of(root))


def _prune_table(
    holding: "Holding", reason: str, yes: bool, graph: Graph, warehouse: "Warehouse"
) -> Entry:
    """Describe a table, and drop it if `yes` is set and there is no reason to keep it."""
    from sqlbaton.engine.pruning.holdings import drop

    entry: Entry = {"name": str(holding.target), "type": holding.type, "dropped": False}
    if reason:
        entry["kept"] = reason
    elif yes:
        with _recording_drop(entry):
            drop(holding, graph, warehouse)
    return entry


def _prune_dataset(
    dataset: "Dataset", tables: list[Entry], yes: bool, graph: Graph, warehouse: "Warehouse"
) -> Entry:
    from sqlbaton.engine.pruning.teardown import definitions_in, drop_dataset

    entry: Entry = {"name": dataset.name, "type": "dataset", "dropped": False, "tables": tables}
    if others := dataset.staying:
        entry["kept"] = f"it still holds {counted(len(others), 'table')}"
    elif definitions := definitions_in(dataset, graph):
        entry["with"] = ", ".join(str(target) for _, target in definitions)
    if any("error" in each for each in tables):
        entry["error"] = "Not all of its tables could be dropped."
    elif yes and not others:
        with _recording_drop(entry):
            if not drop_dataset(dataset, graph, warehouse):
                entry["kept"] = "it holds routines or models that the project does not create"
    return entry


@contextmanager
def _recording_drop(entry: Entry) -> Iterator[None]:
    """Record whether a drop succeeded, so that one failure does not stop the others."""
    try:
        yield
        entry["dropped"] = "kept" not in entry
    except UserError as error:
        entry["error"] = error.as_prose()


def _print(entry: Entry) -> None:
    outcomes = {"dropped": "dropped", "error": "failed", "kept": "kept"}
    status = next((word for key, word in outcomes.items() if entry.get(key)), "to drop")
    why = entry.get("error") or entry.get("kept")
    if not why and "with" in entry:
        why = f"with {entry['with']}"
    line = f"{status:<8} {entry['type']:<18} {entry['name']}" + f"  ({why})" * bool(why)
    click.echo(printable(line))


def _finish(key: str, entries: list[Entry], noun: str, yes: bool, as_json: bool) -> None:
    if as_json:
        print_json({key: entries})
    if not entries:
        remark(f"There are no {key} of this project in this environment.")
    elif yes:
        dropped = sum(bool(each["dropped"]) for each in entries)
        remark(f"Dropped {dropped:,} of {counted(len(entries), noun)}.")
    else:
        remark(f"{counted(len(entries), noun)}. Nothing was dropped, since --yes was not given.")
    if any("error" in each for each in entries):
        raise click.exceptions.Exit(FAILED)
