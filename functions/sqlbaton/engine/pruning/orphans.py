"""Decides which of a project's tables are orphans, and which orphans may be dropped."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlbaton.engine.planning.ownership import may_create
from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.pruning.holdings import Holding, dataset_of, datasets_around, holdings_in
from sqlbaton.engine.pruning.readers import has_a_table, users_of
from sqlbaton.engine.state.owners import Owner
from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.model.graph import Declaration, Graph, Target
from sqlbaton_compiler.model.selectors import NoMatch, Selector

_DATE = re.compile(r"\d{4}[\d_-]*")


@dataclass
class Survey:
    # Each orphan, with the reason to keep it, or "" if it may be dropped.
    orphans: list[tuple[Holding, str]] = field(default_factory=list)
    spared: dict[Target, str] = field(default_factory=dict)  # Why other undefined tables stay.
    unmarked: int = 0  # Tables of no known owner, in the datasets that the project writes.


def survey(
    graph: Graph, owner: Owner, warehouse: Warehouse, selectors: Sequence[str], take_over: bool
) -> Survey:
    """Find the orphans. With selectors, consider only the tables that they match."""
    holdings = holdings_in(datasets_around(graph, warehouse), warehouse)
    targets = {each.target for each in graph.actions if has_a_table(each)}
    targets.update(table for each in graph.actions for table in may_create(each, graph.project))
    defined = set(map(_folded, targets))
    undefined = _undefined(holdings, targets)
    ours = {
        each.target: each for each in undefined if each.owner and each.owner.shares_place(owner)
    }
    chosen, named = _select(ours, selectors)
    users = users_of(chosen, graph, warehouse, holdings)
    found = Survey(unmarked=_count_unmarked(undefined, graph))
    series = {_DATE.sub("#", name) for name in defined if _DATE.search(name.rpartition(".")[2])}
    for target in chosen:
        holding, is_named = ours[target], target in named
        assert holding.owner
        if target in users:
            found.spared[target] = f"{users[target]} still uses it"
        elif holding.owner.environment != owner.environment and not is_named:
            found.spared[target] = "it was built with other vars or parameters; name it to drop it"
        else:
            found.orphans.append((holding, _why_kept(holding, is_named, take_over, series)))
    return found


def _undefined(holdings: Collection[Holding], targets: set[Target]) -> list[Holding]:
    # Until a defined table is listed as it is spelt, a name in another case may be that same table.
    unlisted = set(map(_folded, targets - {each.target for each in holdings}))
    return [
        each
        for each in holdings
        if each.made_for not in targets and _folded(each.made_for) not in unlisted
    ]


def _count_unmarked(holdings: Collection[Holding], graph: Graph) -> int:
    built = (each.target for each in graph.actions if not isinstance(each, Declaration))
    datasets = set(map(dataset_of, built))
    return sum(not each.owner and dataset_of(each.target) in datasets for each in holdings)


def _why_kept(holding: Holding, is_named: bool, take_over: bool, series: Collection[str]) -> str:
    if holding.type == "snapshot":
        return "it holds history, so only you can drop it"
    if holding.owner and holding.owner.deployment and not take_over:
        return "a deployment owns it; pass --take-over to drop it"
    if is_named:
        return ""
    if holding.keeps_rows:
        return "its rows may be found nowhere else; name it to drop it"
    if _DATE.sub("#", _folded(holding.made_for)) in series:
        return "it seems to be an earlier date of a table that is defined; name it to drop it"
    return ""


def _select(
    tables: Collection[Target], selectors: Sequence[str]
) -> tuple[list[Target], set[Target]]:
    """Return the tables that the selectors match, and those that are named without a pattern."""
    selector = Selector(Declaration(target=t, canonical_target=t, file="") for t in tables)
    try:
        chosen = selector.select(selectors)
    except NoMatch as error:
        message = f'"{error.term}" is no table that this project built here and no longer defines.'
        fix = "Run `sqlbaton prune` to list them."
        raise UsageError("actions", message, fix, code="no-match") from None
    names = [each for each in selectors if "*" not in each and ":" not in each.rpartition(".")[2]]
    named = selector.require(names, "actions")
    return [t for t in tables if str(t) in chosen], {t for t in tables if str(t) in named}


def _folded(target: Target) -> str:
    """A dataset may be set to ignore the case of names."""
    return str(target).casefold()
