"""A column's lineage, as a tree or as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlbaton.analysis.flows import ColumnName, Edge
from sqlbaton.analysis.lineage import Trace

_VERBS = {"filter": "filters", "join": "joins", "group": "groups", "order": "orders"}


class _Branch(NamedTuple):
    label: str
    column: ColumnName | None = None  # The column whose branches come next.


def as_record(
    column: ColumnName, above: Trace, below: Trace, deciders: Sequence[Edge]
) -> dict[str, object]:
    edges = [edge for trace in (above, below) for each in trace.edges.values() for edge in each]
    records = {edge[:3]: _edge_record(edge) for edge in (*edges, *deciders)}
    return {
        "column": str(column),
        "upstream": sorted(str(each) for each in above.edges if each != column),
        "downstream": sorted(str(each) for each in below.edges if each != column),
        "edges": list(records.values()),
        "opaque": [
            {"column": str(at), "direction": direction, "step": step}
            for direction, trace in (("upstream", above), ("downstream", below))
            for at, steps in trace.opaque.items()
            for step in steps
        ],
    }


def as_tree(column: ColumnName, above: Trace, below: Trace, deciders: Sequence[Edge]) -> list[str]:
    sources = list(_tree(column, above, is_upstream=True))
    uses = list(_tree(column, below, is_upstream=False))
    lines = [str(column), "", "Its values come from", *(sources or ["  no other column"])]
    origins = {each.key for each in above.edges}
    only_deciding = _merge_edges(e for e in deciders if e.source.key not in origins)
    if only_deciding:
        lines += ["", "Its rows are also decided by"]
        lines += [f"  {edge.source} ({verbs})" for edge, verbs in only_deciding]
    return [*lines, "", "It goes to", *(uses or ["  no other column"])]


def _edge_record(edge: Edge) -> dict[str, object]:
    target = str(edge.target) if edge.kind == "value" else edge.target.table
    record = {"from": str(edge.source), "to": target, "kind": edge.kind, "action": edge.action}
    return {**record, "through": edge.through or None}


def _tree(root: ColumnName, trace: Trace, is_upstream: bool) -> Iterator[str]:
    """Draw each column's branches once. A long chain of tables would overflow a recursion."""
    by_key = {column.key: column for column in trace.edges}
    shown = {root.key}
    stack = [("", _branches(root, trace, is_upstream))]
    while stack:
        indent, branches = stack[-1]
        if not branches:
            stack.pop()
            continue
        label, column = branches.pop(0)
        further = _branches(by_key[column.key], trace, is_upstream) if column else []
        if column and further and column.key in shown:
            label, further = f"{label} (see above)", []
        yield f"{indent}{'├── ' if branches else '└── '}{label}"
        if column and further:
            shown.add(column.key)
            stack.append((indent + ("│   " if branches else "    "), further))


def _branches(column: ColumnName, trace: Trace, is_upstream: bool) -> list[_Branch]:
    edges, branches = trace.edges[column], []
    for edge in (each for each in edges if each.kind == "value"):
        other = edge.source if is_upstream else edge.target
        branches.append(
            _Branch(f"{other}{f' (perhaps, through {edge.through})' * bool(edge.through)}", other)
        )
    reached = {edge.target.table for edge in edges if edge.kind == "value"}
    for edge, verbs in _merge_edges(e for e in edges if e.target.table not in reached):
        use = "an assertion" if edge.kind == "assert" else f"only {verbs} its rows"
        branches.append(_Branch(f"{edge.target.table} ({use})"))
    return branches + [_Branch(f"? {step} hides the rest") for step in trace.opaque[column]]


def _merge_edges(edges: Iterator[Edge]) -> list[tuple[Edge, str]]:
    """Merge the edges between one column and one table, and name their kinds."""
    groups: dict[object, list[Edge]] = defaultdict(list)
    for edge in edges:
        groups[edge.source.key, edge.target.table].append(edge)
    return [
        (group[0], ", ".join(dict.fromkeys(_VERBS.get(edge.kind, edge.kind) for edge in group)))
        for group in groups.values()
    ]
