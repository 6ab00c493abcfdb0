"""Finds a query's columns with a probe: the query with no rows, after its pre-operations.

A probe changes no table. Its variables and temporary tables are left empty, so that it costs
nothing, unless their contents decide what the pre-operations define.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from sqlbaton.engine.planning.inspector import Inspector
from sqlbaton.engine.planning.queries import without_rows
from sqlbaton.engine.planning.scripts import script, verbatim
from sqlbaton.engine.ports import Column
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Build, Target
from sqlbaton_compiler.sql.names import SESSION, Name
from sqlbaton_compiler.sql.references import Reference, Referring, by_block, renamed
from sqlbaton_compiler.sql.statements import (
    NO_OPERATION,
    ROW_CHANGES,
    STEERING,
    statements,
)
from sqlbaton_compiler.sql.tokens import outside_brackets

Block = Sequence[Referring]


def probe(target: Target, build: Build, query: str, use: Callable[[str], str] = str) -> str:
    """Return a script that ends in the query with no rows. `use` may wrap that last query."""
    blocks = by_block(script(*build.pre_operations))
    blocks = [block for block in blocks if not _could_loop_for_ever(block)]
    needs_values = any(
        _defines(each, target) and (each.statement.depth or each.statement.verb == "EXECUTE")
        for each in chain(*blocks)
    )
    remade: set[Name] = set()

    def stand_in(reference: Reference) -> Name | None:
        return Name("", SESSION, reference.name.table) if reference.name in remade else None

    before = []
    for each in chain(*(block for block in blocks if needs_values or len(block) == 1)):
        before.append(
            renamed((_with_values if needs_values else _without_values)(each, target), stand_in)
        )
        if each.subject and _rebuilds_other_table(each, target):
            remade.add(each.subject.name)
    sql = script(*before, use(without_rows(renamed(query, stand_in))))
    return script(sql, *_block_ends(sql, build))


def columns_of(
    target: Target, build: Build, query: str, inspector: Inspector
) -> Sequence[Column] | None:
    """Run a probe. If it fails and has left out some pre-operations, say so in the error."""
    try:
        return inspector.columns(probe(target, build, query))
    except UserError as error:
        if not hides_definitions(build):
            raise
        message = f"The columns of the query for {target} could not be determined:"
        fix = (
            "\nSQLBaton looks at them without running a CALL or an EXECUTE IMMEDIATE that may"
            " write. If the query reads what one of those makes, move it to an operation."
        )
        raise UserError(
            Diagnostic(f"{message} {error.as_prose()}", fix, code="schema-changed")
        ) from None


def hides_definitions(build: Build) -> bool:
    """Whether the pre-operations run SQL that a probe cannot see, and so leaves out."""
    return any(
        each.verb in ("CALL", "EXECUTE") and not each.leaves_nothing
        for each in statements(script(*build.pre_operations))
    )


def _rebuilds_other_table(each: Referring, target: Target) -> bool:
    """Whether the statement rebuilds another permanent table or view.

    A probe creates a temporary table in its place.
    """
    statement, subject = each.statement, each.subject
    if statement.verb != "CREATE" or not subject or subject.kind != "table":
        return False
    pairs = zip(statement.body, statement.words, strict=True)
    head = {word for token, word in pairs if token.start() < subject.start}
    is_replaced = head <= {"CREATE", "OR", "REPLACE", "TABLE", "VIEW", "MATERIALIZED"}
    is_filled = len(each.references) > 1 or _query_start(each) is not None
    is_own = subject.is_temporary or subject.name.may_mean(target.path)
    return (is_replaced or is_filled) and not is_own


def _query_start(each: Referring) -> int | None:
    statement = each.statement
    at = next((at for at in outside_brackets(statement.words) if statement.words[at] == "AS"), None)
    return None if at is None else statement.body[at].start()


def _defines(each: Referring, target: Target) -> bool:
    """Whether the statement creates something that the query may need, and is safe in a probe."""
    statement = each.statement.dynamic or each.statement
    if statement.is_temporary or _rebuilds_other_table(each, target):
        return True
    subject = each.subject
    if statement.verb != "CREATE" or not subject or subject.name.may_mean(target.path):
        return False
    head = statement.words[:6]
    if subject.kind == "routine":
        return "EXISTS" in head or "REPLACE" in head
    return "EXISTS" in head and subject.kind != "model"  # An empty table, or a dataset.


def _with_values(each: Referring, target: Target) -> str:
    """Return the statement for a probe that computes its variables and temporary tables."""
    statement, subject = each.statement, each.subject
    if _rebuilds_other_table(each, target):
        return statement.with_body(_as_temporary(each))
    is_harmless = (
        statement.verb in STEERING - {"RETURN"}
        or (statement.leaves_nothing and statement.verb in ("SET", "EXECUTE"))
        or (subject and subject.is_temporary)
    )
    is_kept = is_harmless or _defines(each, target)
    return statement.sql if is_kept else statement.with_body(NO_OPERATION)


def _without_values(each: Referring, target: Target) -> str:
    """Return the statement for a probe that leaves its variables and temporary tables empty."""
    statement, subject = each.statement, each.subject
    reads = any(reference.verb == "READ" for reference in each.references)
    if statement.lead or statement.verb in ROW_CHANGES:
        return ""
    if statement.verb == "SET":
        return "" if reads and not statement.sets else statement.sql
    if statement.verb == "DECLARE" and reads:
        return _changing_after("DEFAULT", statement.sql, lambda sql: f"(SELECT {sql} LIMIT 0)")
    is_temporary_table = subject and subject.is_temporary and subject.kind == "table"
    if _rebuilds_other_table(each, target) or (is_temporary_table and statement.verb == "CREATE"):
        sql = statement.sql if is_temporary_table else _as_temporary(each)
        return _changing_after("AS", sql, without_rows)
    return statement.sql if is_temporary_table or _defines(each, target) else ""


def _as_temporary(each: Referring) -> str:
    statement, subject, query = each.statement, each.subject, _query_start(each)
    assert subject
    rest = statement.sql[(query or subject.end) - statement.start :]  # Options change no column.
    if query is None and rest.lstrip().upper().startswith(("COPY", "CLONE", "LIKE")):
        rest = f"AS SELECT * FROM {each.references[-1].name.sql}"
    return f"CREATE OR REPLACE TEMP TABLE {Name('', SESSION, subject.name.table).sql} {rest}"


def _changing_after(keyword: str, sql: str, change: Callable[[str], str]) -> str:
    """Apply `change` to the part of a statement that follows the keyword."""
    (statement,) = statements(sql)
    words = statement.words
    at = next((at for at in outside_brackets(words) if words[at] == keyword), None)
    if at is None:
        return sql
    end = statement.body[at].end()
    return f"{sql[:end]} {change(verbatim(sql[end:]))}"


def _could_loop_for_ever(block: Block) -> bool:
    """A loop may wait for the effect of a statement that the probe leaves out."""
    lasting = (
        each.statement.verb == "CALL" or (each.subject and not each.subject.is_temporary)
        for each in block
    )
    return any(each.statement.loops for each in block) and any(lasting)


def _block_ends(sql: str, build: Build) -> Iterator[str]:
    """Yield each END in the post-operations that closes a block of the pre-operations."""
    *_, last = statements(sql)
    depth = last.depth
    for statement in statements(script(*build.post_operations)):
        if statement.verb == "END" and statement.depth < depth - last.depth:
            depth -= 1
            if depth >= 0:
                yield statement.body_sql
