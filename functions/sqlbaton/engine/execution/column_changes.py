"""Adds to an action's result which columns its table gained and lost."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from sqlbaton.engine.ports import Column, Rejected, Warehouse
from sqlbaton.engine.state.records import Intent, Result


def field_paths(columns: Iterable[Column], above: str = "") -> Iterator[str]:
    for column in columns:
        yield above + column.name
        yield from field_paths(column.fields, f"{above}{column.name}.")


def with_column_changes(warehouse: Warehouse, intent: Intent, result: Result) -> Result:
    """Describe the table again, since operations and failed jobs can change columns too."""
    try:
        table = warehouse.describe(intent.table) if intent.table else None
    except Rejected:
        return result
    if table is None:
        return result
    before, after = intent.columns, list(field_paths(table.columns))
    listed = {"added": _only_in(after, before), "dropped": _only_in(before, after)}
    changes = "; ".join(f"{verb} {', '.join(paths)}" for verb, paths in listed.items() if paths)
    if not changes:
        return result
    if result.error:
        return structs.replace(result, error=f"{result.error}\nIts columns changed: {changes}.")
    return structs.replace(result, effect=f"{result.effect}; {changes}")


def _only_in(paths: Sequence[str], others: Sequence[str]) -> list[str]:
    """List the paths that `others` lacks. A listed struct stands for all of its fields."""
    known = {"", *map(str.casefold, others)}
    return [
        path
        for path in paths
        if path.casefold() not in known and path.rpartition(".")[0].casefold() in known
    ]
