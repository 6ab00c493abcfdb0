"""The planner's entry point: turns an action and the existing tables into the jobs to run."""

from msgspec import structs

from sqlbaton.engine.planning.clones import original_of, plan_on_clone
from sqlbaton.engine.planning.definitions import labels_literal, options_clause
from sqlbaton.engine.planning.inspector import Inspector
from sqlbaton.engine.planning.relations import plan_relation, refuse_to_discard_history
from sqlbaton.engine.planning.scripts import is_retry_safe, script
from sqlbaton.engine.ports import Notes
from sqlbaton.engine.state.records import Planned, Step
from sqlbaton_compiler.actions.checks import MAX_QUERY_CHARACTERS
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action, Assertion, Operation, Relation
from sqlbaton_compiler.sql.references import references
from sqlbaton_compiler.sql.tokens import has_code


def plan_action(action: Action, inspector: Inspector, full_refresh: bool) -> Planned:
    match action:
        case Relation() if original := original_of(action, inspector, full_refresh):
            planned = plan_on_clone(action, original, inspector, full_refresh)
        case Relation():
            planned = plan_relation(action, inspector, full_refresh)
        case Assertion():
            planned = Planned("assertion passed", _assertion_steps(action))
        case Operation():
            if _writes_its_target(action, inspector.project):
                refuse_to_discard_history(action, inspector.table(action.target))
            planned = Planned("ran operation", _operation_steps(action))
        case _:
            raise TypeError(f"{action.name} is not an action that runs")
    length = max((len(step.sql) for step in planned.steps), default=0)
    if length > MAX_QUERY_CHARACTERS:
        message = f"{action.name} needs a job of {length:,} characters, and BigQuery takes 1 MB."
        raise UserError(Diagnostic(message, "Split it into several actions.", code="sql-too-long"))
    if action.idempotent:
        steps = tuple(structs.replace(step, retry_safe=True) for step in planned.steps)
        return planned._replace(steps=steps)
    return planned


def _assertion_steps(assertion: Assertion) -> tuple[Step, ...]:
    # The view is kept, so that users can query the failing rows.
    view = assertion.target.sql
    marks = assertion.marks
    options = f"\n{options_clause({'labels': labels_literal(marks)})}" if marks else ""
    create = f"CREATE OR REPLACE VIEW {view}{options}\nAS\n{assertion.query.strip()}"
    count = f"SELECT COUNT(*) AS failing_rows FROM {view}"
    return Step(sql=create, retry_safe=True), Step(sql=count, retry_safe=True, counts_failures=True)


def _writes_its_target(operation: Operation, project: str) -> bool:
    is_own = is_target(operation, project)
    named = (each for sql in operation.queries for each in references(sql))
    return any(each.is_written and is_own(each) for each in named)


def _operation_steps(operation: Operation) -> tuple[Step, ...]:
    queries = map(script, filter(has_code, operation.queries))
    steps = [Step(sql=sql, retry_safe=is_retry_safe(sql)) for sql in queries]
    if steps and operation.has_output and (operation.description or operation.columns):
        notes = Notes(operation.target, operation.description, columns=operation.columns)
        steps[-1] = structs.replace(steps[-1], notes=notes)
    return tuple(steps)
