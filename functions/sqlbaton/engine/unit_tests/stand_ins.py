"""Builds the action that writes a test's scratch table in place of the real table."""

from collections.abc import Iterable

from msgspec import structs

from sqlbaton.engine.planning.definitions import options_of
from sqlbaton.engine.planning.operations import redirect
from sqlbaton.engine.planning.queries import new_rows
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.unit_tests.confinement import Confinement
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import (
    Action,
    Build,
    Increment,
    Relation,
    TableOptions,
    Target,
    UnitTest,
)


def stand_in(
    subject: Action, test: UnitTest, scratch: Target, confine: Confinement, project: str, last: str
) -> Relation:
    """Copy the subject onto the scratch table, without notes or audits. `last` ends its script."""
    if not (isinstance(subject, Relation) and subject.keeps_rows()):
        raise UserError(
            Diagnostic(f"{test.subject} has no SQL that SQLBaton can run.", code="hosted-only")
        )

    def moved(sql: str) -> str:
        return redirect(sql, subject, scratch, project)

    def confined(pieces: Iterable[str]) -> tuple[str, ...]:
        return tuple(confine(moved(sql)) for sql in pieces)

    before = confined(test.pre_operations)
    query = confine(moved(script(new_rows(Increment(Build(test.query), where=test.where)))))
    build = Build(query, before, (*confined(test.post_operations), last))
    increment = subject.increment and structs.replace(
        subject.increment,
        build=build,
        where="",
        update_partition_filter=moved(subject.increment.update_partition_filter),
        predicates=tuple(map(moved, subject.increment.predicates)),
    )
    return Relation(
        target=scratch,
        canonical_target=subject.canonical_target,
        file=subject.file,
        type="table",
        build=build,
        increment=increment,
        snapshot=subject.snapshot,
        options=TableOptions(options_of(subject).partition_by),
    )
