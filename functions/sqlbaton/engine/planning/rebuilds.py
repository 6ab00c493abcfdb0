"""Plans a full build of a table or a view, which replaces whatever has its name."""

from msgspec import structs

from sqlbaton.engine.planning.audits import audit, split_pre_operations
from sqlbaton.engine.planning.columns import find
from sqlbaton.engine.planning.definitions import (
    clustering_of,
    create,
    options_of,
    required_filter,
    same_names,
)
from sqlbaton.engine.planning.guards import assert_tagged_columns, notes_of
from sqlbaton.engine.planning.inspector import Inspector, sources_of
from sqlbaton.engine.planning.operations import redirect, with_operations
from sqlbaton.engine.planning.probes import probe
from sqlbaton.engine.planning.publishing import (
    clone,
    drop,
    drop_if_exists,
    may_set_row_policies,
    refuse_row_policies,
    regrant,
    replace_table,
    restores_row_policies,
)
from sqlbaton.engine.planning.scripts import attempt, script, verbatim
from sqlbaton.engine.ports import Notes, TableInfo
from sqlbaton.engine.state.records import Planned, Step
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Relation, Target
from sqlbaton_compiler.sql.partitions import Partitioning
from sqlbaton_compiler.sql.quoting import quote_name
from sqlbaton_compiler.sql.references import references, tables_read
from sqlbaton_compiler.sql.replay import hold_back


def keep_view(view: Relation, existing: TableInfo) -> Planned:
    return Planned("kept materialized view", (_step(view, [], existing),), _check(view, existing))


def rebuild_view(view: Relation, existing: TableInfo | None, inspector: Inspector) -> Planned:
    build = [create(view, view.target)]
    in_the_way = _in_the_way(view, existing)
    if in_the_way:
        trial, grants = view.target.beside("trial"), inspector.grants(view.target)
        build = [
            drop_if_exists(trial, view.type),
            create(view, trial),
            *regrant(view, trial, grants),
            drop(trial, view.type),
            *_replace_with_view(view, in_the_way, inspector),
            *regrant(view, view.target, grants),
        ]
    step = _step(view, build, existing, repeatable=not in_the_way)
    return Planned(_effect(view, existing), (step,), _check(view, existing))


def _replace_with_view(view: Relation, existing: TableInfo, inspector: Inspector) -> list[str]:
    """Return the statements that drop the existing relation and create the view.

    The trial view succeeds even if it reads the relation that it replaces, so that is checked here.
    """
    target = view.target
    project = target.database or inspector.project
    sources = sources_of(view.build.query, project, view.default_dataset, inspector)
    # A view that names no project may be read in either of the two.
    named = [*tables_read(view.build.query), *(each.path for each in sources.tables)]
    if any(name.may_mean(target.path) for name in named):
        message = f"{target} would become a view of itself, and lose its rows."
        raise UserError(Diagnostic(message, "Give the view another name.", code="view-of-itself"))
    is_sure = sources.is_complete and not view.build.pre_operations
    if is_sure or existing.type != "table" or _drops_itself(view, inspector.project):
        return [drop_if_exists(target, existing.type), create(view, target)]
    aside = target.beside("old")  # Keep the table for now, in case the view does read it.
    restore = f"ALTER TABLE {aside.sql} RENAME TO {quote_name(target.name)}"
    return [
        f"ALTER TABLE {target.sql} RENAME TO {quote_name(aside.name)}",
        attempt(create(view, target), restore, "RAISE"),
        drop(aside),
    ]


def rebuild_table(
    table: Relation, existing: TableInfo | None, inspector: Inspector, full_refresh: bool
) -> Planned:
    # If a job stopped between the DROP and the CLONE, only its candidate still has the guards.
    notes = notes_of(table, existing or inspector.table(table.target.beside("next")))
    as_written = table
    is_guarded = any(column.is_guarded for column in notes.columns)
    in_the_way = _in_the_way(table, existing)
    first = [] if in_the_way else _reclustering(table, existing)
    is_dropped_anyway = full_refresh or _drops_itself(table, inspector.project)
    build = [] if is_dropped_anyway else _row_policy_guard(table, existing, inspector)
    if not (in_the_way or is_guarded or table.audits):
        build.append(create(table, table.target))
    else:
        candidate = _candidate(table)
        if is_guarded:
            first.append(_empty_and_guarded(table, candidate, notes))
        table, cleanup = _redirect_pre_operations(table, existing, inspector)
        build += (
            _refill(table, candidate)
            if is_guarded
            else [drop_if_exists(candidate), create(table, candidate)]
        )
        build.append(cleanup)
        keeps_rejected = not may_set_row_policies(table)
        build += audit(table, candidate, inspector.project, keeps_rejected)
        build += [*_publish(table, candidate, in_the_way, inspector), drop(candidate)]
    # A retry would reuse the guarded candidate, which a failed audit has set to expire.
    repeatable = table is as_written and not (in_the_way or (is_guarded and table.audits))
    step = _step(table, build, existing, repeatable)
    return Planned(_effect(table, existing), (*first, step), _check(as_written, existing))


