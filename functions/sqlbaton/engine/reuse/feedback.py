"""Whether an action that ran once would leave its own table alone if it ran again.

Equal inputs are not enough. A table may read itself, and its incremental SQL differs from its first
build.
"""

from collections.abc import Callable

from sqlbaton.engine.planning.strategies import Append, may_insert_twice, strategy_of
from sqlbaton.engine.reuse.doubt import Doubt
from sqlbaton.engine.reuse.inputs import Inputs
from sqlbaton.engine.reuse.refills import refills
from sqlbaton.engine.reuse.scripts import build_of
from sqlbaton.engine.reuse.watermarks import continues, watermark_of
from sqlbaton.engine.state.records import Receipt
from sqlbaton_compiler.model.action_sql import SEPARATOR, expressions_of, is_target
from sqlbaton_compiler.model.graph import Build, Increment, Relation
from sqlbaton_compiler.sql.references import Reference, references
from sqlbaton_compiler.sql.statements import statements

_READS_ITSELF = "it depends on its own rows, which its last run changed"
_IsOwn = Callable[[Reference], bool]


def require_settled(table: Relation, receipt: Receipt, inputs: Inputs) -> None:
    """Raise `Doubt` unless a second build would change nothing after the receipt's build."""
    if receipt.incrementally and not receipt.changed_rows:
        return  # The same SQL has already run on these rows, and changed none.
    named = (each for sql in inputs.definitions().values() for each in references(sql))
    if any(each.name.may_mean(inputs.output.path) for each in named):
        raise Doubt(_READS_ITSELF)
    if table.increment:
        _require_settled_increment(table, table.increment, receipt, inputs)
    elif _builds_on_itself(table, is_target(table, inputs.project)):
        raise Doubt(_READS_ITSELF)


def _builds_on_itself(table: Relation, is_own: _IsOwn) -> bool:
    build = table.build
    *before, query = statements(SEPARATOR.join((*build.pre_operations, build.query)))
    may_keep_rows = query.depth or any(each.verb == "RETURN" for each in before)
    if table.snapshot or may_keep_rows:
        return bool(_own(is_own, *build.pre_operations, build.query, *build.post_operations))
    # The build replaces what the pre-operations wrote, and the post-operations see only new rows.
    return "READ" in _own(is_own, *build.pre_operations, build.query)


def _require_settled_increment(
    table: Relation, increment: Increment, receipt: Receipt, inputs: Inputs
) -> None:
    build, is_own = build_of(table, incrementally=True), is_target(table, inputs.project)
    before = _own(is_own, *build.pre_operations)
    expressions = (f"SELECT\n{each}" for each in expressions_of(table))
    rest = _own(is_own, build.query, *expressions, *build.post_operations)
    if not rest and set(before) <= {"DELETE", "TRUNCATE"}:
        if may_insert_twice(increment):
            raise Doubt("its config lets a merge insert a row that is there already")
        # A merge or an overwrite only restores what a second DELETE removes. An append may add.
        if before and strategy_of(increment) is Append and not refills(increment, is_own, inputs):
            raise Doubt("it appends rows that its DELETE may not remove")
        follows_first_build = build == table.build and not increment.where.strip()
    else:
        is_read_once = not before and rest == ["READ"]
        watermark = watermark_of(table, increment, is_own) if is_read_once else None
        if watermark is None or (watermark.rereads and may_insert_twice(increment)):
            raise Doubt(_READS_ITSELF)
        # On an empty table the filter used its default, which may be later than today's bound.
        if watermark.looks_back and receipt.incrementally and not receipt.had_rows:
            raise Doubt(_READS_ITSELF)
        same_operations = _operations(build) == _operations(table.build)
        follows_first_build = same_operations and continues(watermark, table.build.query)
    if not (receipt.incrementally or follows_first_build):
        raise Doubt("its incremental SQL has not run since its full build")


def _own(is_own: _IsOwn, *pieces: str) -> list[str]:
    """List the verbs with which the SQL names the action's own table."""
    return [each.verb for each in references(SEPARATOR.join(pieces)) if is_own(each)]


def _operations(build: Build) -> object:
    return build.pre_operations, build.post_operations
