"""Plans a run that writes new rows into an existing incremental table or snapshot."""

from msgspec import structs

from sqlbaton.engine.planning.audits import audit, split_pre_operations
from sqlbaton.engine.planning.definitions import clustering_of, same_names
from sqlbaton.engine.planning.guards import lacks_guards, notes_of, require_tagged_columns
from sqlbaton.engine.planning.operations import redirect, with_operations
from sqlbaton.engine.planning.publishing import clone, drop, refuse_row_policies
from sqlbaton.engine.planning.queries import is_recursive
from sqlbaton.engine.planning.schema_changes import Fit
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.planning.strategies import STAGED, Append, Strategy
from sqlbaton.engine.ports import Notes, TableInfo
from sqlbaton.engine.state.records import Planned, Step
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Relation
from sqlbaton_compiler.sql.replay import divide
from sqlbaton_compiler.sql.statements import leaves_transaction_open

_UNSTAGE = f"DROP TABLE {STAGED}"  # Otherwise BigQuery bills its storage for a day.


def plan_increment(strategy: Strategy) -> Planned:
    table, existing, fit = strategy.table, strategy.existing, strategy.fit
    if fit.is_certain:
        require_tagged_columns(table, (*fit.columns, *fit.others))
    # A dry run sees the table without the columns that the run would first add.
    is_checkable = fit.is_checkable and not (fit.added or fit.extended or is_recursive(fit.rows))
    check = script(strategy.direct(fit.rows) if is_checkable else fit.rows)
    notes = notes_of(table, existing)
    in_transaction = leaves_transaction_open(script(*strategy.build.pre_operations))
    if first := _preparation(table, existing, fit, notes, in_transaction):
        fit = fit._replace(added=())
    new_notes = None if first or _has_notes(notes, existing) else notes
    if table.audits:
        step = _audited(strategy, fit, new_notes)
    else:
        ours = _unaudited(strategy, fit, in_transaction)
        step = with_operations(strategy.build, ours, new_notes, repeatable=not fit.dropped)
    return Planned(strategy.effect, (*first, step), check)


def _preparation(
    table: Relation, existing: TableInfo, fit: Fit, notes: Notes, in_transaction: bool
) -> tuple[Step, ...]:
    """Plan a first job, if the table needs changes that the writing script cannot make."""
    # If the config sets no clustering, keep the table's. Someone may have set it by hand.
    clustering = clustering_of(table)
    is_reclustered = bool(clustering) and not same_names(clustering, existing.cluster_by)
    is_needed = fit.extended or is_reclustered or lacks_guards(notes, existing)
    if not (is_needed or (fit.added and in_transaction)):
        return ()
    notes = structs.replace(
        notes, structs=fit.extended, cluster_by=clustering if is_reclustered else None
    )
    return (Step(sql=fit.add_columns(table.target) or "SELECT 1", retry_safe=True, notes=notes),)


def _unaudited(strategy: Strategy, fit: Fit, in_transaction: bool) -> list[str]:
    target = strategy.table.target
    if fit.dropped and in_transaction:
        message = f"{target} would lose columns within the transaction of its pre-operations."
        raise UserError(
            Diagnostic(
                message,
                "BigQuery forbids that. Drop the columns by hand.",
                code="schema-change-in-transaction",
            )
        )
    is_merged = not isinstance(strategy, Append)
    if not (strategy.reads_rows_twice or (is_merged and is_recursive(fit.rows))):
        return _with_column_changes(strategy, fit, [strategy.direct(fit.rows)])
    write = strategy.from_staged()
    if not (strategy.is_one_statement or in_transaction):
        write = _transaction(write)
    return [
        _stage(fit.rows),
        *strategy.preconditions(),
        *_with_column_changes(strategy, fit, write),
        _UNSTAGE,
    ]


def _audited(strategy: Strategy, fit: Fit, notes: Notes | None) -> Step:
    """Apply every change to a clone and audit the clone, since a new row may clash with an old one.

    Then apply the same changes to the table itself, so that only the changes are billed.
    """
    table, build, inspector = strategy.table, strategy.build, strategy.inspector
    candidate = table.target.beside("next")
    project = inspector.project
    replay = split_pre_operations(table, build, inspector, divide)

    def on_clone(sql: str) -> str:
        return redirect(sql, table, candidate, project)

    write = [*replay.row_changes, *strategy.from_staged()]
    if replay.row_changes or not strategy.is_one_statement:
        write = _transaction(write)
    ours = [
        *clone(table.target, candidate),
        on_clone(replay.held_back),
        _stage(on_clone(fit.rows) if replay.held_back else fit.rows),
        *map(on_clone, strategy.preconditions()),
        *map(on_clone, _with_column_changes(strategy, fit, strategy.from_staged())),
        *audit(table, candidate, project),
        drop(candidate),
        *replay.definitions,
        *_with_column_changes(strategy, fit, write),
        _UNSTAGE,
    ]
    around = structs.replace(build, pre_operations=(replay.before,))
    return with_operations(around, ours, notes, repeatable=not (fit.dropped or replay.held_back))


def _with_column_changes(strategy: Strategy, fit: Fit, write: list[str]) -> list[str]:
    """Add columns before the write and drop columns after it, so that a failed write loses none."""
    table = strategy.table
    outcome = "BigQuery cannot drop a column from it. Keep the column in the query."
    guard = refuse_row_policies(table, strategy.existing, outcome) if fit.dropped else ""
    return [guard, fit.add_columns(table.target), *write, fit.drop_columns(table.target)]


def _stage(query: str) -> str:
    return f"CREATE TEMP TABLE {STAGED} AS\n{query}"


def _transaction(statements: list[str]) -> list[str]:
    return ["BEGIN TRANSACTION", *statements, "COMMIT TRANSACTION"]


def _has_notes(notes: Notes, table: TableInfo) -> bool:
    """Whether the table already has these notes."""
    return (
        notes.description in ("", table.description)
        and notes.labels.items() <= table.labels.items()
        and all(doc in table.docs for doc in notes.columns)
    )
