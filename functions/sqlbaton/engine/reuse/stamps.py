"""Short digests of an action's definition and inputs, which change when those change."""

from functools import lru_cache
from hashlib import sha256

from msgspec import json, structs

from sqlbaton.engine.ports import RoutineInfo, TableInfo
from sqlbaton.engine.reuse.inputs import VIEWS, Inputs
from sqlbaton.engine.reuse.scripts import Reusable
from sqlbaton.engine.state.records import Basis, Plan, Stamp
from sqlbaton_compiler.sql.tokens import tokens

# Raise this number when the planner starts to build different rows from the same action.
_PLANNER = 1


def basis_of(action: Reusable, plan: Plan, inputs: Inputs) -> Basis:
    tables = (
        Stamp("view" if each.type in VIEWS else "table", target, of_input(each))
        for target, each in inputs.tables.items()
    )
    routines = (Stamp("routine", target, of_input(e)) for target, e in inputs.routines.items())
    return Basis(definition=_of_definition(action, plan), inputs=(*tables, *routines))


def of_input(found: TableInfo | RoutineInfo) -> str:
    """Stamp a view or a routine by its SQL, since every run replaces it with the same SQL."""
    if isinstance(found, RoutineInfo):
        return _digest(found.kind, found.parameters, found.types, found.sql)
    if found.type in VIEWS:
        return _digest(found.type, tokens_of(found.query), found.columns)
    return of_table(found)


def of_table(table: TableInfo) -> str:
    return _digest(table.type, table.created_at, table.modified_at, table.row_count, table.columns)


@lru_cache(maxsize=256)  # A view is stamped for each action that reads it, at any distance.
def tokens_of(sql: str) -> tuple[str, ...]:
    return tuple(token[0] for token in tokens(sql))


def _of_definition(action: Reusable, plan: Plan) -> str:
    """Every field counts unless it is cleared here, so a new field is safe by default."""
    built = structs.replace(
        action,
        file="",
        reservation=None,
        inherits_reservation=False,
        reservation_rule="",
        max_bytes_billed=None,
    )
    # A new owner must mark the table. New vars count only where they change the SQL.
    owner = (plan.owner.place, plan.owner.deployment) if plan.owner else None
    return _digest(_PLANNER, built, owner, plan.project, plan.location)


def _digest(*parts: object) -> str:
    return sha256(json.encode(parts, order="deterministic")).hexdigest()[:32]
