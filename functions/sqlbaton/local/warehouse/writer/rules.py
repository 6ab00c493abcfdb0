"""The writer's entry point: a rule for each kind of node in the resolved tree."""

from collections.abc import Mapping

from sqlbaton.local.warehouse.writer import calls, expressions, relations, subqueries
from sqlbaton.local.warehouse.writer.state import Writer
from sqlbaton.local.warehouse.writer.values import Value

_RULES = {**expressions.RULES, **calls.RULES, **subqueries.RULES, **relations.RULES}


def new_writer(variables: Mapping[str, Value] | None = None) -> Writer:
    return Writer(_RULES, relations.query, variables or {})
