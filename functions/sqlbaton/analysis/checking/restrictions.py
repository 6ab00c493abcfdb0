"""Adjusts the resolver's errors: adds BigQuery's own restrictions, and downgrades guarded names."""

from collections.abc import Iterator

from sqlbaton.analysis.checking.faults import Fault, InSql
from sqlbaton.analysis.checking.jobs import Job
from sqlbaton.googlesql import statements, tree
from sqlbaton.googlesql.errors import Code


def restriction_faults(job: Job) -> Iterator[Fault]:
    """Report valid GoogleSQL that BigQuery refuses."""
    for statement, trees in job.resolution.statements:
        is_view = isinstance(statement, statements.Create) and "VIEW" in statement.head.kind
        for node in (node for root in trees for node in tree.walk(root, into_routines=False)):
            if isinstance(node, tree.Aggregation) and node.over:
                for key in (each for each in node.over.partition if each.type.kind == "FLOAT64"):
                    message = "A window cannot be partitioned by a FLOAT64."
                    fix = "CAST it to NUMERIC or STRING."
                    yield Fault(message, fix, InSql(job.sql, key.span), Code.INVALID_WINDOW)
            elif is_view and (name := _temporary_name(node, job)):
                message = f"A view cannot use {name}, which is temporary."
                fix = "Create it in a dataset, with an operation."
                yield Fault(message, fix, InSql(job.sql, node.span), Code.INVALID_QUERY)


def downgrade_guarded_faults(faults: list[Fault], job: Job) -> list[Fault]:
    """Make an unknown column inside an IF a warning, if the script reads INFORMATION_SCHEMA.

    A migration may test whether an old column exists before it uses the column.
    """
    if not faults or "INFORMATION_SCHEMA" not in job.sql.upper():
        return faults
    branches = [s.span for s, _ in job.resolution.statements if isinstance(s, statements.If)]

    def is_guarded(fault: Fault) -> bool:
        start = fault.place.span.start if isinstance(fault.place, InSql) else -1
        is_name = fault.code in (Code.UNKNOWN_NAME, Code.UNKNOWN_FIELD)
        return is_name and any(span.start <= start < span.end for span in branches)

    return [each._replace(severity="warning") if is_guarded(each) else each for each in faults]


def _temporary_name(node: tree.Node, job: Job) -> str:
    definitions = job.resolution.definitions
    if isinstance(node, tree.RoutineCall) and definitions.routines.get(
        (node.routine.name.lower(),)
    ):
        return node.routine.name
    if isinstance(node, tree.Scan) and definitions.tables.get((node.table.name,)):
        return node.table.name
    return ""
