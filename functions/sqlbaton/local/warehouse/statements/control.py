"""Runs the statements that steer a script: blocks, conditions, loops and exceptions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from sqlbaton.googlesql import statements
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver.resolver import STACK_FRAME
from sqlbaton.googlesql.statements import Body
from sqlbaton.googlesql.types import INT64, STRING, array_of
from sqlbaton.local.warehouse.failures import LocalError, Stopped
from sqlbaton.local.warehouse.session import Frame, Session, Trace
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.values import (
    Named,
    Value,
    array,
    constant,
    null,
    order_by,
    struct,
    text,
)


class Run(Protocol):
    def __call__(self, body: Body, session: Session, may_end_job: bool = True) -> None: ...


class Jump(Exception):
    """BREAK, CONTINUE or RETURN, raised until it reaches its loop, block or script."""

    def __init__(self, verb: str, label: str = "") -> None:
        self.verb, self.label = verb, label


def block(run: Run, node: statements.Block, session: Session) -> None:
    ends_job, handled = session.connection.is_last_statement, session.handled
    try:
        try:
            with _declaring({}, session):
                run(node.body, session)
        except QueryError as error:
            if node.handler is None or isinstance(error, LocalError) or not session.trace:
                raise
            session.connection.is_last_statement, session.handled = ends_job, session.trace
            with _declaring({"@@error": _error_variable(session.trace)}, session):
                run(node.handler, session)
    except Jump as jump:
        if not node.label or jump.label != node.label:
            raise
    finally:
        session.handled = handled


def choose(run: Run, node: statements.If, session: Session) -> None:
    run(
        next((body for test, body in node.branches if session.holds(test)), node.otherwise), session
    )


def loop(run: Run, node: statements.Loop, session: Session) -> None:
    while (node.while_ is None or session.holds(node.while_)) and _iterate(run, node, session):
        if node.until is not None and session.holds(node.until):
            return


def for_each(run: Run, node: statements.For, session: Session) -> None:
    def all_rows() -> Value:
        query = session.query(node.query)
        row = struct(query.columns)
        rows = f"(SELECT list({row.sql}{order_by(query.order)}) FROM {query.source})"
        return session.hold(Value(rows, array_of(row.type)))

    rows = session.attempt(all_rows)
    for position in range(session.hold(call("ARRAY_LENGTH", rows)).constant or 0):
        row = session.hold(call("[SAFE_OFFSET]", rows, constant(position, INT64)))
        with _declaring({node.name.text.lower(): row}, session):
            if not _iterate(run, node, session):
                return


def jump(node: statements.Jump, session: Session) -> None:
    raise Jump(node.verb, node.label)


def raise_error(node: statements.Raise, session: Session) -> None:
    if node.message is not None:
        raise QueryError(session.evaluate(node.message, STRING, "The message").constant or "")
    if "@@error" not in session.variables or not session.handled:
        message = "RAISE needs USING MESSAGE outside an exception handler"
        raise QueryError(message, Code.INVALID_STATEMENT)
    session.trace = session.handled  # The error keeps its original stack trace.
    raise session.handled.error


def check(node: statements.Assert, session: Session) -> None:
    if not session.holds(node.condition.node):
        raise QueryError(node.message or f"Assertion failed: {node.condition.sql}")


@contextmanager
def _declaring(names: Mapping[str, Value], session: Session) -> Iterator[None]:
    """Open a block, whose variables end with it."""
    outer = session.variables
    session.variables = outer.new_child(dict(names))
    try:
        yield
    finally:
        session.variables = outer


def _iterate(run: Run, loop: statements.Loop | statements.For, session: Session) -> bool:
    """Run a loop's body once, and say whether to go on."""
    if session.connection.cancelled.is_set():
        raise Stopped
    try:
        run(loop.body, session, may_end_job=False)
    except Jump as jump:
        if jump.verb == "RETURN" or jump.label not in ("", loop.label):
            raise
        return jump.verb == "CONTINUE"
    return True


def _error_variable(trace: Trace) -> Value:
    frames = trace.frames.values()
    lines = (f"At {each.procedure}[{each.line}:{each.column}]\n" for each in frames)
    return struct(
        [
            Named("message", text(trace.error.text)),
            Named("statement_text", text(trace.statement)),
            Named("formatted_stack_trace", text("".join(lines))),
            Named("stack_trace", array([_frame(each) for each in frames], STACK_FRAME)),
        ]
    )


def _frame(frame: Frame) -> Value:
    place = constant(frame.line, INT64), constant(frame.column, INT64)
    values = *place, null(STRING), constant(frame.procedure or None, STRING)
    return struct([Named(name, v) for (name, _), v in zip(STACK_FRAME.fields, values, strict=True)])
