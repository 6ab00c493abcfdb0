"""Chooses how to build a table or a view, given what already exists under its name."""

from msgspec import structs

from sqlbaton.engine.planning.columns import find, type_sql
from sqlbaton.engine.planning.definitions import labels_of, options_of
from sqlbaton.engine.planning.first_builds import require_workable_config
from sqlbaton.engine.planning.increments import plan_increment
from sqlbaton.engine.planning.inspector import Inspector, sources_of
from sqlbaton.engine.planning.probes import columns_of
from sqlbaton.engine.planning.rebuilds import keep_view, rebuild_table, rebuild_view
from sqlbaton.engine.planning.scripts import script, verbatim
from sqlbaton.engine.planning.snapshots import Versioning
from sqlbaton.engine.planning.strategies import strategy_of
from sqlbaton.engine.planning.versions import source_of
from sqlbaton.engine.ports import TableInfo
from sqlbaton.engine.state.owners import marked_owner
from sqlbaton.engine.state.records import Planned
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import HISTORY_COLUMNS, Action, Relation, Snapshot
from sqlbaton_compiler.model.labels import DEFINITION, INCREMENTAL, OPERATION, SNAPSHOT
from sqlbaton_compiler.sql.partitions import Partitioning

_REPLACEABLE = ("table", "view", "materialized view")


def plan_relation(relation: Relation, inspector: Inspector, full_refresh: bool) -> Planned:
    existing, increment = inspector.table(relation.target), relation.increment
    if existing and existing.type not in _REPLACEABLE:
        message = f"{relation.target} exists as a {existing.type}, which SQLBaton does not replace."
        raise UserError(
            Diagnostic(message, "Drop it, or give the action another name.", code="cannot-replace")
        )
    if relation.snapshot:
        return _plan_snapshot(relation, relation.snapshot, existing, inspector, full_refresh)
    if existing and existing.type == "table":
        refuse_to_discard_history(relation, existing)
        _refuse_to_discard_unmarked_history(relation, existing, inspector)
        if increment and takes_increment(relation, existing, full_refresh):
            _require_same_partitions(relation, existing)
            return plan_increment(strategy_of(increment)(relation, existing, inspector, increment))
        if not (increment or full_refresh) and INCREMENTAL in existing.labels:
            raise _would_lose_rows(relation, f"is incremental, and would become a {relation.type}")
        _require_same_format(relation, existing)
    if relation.type == "table":
        if increment:
            require_workable_config(relation, increment, inspector)
        return rebuild_table(relation, existing, inspector, full_refresh)
    if existing and not full_refresh and _is_current(relation, existing, inspector):
        return keep_view(relation, existing)
    return rebuild_view(relation, existing, inspector)


def takes_increment(relation: Relation, existing: TableInfo | None, full_refresh: bool) -> bool:
    """Whether a run adds to the existing table, rather than rebuilding it."""
    if existing is None or existing.type != "table":
        return False
    if relation.snapshot:
        return _holds_history(existing)
    return relation.keeps_rows(full_refresh)


def refuse_to_discard_history(action: Action, existing: TableInfo | None) -> None:
    """Keep an action of another type from writing over a snapshot."""
    if existing and SNAPSHOT in existing.labels:
        message = f"{action.target} is a snapshot, and a change of type would discard its history."
        fix = "Give the action another name, or rename or drop the table yourself."
        raise UserError(Diagnostic(message, fix, code="would-lose-history"))


def _refuse_to_discard_unmarked_history(
    relation: Relation, existing: TableInfo, inspector: Inspector
) -> None:
    """Protect a snapshot that has lost its labels, as in a restore. Its two columns identify it."""
    is_known = marked_owner(relation.target, existing.labels) and OPERATION not in existing.labels
    if is_known or not _holds_history(existing):
        return
    build = relation.build
    operations = script(*build.pre_operations, *build.post_operations)
    if all(name in operations.casefold() for name in HISTORY_COLUMNS):
        return  # The operations may add those columns.
    columns = columns_of(relation.target, build, verbatim(build.query), inspector)
    if columns and not all(find(columns, [name]) for name in HISTORY_COLUMNS):
        message = (
            f"{relation.target} has {' and '.join(HISTORY_COLUMNS)}, as a snapshot does, and its"
            " query does not give both. A run could discard its history."
        )
        fix = 'Set its type to "snapshot", or rename or drop the table yourself.'
        raise UserError(Diagnostic(message, fix, code="would-lose-history"))


