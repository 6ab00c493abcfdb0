"""The child process that checks a commit and runs its unit tests before it is released."""

from pathlib import Path

from msgspec import structs

from sqlbaton.analysis.check import Checker
from sqlbaton.engine.unit_tests.runs import Verdict
from sqlbaton.figures import counted
from sqlbaton.local.schemas import SampleSchemas
from sqlbaton.local.unit_tests import run_tests
from sqlbaton.service.inspection import Inspection, Order
from sqlbaton.service.sandbox import answer_parent
from sqlbaton_compiler.model.errors import Diagnostic, Location

_MOST_FAILURES = 100  # Failures are stored in the release pointer, which every run reads.


def inspect_commit(order: Order) -> Inspection:
    root, failures = Path(order.root), list[Diagnostic]()
    analysis = Checker(SampleSchemas(root)).check(order.graph)
    if "check" in order.required:
        failures += analysis.errors
    if "test" in order.required and order.graph.tests and not failures:  # Tests would fail too.
        graph = structs.replace(order.graph, warehouse="duckdb")
        verdicts = run_tests(root, graph, lambda: analysis)
        failures += (_failure(verdict) for verdict in verdicts if verdict.status == "failed")
    analysis.read_samples()
    schemas = {str(name): found for name, found in analysis.catalog.schemas.items() if found}
    return Inspection(schemas, failures[:_MOST_FAILURES])


def _failure(verdict: Verdict) -> Diagnostic:
    missing, unexpected = counted(len(verdict.missing), "row"), len(verdict.unexpected)
    reason = verdict.error or f"It lacks {missing}, and gives {unexpected:,} that it should not."
    return Diagnostic(
        f'The unit test "{verdict.name}" fails. {reason}',
        "To see more, run `sqlbaton test --warehouse duckdb`.",
        verdict.at or Location(verdict.file),
        code="test-failed",
    )


if __name__ == "__main__":
    answer_parent(Order, inspect_commit)
