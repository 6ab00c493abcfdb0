"""Reads the schemas of a commit's samples, and runs the checks that its project requires."""

from pathlib import Path

from msgspec import Struct

from sqlbaton.analysis.sources import SourceSchema
from sqlbaton.service.sandbox import Limits, in_child
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Graph, Requirement
from sqlbaton_compiler.sql.names import Name

_CHILD = "sqlbaton.local.inspector"  # The module that the child process runs.


class Order(Struct, frozen=True):
    root: str
    graph: Graph
    required: tuple[Requirement, ...]


class Inspection(Struct, frozen=True):
    schemas: dict[str, SourceSchema]  # By table.
    failures: list[Diagnostic]  # Of the required checks.

    def source(self, table: Name) -> SourceSchema | None:
        return self.schemas.get(str(table))


def inspect(
    root: Path, graph: Graph, limits: Limits, required: tuple[Requirement, ...] = ()
) -> Inspection:
    """Use a child process with limits and no credentials, because this runs the project's SQL."""
    return in_child(_CHILD, Order(str(root), graph, required), Inspection, limits, "Checking")