def _plan_snapshot(
    table: Relation,
    snapshot: Snapshot,
    existing: TableInfo | None,
    inspector: Inspector,
    full_refresh: bool,
) -> Planned:
    if existing and existing.type == "table":
        if _holds_history(existing):
            _require_same_partitions(table, existing)
            return plan_increment(Versioning(table, existing, inspector, snapshot))
        lacks = f"has no {' and '.join(table.added_columns)} of type TIMESTAMP"
        if SNAPSHOT in existing.labels:
            message = f"The snapshot {table.target} {lacks}."
            fix = "Restore them, or rename or drop the table yourself."
            raise UserError(Diagnostic(message, fix, code="would-lose-history"))
        starts_afresh = full_refresh and not snapshot.protected
        if not (starts_afresh or _is_rebuilt_by_each_run(table, existing)):
            message = f"{table.target} {lacks}, so a snapshot would replace its stored rows."
            fix = "Run it with --full-refresh to start afresh, or give the table those columns."
            if snapshot.protected:
                fix = "It is protected. Give the table those columns, or the snapshot another name."
            raise UserError(Diagnostic(message, fix, code="would-lose-rows"))
        _require_same_format(table, existing)
    query = source_of(table, snapshot, inspector).first_versions()
    first = structs.replace(table, build=structs.replace(table.build, query=script(query)))
    return rebuild_table(first, existing, inspector, full_refresh)._replace(
        effect="created snapshot"
    )


def _is_rebuilt_by_each_run(table: Relation, existing: TableInfo) -> bool:
    is_marked = marked_owner(table.target, existing.labels) is not None
    return is_marked and existing.labels.keys().isdisjoint({INCREMENTAL, OPERATION})


def _holds_history(existing: TableInfo) -> bool:
    found = {name: find(existing.columns, [name]) for name in HISTORY_COLUMNS}
    return all(each and type_sql(each) == HISTORY_COLUMNS[name] for name, each in found.items())


def _require_same_partitions(table: Relation, existing: TableInfo) -> None:
    # If the config sets no partitioning, keep the table's. Someone may have set it by hand.
    asked = Partitioning.parse(options_of(table).partition_by)
    if asked and asked != Partitioning.parse(existing.partition_by):
        raise _would_lose_rows(table, "must be rebuilt to change its partitioning")


def _require_same_format(relation: Relation, existing: TableInfo) -> None:
    if relation.type == "table" and existing.is_iceberg != bool(options_of(relation).iceberg):
        kinds = ["a standard table", "an Iceberg table"]
        old, new = reversed(kinds) if existing.is_iceberg else kinds
        message = f"{relation.target} is {old}, and BigQuery cannot replace it with {new}."
        raise UserError(
            Diagnostic(
                message, "Drop it yourself, or give the action another name.", code="cannot-replace"
            )
        )


def _is_current(view: Relation, existing: TableInfo, inspector: Inspector) -> bool:
    """Whether a materialized view is unchanged, and was created after every table that it reads."""
    definition = labels_of(view).get(DEFINITION)
    if definition is None or existing.labels.get(DEFINITION) != definition:
        return False
    sources = sources_of(view.build.query, inspector.project, view.default_dataset, inspector)
    return sources.is_complete and all(
        table and table.created_at < existing.created_at for table in sources.tables.values()
    )


def _would_lose_rows(relation: Relation, why: str) -> UserError:
    fix = "Run it with --full-refresh if its query can bring them back."
    if relation.snapshot:
        fix = "Change the config back, or copy the rows into a table with that layout yourself."
    elif relation.keeps_rows(full_refresh=True):
        fix = "If its query can bring them back, remove `protected`, and run with --full-refresh."
    return UserError(
        Diagnostic(
            f"{relation.target} {why}, which would lose its stored rows.",
            fix,
            code="would-lose-rows",
        )
    )