def _redirect_pre_operations(
    table: Relation, existing: TableInfo | None, inspector: Inspector
) -> tuple[Relation, str]:
    """Redirect an audited table's pre-operations to a clone, and also return the clone's DROP."""
    if not (table.audits and existing and existing.type == "table"):
        return table, ""
    before, held_back, *_ = split_pre_operations(table, table.build, inspector, hold_back)
    if not held_back:
        return table, ""
    old = table.target.beside("old")
    held_back, query = (
        redirect(sql, table, old, inspector.project) for sql in (held_back, table.build.query)
    )
    pre_operations = (before, *clone(table.target, old), held_back)
    build = structs.replace(table.build, query=query, pre_operations=pre_operations)
    return structs.replace(table, build=build), drop_if_exists(old)


def _drops_itself(relation: Relation, project: str) -> bool:
    named = references(script(*relation.build.pre_operations))
    return any(each.verb == "DROP" and is_target(relation, project)(each) for each in named)


def _candidate(table: Relation) -> Target:
    if reason := options_of(table).why_not_cloned:
        message = f"{table.target} must be built under another name and cloned, and {reason}."
        raise UserError(
            Diagnostic(
                message, "Drop the old table, and go without guarded columns.", code="cannot-clone"
            )
        )
    return table.target.beside("next")


def _empty_and_guarded(table: Relation, candidate: Target, notes: Notes) -> Step:
    """Plan the job that creates the candidate with no rows, and then sets its guards."""

    def make(no_rows: str) -> str:
        checks = assert_tagged_columns(table, candidate)
        return script(drop_if_exists(candidate), create(table, candidate, no_rows), *checks)

    sql = probe(table.target, table.build, verbatim(table.build.query), make)
    return Step(sql=sql, retry_safe=True, notes=structs.replace(notes, target=candidate))


def _refill(table: Relation, candidate: Target) -> list[str]:
    # An earlier try may have left rows. Unlike TRUNCATE, DELETE can give a partition filter.
    return [
        f"DELETE FROM {candidate.sql} WHERE {required_filter(table, None) or 'TRUE'}",
        f"INSERT INTO {candidate.sql}\n{verbatim(table.build.query)}",
    ]


def _publish(
    table: Relation, candidate: Target, in_the_way: TableInfo | None, inspector: Inspector
) -> list[str]:
    if in_the_way is None:
        return [replace_table(table.target, candidate)]
    # A trial shows that the clone and the grants are allowed, before anything is dropped.
    trial, grants = table.target.beside("trial"), inspector.grants(table.target)
    return [
        *clone(candidate, trial),
        *regrant(table, trial, grants),
        drop(trial),
        drop_if_exists(table.target, in_the_way.type),
        replace_table(table.target, candidate),
        *regrant(table, table.target, grants),
    ]


def _row_policy_guard(
    table: Relation, existing: TableInfo | None, inspector: Inspector
) -> list[str]:
    """Fail a rebuild that would lose row access policies which no post-operation restores."""
    if (
        existing is None
        or existing.type != "table"
        or restores_row_policies(table, inspector.project)
    ):
        return []
    is_always_checked = table.audits or options_of(table).preserve_governance_controls
    every_row = required_filter(table, existing) or "TRUE"
    if not (is_always_checked or inspector.may_have_row_policies(table.target, every_row)):
        return []
    outcome = (
        "replacing it would open its rows to every reader. Create them in its post_operations,"
        " or run with --full-refresh to drop them."
    )
    return [refuse_row_policies(table, existing, outcome)]


def _reclustering(table: Relation, existing: TableInfo | None) -> list[Step]:
    """Plan a change of clustering through the API, since CREATE OR REPLACE cannot make one."""
    if existing is None or same_names(clustering_of(table), existing.cluster_by):
        return []
    notes = Notes(table.target, cluster_by=clustering_of(table))
    return [Step(sql="SELECT 1", retry_safe=True, notes=notes)]


def _in_the_way(relation: Relation, existing: TableInfo | None) -> TableInfo | None:
    """Return the existing relation if it must be dropped before the new one is created."""
    return existing if existing and _must_be_dropped(relation, existing) else None


def _must_be_dropped(relation: Relation, existing: TableInfo) -> bool:
    """CREATE OR REPLACE can change neither a relation's kind nor its layout."""
    partitioning = Partitioning.parse(options_of(relation).partition_by)
    if existing.type != relation.type or partitioning != Partitioning.parse(existing.partition_by):
        return True
    clustering = clustering_of(relation)
    if same_names(clustering, existing.cluster_by):
        return False
    return relation.type != "table" or not all(find(existing.columns, [c]) for c in clustering)


def _check(relation: Relation, existing: TableInfo | None) -> str:
    """Write the statement that a dry run validates, under a name that it is able to replace."""
    is_in_the_way = _in_the_way(relation, existing) or _reclustering(relation, existing)
    target = relation.target.beside("trial") if is_in_the_way else relation.target
    return script(create(relation, target))


def _step(
    relation: Relation, ours: list[str], existing: TableInfo | None, repeatable: bool = True
) -> Step:
    notes = notes_of(relation, existing)
    # DDL sets every note except those of columns, and the labels if the config has its own SQL for
    # them.
    lacks_labels = "labels" in map(str.lower, options_of(relation).additional)
    if existing and not ours:
        lacks_labels = not notes.labels.items() <= existing.labels.items()
    if len(ours) > 1:  # A later statement may fail after the table has been replaced.
        read = tables_read(relation.build.query)
        repeatable &= not any(name.may_mean(relation.target.path) for name in read)
    return with_operations(
        relation.build, ours, notes if notes.columns or lacks_labels else None, repeatable
    )


def _effect(relation: Relation, existing: TableInfo | None) -> str:
    return f"{'replaced' if existing else 'created'} {relation.type}"
