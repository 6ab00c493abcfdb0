"""Runs a script. The whole script is parsed first, so a syntax error leaves no effect."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from sqlbaton.googlesql import statements, syntax
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.session import Frame, Session, Trace
from sqlbaton.local.warehouse.statements import (
    alterations,
    control,
    data,
    definitions,
    invocations,
    removals,
    routines,
    variables,
)
from sqlbaton.local.warehouse.statements.control import Jump


def run_script(sql: str, session: Session) -> None:
    session.connection.is_last_statement = True
    _run_text(sql, session)


def _run_text(sql: str, session: Session, may_end_job: bool = True) -> None:
    script = parse_script(sql)
    if script.errors:
        raise script.errors[0]
    outer, session.sql = session.sql, sql
    try:
        with suppress(Jump):
            _run(script.body, session, may_end_job)
    finally:
        session.sql = outer


def _run(body: statements.Body, session: Session, may_end_job: bool = True) -> None:
    connection = session.connection
    ends_job = may_end_job and connection.is_last_statement
    for statement in body:
        connection.is_last_statement = ends_job and statement is body[-1]
        try:
            if compound := _COMPOUND.get(type(statement)):
                compound(statement, session)
            else:
                session.attempt(partial(_SIMPLE[type(statement)], statement, session))
        except QueryError as error:
            _trace(error.at(statement.span), statement, session)
            raise


def _trace(error: QueryError, statement: syntax.Node, session: Session) -> None:
    """Note the innermost statement that an error passes through, at each depth of calls."""
    span = statement.span
    if not session.trace or session.trace.error is not error:
        session.trace = Trace(error, session.sql[span.start : span.end])
    frame = Frame(*span.line_and_column(session.sql), session.calls[-1] if session.calls else "")
    session.trace.frames.setdefault(len(session.calls), frame)


def _refuse(node: statements.Other | syntax.Unread, session: Session) -> None:
    """An unsupported statement fails only when it is reached, since its branch may not run."""
    raise Unsupported(node.feature)


_Runner = Callable[[Any, Session], None]
# These run other statements, so they cannot be tried again.
_COMPOUND: dict[type, _Runner] = {
    statements.Block: partial(control.block, _run),
    statements.If: partial(control.choose, _run),
    statements.Loop: partial(control.loop, _run),
    statements.For: partial(control.for_each, _run),
    statements.CallProcedure: partial(invocations.call, _run_text),
    statements.Execute: partial(invocations.execute, _run_text),
}
_SIMPLE: dict[type, _Runner] = {
    syntax.Query: data.query,
    **dict.fromkeys(
        (statements.Insert, statements.Update, statements.Delete, statements.Merge), data.change
    ),
    statements.Truncate: data.truncate,
    statements.Transaction: data.transaction,
    statements.Create: definitions.create,
    statements.CreateRoutine: routines.create,
    statements.Alter: alterations.alter,
    statements.Drop: removals.drop,
    statements.Declare: variables.declare,
    statements.Set: variables.set_variables,
    statements.Jump: control.jump,
    statements.Raise: control.raise_error,
    statements.Assert: control.check,
    statements.Other: _refuse,
    syntax.Unread: _refuse,
}
