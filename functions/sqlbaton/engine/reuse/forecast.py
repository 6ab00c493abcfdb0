"""Reuse in a dry run. No table changes, so each action records what a real run would change."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from sqlbaton.engine.ports import Rejected, Warehouse, routine_sql
from sqlbaton.engine.reuse.doubt import Doubt
from sqlbaton.engine.reuse.stamps import tokens_of
from sqlbaton.engine.state import keys, locks
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Marker, Plan
from sqlbaton_compiler.model.action_sql import scripts_of
from sqlbaton_compiler.model.graph import Action, Relation, Target
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references_by_statement


def record_would_change(ledger: Ledger, warehouse: Warehouse, plan: Plan, action: Action) -> None:
    """Record the tables and routines that running this action would change."""
    names = {Name.parse(each) for each in locks.tables_to_lock(action, plan.project)}
    written = {_key(plan, each) for each in names}
    with suppress(Rejected):  # The dry run of the action will say why.
        written.update(_key(plan, each) for each in _routines_changed(warehouse, plan, action))
        if isinstance(action, Relation) and action.type != "table":
            view = warehouse.describe(action.target)
            if view and tokens_of(view.query) == tokens_of(action.build.query):
                written.discard(_key(plan, action.target.path))
    for key in written:
        ledger.create(key, Marker())


def require_no_change_ahead(ledger: Ledger, plan: Plan, targets: Iterable[Target]) -> None:
    listed = list(targets)
    found = ledger.get_many([_key(plan, each.path) for each in listed])
    if changed := [target for target, mark in zip(listed, found, strict=True) if mark]:
        raise Doubt(f"this run would change {changed[0]}")


def _routines_changed(warehouse: Warehouse, plan: Plan, action: Action) -> Iterator[Name]:
    """Leave out a function that the action creates again with the same body."""
    for each in chain.from_iterable(map(references_by_statement, scripts_of(action))):
        if (subject := each.subject) and subject.kind == "routine" and not subject.is_temporary:
            name = subject.name.within(plan.project, action.default_dataset)
            body = routine_sql(warehouse, Target(*name)) if name.dataset else None
            if not (body and _bare(each.statement.sql).endswith(_bare(f"AS {body}"))):
                yield name


def _bare(sql: str) -> str:
    """Drop brackets, since a warehouse may store a function's body with or without them."""
    return " ".join(word for word in tokens_of(sql) if word not in ("(", ")"))


def _key(plan: Plan, name: Name) -> Key[Marker]:
    # With no default project, any project that a name spells out may be the warehouse's own.
    whole = name.within(plan.project) if plan.project else name._replace(project="")
    return keys.would_change(plan.run, str(whole))
