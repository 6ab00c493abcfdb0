"""Decides what `teardown` drops from the datasets that have an environment's suffix."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlbaton.engine.execution.queries import run_query
from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.pruning.holdings import (
    Holding,
    changed_meanwhile,
    dataset_of,
    datasets_around,
    holdings_in,
)
from sqlbaton.engine.state.owners import Owner
from sqlbaton_compiler.model.action_sql import scripts_of, tables_changed
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Declaration, Graph, PythonTask, Target
from sqlbaton_compiler.model.labels import OPERATION
from sqlbaton_compiler.sql.quoting import quote_name
from sqlbaton_compiler.sql.references import references


class Dataset(NamedTuple):
    """A dataset's tables. If none stays, the dataset itself may be dropped."""

    target: Target
    going: list[Holding]
    staying: list[Holding]

    @property
    def name(self) -> str:
        return str(self.target).removesuffix(".")


def datasets_to_remove(graph: Graph, owner: Owner, warehouse: Warehouse) -> list[Dataset]:
    suffix = f"_{graph.settings.schema_suffix}"
    suffixed = [each for each in datasets_around(graph, warehouse) if each.schema.endswith(suffix)]
    holdings = holdings_in(suffixed, warehouse)
    ours = {each.target for each in holdings if each.owner and each.owner.shares_place(owner)}
    if not ours:  # Then nothing shows that these datasets are this environment's.
        return []
    running = [e for e in graph.actions if not (isinstance(e, Declaration) or e.disabled)]
    # A script may write to a shared dataset whose name only happens to end in the suffix.
    planned = (e for e in holdings if e.target in ours and OPERATION not in e.listed.labels)
    built = {dataset_of(e.target) for e in running} | {dataset_of(e.target) for e in planned}
    tasks = (each for each in running if isinstance(each, PythonTask))
    built |= {dataset_of(out) for task in tasks for out in tables_changed(task, graph.project)}
    sources = {each.target for each in graph.actions if isinstance(each, Declaration)}
    contents = defaultdict(list)
    for each in holdings:
        contents[dataset_of(each.target)].append(each)

    def goes(holding: Holding) -> bool:
        return holding.target in ours and holding.target not in sources

    return [
        Dataset(each, list(filter(goes, held)), [one for one in held if not goes(one)])
        for each in suffixed
        if each in built
        for held in [contents[each]]
    ]


def require_disposable(datasets: list[Dataset], discards_history: bool) -> None:
    """Stop before anything is dropped if the environment looks like one that is meant to last."""
    for holding in (each for dataset in datasets for each in dataset.going):
        if holding.owner and holding.owner.deployment:
            message = f"{holding.target} belongs to a deployment, so nothing was dropped."
            fix = "Check the suffix. A deployment's datasets are yours to drop by hand."
            raise UserError(Diagnostic(message, fix, code="owned-by-deployment"))
        if holding.type == "snapshot" and not discards_history:
            message = f"{holding.target} is a snapshot, so nothing was dropped."
            fix = "If its history is of no use, pass --discard-history."
            raise UserError(Diagnostic(message, fix, code="would-lose-history"))


def drop_dataset(dataset: Dataset, graph: Graph, warehouse: Warehouse) -> bool:
    """Drop a dataset whose tables are gone, with the project's own routines and models.

    Return False if the dataset holds other routines or models, and so is kept.
    """
    if warehouse.tables(dataset.target):
        raise changed_meanwhile(dataset.name)
    run = partial(run_query, warehouse, project=graph.project, location=graph.location)
    for kind, target in definitions_in(dataset, graph):
        if kind == "model":
            with suppress(UserError):  # The local warehouse has no models.
                run(f"DROP MODEL IF EXISTS {target.sql}")
        elif routine := warehouse.describe_routine(target):
            run(f"DROP {routine.kind.removeprefix('AGGREGATE ')} IF EXISTS {target.sql}")
    try:
        run(f"DROP SCHEMA IF EXISTS {quote_name(dataset.name)}")
    except UserError as error:
        if "still in use" not in str(error):
            raise
        return False
    return True


def definitions_in(dataset: Dataset, graph: Graph) -> list[tuple[str, Target]]:
    """List the routines and models that the project's SQL creates in a dataset, by kind."""
    created = {
        (each.kind, Target(*each.name.within(graph.project, action.default_dataset)))
        for action in graph.actions
        for sql in scripts_of(action)
        for each in references(sql)
        if each.verb == "CREATE" and each.kind in ("routine", "model")
    }
    return sorted((each for each in created if dataset_of(each[1]) == dataset.target), key=str)
