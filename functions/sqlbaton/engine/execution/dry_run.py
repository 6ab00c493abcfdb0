"""A dry run of one action: plans its SQL, and has the warehouse check what it can."""

from sqlbaton.engine.execution.blame import blame_action
from sqlbaton.engine.execution.jobs import job_ref, job_request, settings_of
from sqlbaton.engine.execution.preparation import Prepared, prepare
from sqlbaton.engine.messages import Status
from sqlbaton.engine.planning.probes import hides_definitions
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.ports import Clock, Rejected, Store, Warehouse
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Plan, Record, Result
from sqlbaton_compiler.model.errors import Diagnostic, SqlFailed, UserError
from sqlbaton_compiler.model.graph import Action, Assertion, Build, PythonTask, Relation, Target
from sqlbaton_compiler.sql.references import references, references_by_statement
from sqlbaton_compiler.sql.statements import Statement, statements

_IN_PART = "some of the columns that it reads are not known"


class _Unchecked(Exception):
    """Says why a dry run cannot check an action."""


class Checked(Record, frozen=True, kw_only=True):
    """What `check` found in an action. The command that starts a dry run may store this record."""

    error: Diagnostic | None = None  # The first error only.
    extent: str = "none"  # Or "partial", or "full".

    @staticmethod
    def key(run: str, action: str) -> Key["Checked"]:
        return Key(f"runs/{run}/checked/{action}", Checked)


def dry_run(warehouse: Warehouse, store: Store, plan: Plan, action: Action, clock: Clock) -> Result:
    """A dry run takes no lock, as it changes nothing."""
    now = clock.now()
    sql: tuple[str, ...] = ()
    error = code = at = unchecked = estimate = None
    checked = Ledger(store).get(Checked.key(plan.run, action.name)) or Checked()
    is_covered = checked.extent == "full"
    try:
        if checked.error:
            raise UserError(checked.error)
        if isinstance(action, PythonTask):
            raise _Unchecked("a Python task's SQL is known only when it runs")
        prepared = prepare(warehouse, plan, action, clock)
        action, sql = prepared.action, tuple(step.sql for step in prepared.planned.steps)
        # `check` does not compare the query with a stored table that the run would add to.
        is_covered = is_covered and not prepared.incrementally
        estimate = _estimate(warehouse, plan, prepared)
    except _Unchecked as reason:
        why = _IN_PART if checked.extent == "partial" else str(reason)
        unchecked = None if is_covered else why
    except UserError as fault:
        error, code = fault.as_prose(), fault.code
        sent = [fault.sql] if isinstance(fault, SqlFailed) else []
        at = checked.error.at if checked.error else blame_action(store, plan, action, error, sent)
    return Result(
        status=Status.FAILED if error else Status.SUCCEEDED,
        started_at=now,
        ended_at=now,
        recorded_at=now,
        sql=sql,
        error=error,
        code=code,
        at=at,
        reservation=action.reservation,
        bytes_estimated=estimate,
        unchecked=unchecked,
    )


def _estimate(warehouse: Warehouse, plan: Plan, prepared: Prepared) -> int:
    action, total = prepared.action, 0
    for sql in _checkable(warehouse, prepared):
        request = job_request(plan, action.name, settings_of(action), job_ref(plan, ""), sql)
        try:
            estimate = warehouse.estimate(request)
        except Rejected as rejection:
            if rejection.code == "not-found" and (parent := _absent_parent(warehouse, action)):
                raise _Unchecked(f"it reads {parent}, which does not exist yet") from None
            raise SqlFailed(sql, *rejection.diagnostics) from None
        if estimate is None:
            raise _Unchecked("this warehouse has no dry run")
        if _stops_early(sql):
            raise _Unchecked("it has both variables and temporary functions")
        total += estimate.bytes_scanned
    return 0 if isinstance(action, Relation) and action.type == "view" else total


def _absent_parent(warehouse: Warehouse, action: Action) -> Target | None:
    parents = (Target.named(name) for name in action.dependencies if "." in name)
    return next((parent for parent in parents if not warehouse.describe(parent)), None)


def _checkable(warehouse: Warehouse, prepared: Prepared) -> list[str]:
    """Return the statement that writes, since BigQuery's dry run of a script stops at any DDL."""
    action = prepared.action
    if isinstance(action, Assertion):
        return [action.query]
    if not isinstance(action, Relation):
        scripts = [step.sql for step in prepared.planned.steps]
        if sum(len(list(statements(sql))) for sql in scripts) > 1:
            raise _Unchecked("its statements may depend on each other's effects")
        return scripts
    build = action.increment.build if action.increment and prepared.incrementally else action.build
    write = prepared.planned.check or build.query
    if not (prepared.existing or warehouse.has_dataset(action.target)):
        if action.type != "table":  # A view may be legal where its query alone is not.
            raise _Unchecked("its dataset does not exist yet")
        write = build.query
    return [script(*_definitions(build, write), write)]


def _definitions(build: Build, write: str) -> list[str]:
    """Pick the pre-operations that define what the write uses. Raise if they are not enough."""
    before = references_by_statement(script(*build.pre_operations))
    needed = [each.statement for each in before if _only_defines(each.statement)]
    named = references(script(*(each.sql for each in needed if not each.depth), write))
    used = {each.name.table.casefold() for each in named if each.verb == "READ"}
    for each in before:
        is_made = each.statement.verb in ("CREATE", "ALTER") and not _only_defines(each.statement)
        if is_made and each.subject and each.subject.name.table.casefold() in used:
            raise _Unchecked(f"its pre-operations make {each.subject.name.table}, which it reads")
    if hides_definitions(build) or any(each.depth and each.verb != "SET" for each in needed):
        raise _Unchecked("what its pre-operations define is known only when they run")
    return [each.sql for each in needed if not each.depth]


def _only_defines(statement: Statement) -> bool:
    is_table = "TABLE" in statement.words[:5] and "FUNCTION" not in statement.words[:6]
    return statement.verb == "SET" or (statement.is_temporary and not is_table)


def _stops_early(sql: str) -> bool:
    """Whether BigQuery's dry run would stop at a temporary function, before the write.

    Temporary functions and a query are one statement. A variable makes them a script.
    """
    verbs = [each.verb for each in statements(sql)][:-1]
    return "CREATE" in verbs and len(set(verbs)) > 1
