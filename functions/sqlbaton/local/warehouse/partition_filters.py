"""Enforces `require_partition_filter`.

A table may be read if any condition of the statement, or of a view that it reads, uses values of
the partition column. BigQuery also asks that the condition can prune partitions.
"""

from collections.abc import Iterator

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.origins import origins
from sqlbaton.local.warehouse.writer.outputs import Demand, Source


def check_partition_filters(statement: tree.Node) -> None:
    for scan, demand in _unmet(statement):
        message = (
            f"Cannot query over table '{demand.table}' without a filter over column(s) "
            f"'{demand.column}' that can be used for partition elimination"
        )
        raise QueryError(message, Code.INVALID_QUERY, scan.span)


def filters_left_to_reader(view: tree.Query) -> tuple[Demand, ...]:
    """List the required filters that a view lacks, which the query that reads it must supply."""
    return tuple(
        demand._replace(
            known_as=frozenset(c.name.lower() for c in view.columns if _carries(c, scan, demand))
        )
        for scan, demand in _unmet(view)
    )


def _unmet(statement: tree.Node) -> list[tuple[tree.Scan, Demand]]:
    nodes = list(tree.walk(statement))
    scans = (each for each in nodes if isinstance(each, tree.Scan))
    demands = [
        (scan, each)
        for scan in scans
        if isinstance(scan.table, Source)
        for each in scan.table.demands
    ]
    if not demands or any(map(_keeps_no_rows, nodes)):
        return []
    conditions = [condition for node in nodes for condition in _conditions(node)]
    return [each for each in demands if not any(_carries(c, *each) for c in conditions)]


def _conditions(node: tree.Node) -> Iterator[tree.Expression]:
    if isinstance(node, tree.Filter | tree.Join | tree.Change | tree.When) and node.condition:
        yield node.condition


def _carries(value: tree.Column | tree.Expression, scan: tree.Scan, demand: Demand) -> bool:
    return any(
        e.table.name == scan.table.name and e.path[0].lower() in demand.known_as
        for e in origins(value)
    )


def _keeps_no_rows(node: tree.Node) -> bool:
    tests = [node.count] if isinstance(node, tree.Limit) else _conditions(node)
    return any(isinstance(each, tree.Literal) and not each.value for each in tests)
