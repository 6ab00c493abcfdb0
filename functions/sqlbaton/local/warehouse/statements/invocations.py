"""CALL and EXECUTE IMMEDIATE, which run a script from outside the job's own SQL."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlbaton.googlesql import statements, syntax
from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton.googlesql.resolver.coercion import coerce, of_type
from sqlbaton.googlesql.resolver.routines import in_order as paired
from sqlbaton.googlesql.types import STRING, Type
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.session import Session
from sqlbaton.local.warehouse.statements import variables
from sqlbaton.local.warehouse.writer.casts import cast
from sqlbaton.local.warehouse.writer.outputs import in_order
from sqlbaton.local.warehouse.writer.state import inside
from sqlbaton.local.warehouse.writer.values import Named, Value, null, struct

# The last argument says whether the script may end the job.
_Run = Callable[[str, Session, bool], None]
_DEEPEST_CALL = 50


def call(run: _Run, node: statements.CallProcedure, session: Session) -> None:
    name, procedure = str(node.path), session.tables.routine(node.path.parts)
    if procedure is None and node.path.parts[0].upper() in ("BQ", "ML", "AI"):
        raise Unsupported(f"the procedure {name}")
    if procedure is None or procedure.kind != "PROCEDURE":
        fix = "Run the action that creates it."
        raise QueryError(f"Procedure not found: {name}", Code.UNKNOWN_FUNCTION, node.path.span, fix)
    if procedure.language != "SQL":
        raise Unsupported(f"procedures in the language {procedure.language} ({name})")
    given, returned = {}, {}
    for parameter, argument in paired(procedure, node.arguments, node.named):
        key = parameter.name.lower()
        value = session.evaluate(argument, parameter.type, f"Argument {parameter.name}")
        given[key] = null(value.type) if parameter.mode == "OUT" else value
        if parameter.mode != "IN":
            if not isinstance(argument, syntax.Name):
                message = f"Argument {parameter.name} must be a variable"
                raise QueryError(message, Code.INVALID_ARGUMENT, argument.span)
            returned[key] = argument, variables.declared(argument, session).type
            coerce(of_type(value.type), returned[key][1], f"Parameter {parameter.name}")
    with _call_frame(given, name, session):
        run(procedure.body, session, not returned)
    for key, (variable, type) in returned.items():
        variables.assign(variable, cast(given[key], type), session)


def execute(run: _Run, node: statements.Execute, session: Session) -> None:
    sql = session.evaluate(node.sql, STRING, "The SQL of EXECUTE IMMEDIATE").constant
    if sql is None:
        raise QueryError("EXECUTE IMMEDIATE sql string cannot be NULL")
    parameters = {
        f"@{each.alias.text.lower() if each.alias else position}": session.evaluate(each.value)
        for position, each in enumerate(node.using)
    }
    type = variables.row_type(node.into, session)
    with _call_frame(parameters, "", session):
        if not node.into:
            run(sql, session, True)
            return
        row = session.attempt(lambda: session.hold(_only_row(sql, type, session)))
    variables.assign_fields(node.into, row, session)


@contextmanager
def _call_frame(names: dict[str, Value], procedure: str, session: Session) -> Iterator[None]:
    if len(session.calls) >= _DEEPEST_CALL:
        raise QueryError(f"Calls may nest at most {_DEEPEST_CALL} deep", Code.INVALID_RECURSION)
    caller, session.variables = session.variables, ChainMap(names)
    session.calls.append(procedure)
    try:
        with inside(f"procedure {procedure}" if procedure else "EXECUTE IMMEDIATE"):
            yield
    finally:
        session.variables = caller
        session.calls.pop()


def _only_row(sql: str, type: Type, session: Session) -> Value:
    script = parse_script(sql)
    if script.errors:
        raise script.errors[0]
    match script.body:
        case [syntax.Query() as node]:
            listed = [
                TableColumn(f"column {n}", each) for n, (_, each) in enumerate(type.fields, 1)
            ]
            query = session.writer().query(
                session.resolved(lambda resolver: resolver.table(node, listed))
            )
            row = struct(query.columns)
            return Value(f"({in_order(query, [Named('row', row)])})", row.type)
    raise QueryError("EXECUTE IMMEDIATE with INTO needs one query", Code.INVALID_STATEMENT)
