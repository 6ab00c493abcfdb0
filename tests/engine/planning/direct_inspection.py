"""Answers the planner's questions about the warehouse outside any run, waiting for each answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlbaton.engine.execution.queries import run_query
from sqlbaton.engine.ports import Column, Grant, TableInfo, Warehouse, routine_sql
from sqlbaton_compiler.model.errors import SqlFailed, UserError
from sqlbaton_compiler.model.graph import Target


@dataclass
class DirectInspector:
    warehouse: Warehouse
    project: str
    location: str

    def table(self, target: Target) -> TableInfo | None:
        return self.warehouse.describe(target)

    def routine(self, target: Target) -> str | None:
        return routine_sql(self.warehouse, target)

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        return self.warehouse.may_have_row_policies(target, every_row)

    def grants(self, target: Target) -> Sequence[Grant]:
        return self.warehouse.grants(target)

    def columns(self, probe: str) -> Sequence[Column]:
        try:
            job = run_query(self.warehouse, probe, self.project, self.location)
        except UserError as error:
            raise SqlFailed(probe, *error.diagnostics) from None
        return self.warehouse.columns(job)
