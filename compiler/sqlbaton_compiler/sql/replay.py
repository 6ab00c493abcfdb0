"""Splits an audited table's pre-operations, so that their changes to the table can wait.

The changes are first made to a clone. Once the clone has passed its audit, the same statements are
run on the table. That is correct only if the statements still mean the same by then.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.references import Reference, Referring, by_block
from sqlbaton_compiler.sql.statements import (
    NO_OPERATION,
    ROW_CHANGES,
    STEERING,
    leaves_transaction_open,
)

IsTable = Callable[[Reference], bool]

_IN_A_STRING = "name the table in a string, for EXECUTE IMMEDIATE"


class CannotReplay(Exception):
    """The pre-operations cannot be replayed. The message completes "its pre-operations …"."""

    fix = (
        "Change the table only in plain statements at their end. Move the rest to an operation,"
        " or leave the table out of audit_before_publish."
    )


class Replay(NamedTuple):
    before: str  # The statements before the first change to the table.
    held_back: str = ""  # The rest, from the first change to the table onward.
    # DDL, to run again before the transaction, which forbids DDL.
    definitions: tuple[str, ...] = ()
    row_changes: tuple[str, ...] = ()  # DML, to run again within the transaction.


def hold_back(sql: str, is_table: IsTable) -> Replay:
    """Split the pre-operations of a table that will be replaced. Nothing needs to run again."""
    if leaves_transaction_open(sql):
        raise CannotReplay("leave a transaction open, in which BigQuery makes no table")
    blocks = by_block(sql)
    for each in chain(*blocks):
        _require_static_sql(each, is_table)
    first = next((block for block in blocks if any(_writes(e, is_table) for e in block)), None)
    if first is None:
        return Replay(sql)
    for each in chain(*blocks):
        if each.statement.sets.startswith("dataset"):
            raise CannotReplay("set a default dataset, and also change the table")
        if each.subject and each.subject.kind == "routine" and any(map(is_table, each.references)):
            raise CannotReplay("define a function that reads the table, and also change the table")
    start = min(
        b[0].statement.start for b in blocks if b is first or b[0].statement.verb == "BEGIN"
    )
    return Replay(sql[:start], sql[start:])


def divide(sql: str, is_table: IsTable) -> Replay:
    """Split the pre-operations of an incremental run. Its changes are replayed after the audit."""
    before, held_back, *_ = hold_back(sql, is_table)
    blocks = by_block(held_back)
    writing = [block for block in blocks if any(_writes(each, is_table) for each in block)]
    _require_same_meaning(blocks, is_table)
    kinds = [
        {each.statement.verb in ROW_CHANGES for each in block if _writes(each, is_table)}
        for block in writing
    ]
    definitions = next((at for at, kind in enumerate(kinds) if True in kind), len(kinds))
    if any(False in kind for kind in kinds[definitions:]):
        raise CannotReplay("alter the table after they begin to change its rows")
    again = tuple(_only_the_writes(block, is_table) for block in writing)
    return Replay(before, held_back, again[:definitions], again[definitions:])


def _require_static_sql(each: Referring, is_table: IsTable) -> None:
    statement = each.statement
    if any(named.in_string and named.is_written and is_table(named) for named in each.references):
        raise CannotReplay(_IN_A_STRING)
    is_one_string = {*statement.words[3:4]} <= {"INTO", "USING"}
    dynamic = statement.dynamic if is_one_string else None
    is_seen = statement.leaves_nothing or (dynamic and dynamic.verb != "CALL")
    if statement.verb in ("CALL", "EXECUTE") and not is_seen:
        raise CannotReplay("run SQL that cannot be read in advance, and may change the table")


def _writes(each: Referring, is_table: IsTable) -> bool:
    return any(reference.is_written and is_table(reference) for reference in each.references)


def _only_the_writes(block: Sequence[Referring], is_table: IsTable) -> str:
    return ";\n".join(
        each.statement.sql
        if _writes(each, is_table) or each.statement.verb in STEERING
        else each.statement.with_body(NO_OPERATION)
        for each in block
    )


def _require_same_meaning(blocks: Sequence[Sequence[Referring]], is_table: IsTable) -> None:
    used: set[str] = set()  # Every word so far in the statements that will run again.
    for block in blocks:
        is_replayed = any(_writes(each, is_table) for each in block)
        if is_replayed:
            _require_self_contained(block)
        if is_replayed and any(each.statement.loops for each in block):
            used.update(chain.from_iterable(_words(each, is_table) for each in block))
        for each in block:
            if any(named.in_string and is_table(named) for named in each.references):
                raise CannotReplay(_IN_A_STRING)
            used.update(_words(each, is_table) if is_replayed else ())
            others = (r.name.table for r in each.references if r.is_written and not is_table(r))
            changed = [*each.statement.variables, *others, each.statement.sets]
            if stale := next((name for name in changed if name.upper() in used), None):
                raise CannotReplay(f"change {stale.lower()} after using it to change the table")
            if each.statement.verb == "ROLLBACK":
                raise CannotReplay("roll back a transaction")


def _require_self_contained(block: Sequence[Referring]) -> None:
    if block[-1].statement.depth:
        raise CannotReplay("change the table in a block that they leave open")
    if any(each.statement.verb == "DECLARE" for each in block):
        raise CannotReplay("change the table in a block that declares variables")


def _words(each: Referring, is_table: IsTable) -> Iterator[str]:
    statement = each.statement
    is_replayed = _writes(each, is_table) or statement.verb in STEERING
    for token in chain(statement.lead, statement.body if is_replayed else ()):
        if token.lastgroup != "string":
            yield unquote(token[0]).upper().rpartition(".")[2] or "."
