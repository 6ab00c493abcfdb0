"""Recognises the usual increment: `WHERE t > (SELECT MAX(t) FROM itself)`.

Every row that passes the filter raises the table's MAX(t) to at least its own t. So from the same
inputs a second run finds no row, or with >= only rows that it has merged already.

A filter may also look back, as MAX(t) - 3 does. If t decides which stored rows a new row replaces,
no run can lower MAX(t). A second run then finds only some of the first run's rows again.
"""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from sqlbaton.engine.planning.definitions import options_of
from sqlbaton.engine.planning.queries import new_rows, select_from
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.reuse.selects import (
    aggregates,
    conjuncts,
    keeps_every_row,
    select_of,
    stores,
    within,
)
from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.syntax import outline
from sqlbaton_compiler.model.graph import Increment, Relation
from sqlbaton_compiler.sql.references import Reference, references
from sqlbaton_compiler.sql.statements import declared_variables

_SUBTRACTIONS = ("DATE_SUB", "DATETIME_SUB", "TIMESTAMP_SUB")
_FIXED_PARTS = ("WEEK", "DAY", "HOUR", "MINUTE", "SECOND")  # Months differ in length.


class Watermark(NamedTuple):
    rereads: bool  # Whether a second run would find rows again.
    looks_back: bool
    unfiltered: object  # The outline of the query without that condition.


def watermark_of(
    table: Relation, increment: Increment, is_own: Callable[[Reference], bool]
) -> Watermark | None:
    """Find the watermark of an increment that names its own table exactly once."""
    sql = new_rows(increment)
    own = [each.start for each in references(sql) if is_own(each)]
    if not (found := select_of(sql)) or not keeps_every_row(*found):
        return None
    query, select = found
    conditions = conjuncts(select.where)
    for condition in conditions:
        match condition:
            case syntax.Operator(name=">" | ">=" as sign, operands=(value, bound)):
                column, looks_back = _maximum(bound, own)
                if column and stores(select, value, column):
                    if aggregates(query, select) and not _is_grouped(select, value, increment):
                        return None  # An aggregate gives a row even from no rows.
                    rereads = looks_back or sign == ">="
                    is_merge = increment.strategy == "merge" and bool(increment.unique_key)
                    is_alike = _replaces_by(table, increment, column) or (
                        is_merge and not looks_back
                    )
                    if rereads and (_has_windows(select) or not is_alike):
                        return None
                    others = [each for each in conditions if each is not condition]
                    return Watermark(rereads, looks_back, _outline(query, select, others))
    return None


def continues(watermark: Watermark, first_query: str) -> bool:
    """Whether the first build is the increment without its watermark."""
    # A `where` in the config goes around the query.
    forms = map(select_of, (first_query, select_from(first_query, rest="AS subquery")))
    return any(
        _outline(query, select, conjuncts(select.where)) == watermark.unfiltered
        for query, select in filter(None, forms)
    )


def _is_grouped(select: syntax.Select, value: syntax.Node, increment: Increment) -> bool:
    """GROUP BY ALL groups by the value only if the value reads a column."""
    if select.group is None or select.group.kind != "ALL":
        return select.group is not None
    variables = declared_variables(script(*increment.build.pre_operations))
    path = [each.text.upper() for each in syntax.names_in(value) or ()]
    return bool(path) and path[0] not in variables and not path[0].startswith("CURRENT_")


def _maximum(bound: syntax.Node, own: list[int]) -> tuple[str, bool]:
    """Find t in (SELECT MAX(t) FROM itself), and whether something is subtracted from that."""
    subquery, outside = _unwrap(bound)
    match subquery:
        case syntax.Subquery(
            kind="SCALAR",
            query=syntax.Query(
                body=syntax.Select(
                    items=(syntax.Item(value=value),),
                    source=syntax.Table(path=path, as_of=None),
                    where=None,
                    group=None,
                    having=None,
                    qualify=None,
                ),
                limit=(),
                pipes=(),
            ),
        ) if path.span.start in own:
            maximum, inside = _unwrap(value)
            match maximum:
                case (
                    syntax.Call(
                        path=name, arguments=(syntax.Name(text=column),), over=None, having=None
                    ) as call
                ) if str(name).upper() == "MAX" and not call.where:
                    return column.lower(), outside or inside
    return "", False


def _unwrap(node: syntax.Node) -> tuple[syntax.Node, bool]:
    """Take off defaults for an empty table, and subtractions. Say if any was a subtraction."""
    name = str(node.path).upper() if isinstance(node, syntax.Call) else ""
    match node:
        case syntax.Call(arguments=(first, *_)) if name in ("COALESCE", "IFNULL"):
            return _unwrap(first)
        case syntax.Call(arguments=(first, amount)) if name in _SUBTRACTIONS and _is_fixed(amount):
            return _unwrap(first)[0], True
        case syntax.Operator(name="-", operands=(first, amount)) if _is_fixed(amount):
            return _unwrap(first)[0], True
    return node, False


def _is_fixed(amount: syntax.Node) -> bool:
    if isinstance(amount, syntax.Interval):
        return amount.part.text.upper() in _FIXED_PARTS and _is_fixed(amount.amount)
    return isinstance(amount, syntax.Literal)


def _replaces_by(table: Relation, increment: Increment, column: str) -> bool:
    """Whether a new row only ever replaces stored rows that have its own value in the column."""
    is_overwrite = increment.strategy == "insert_overwrite"
    deciding = [options_of(table).partition_by] if is_overwrite else increment.unique_key
    return column in (each.strip(" `").lower() for each in deciding)


def _has_windows(select: syntax.Select) -> bool:
    """A window gives other values when it sees fewer rows."""
    nodes = (node for each in select.items for node in within(each))
    return any(isinstance(each, syntax.Call) and each.over for each in nodes)


def _outline(query: syntax.Query, select: syntax.Select, conditions: list[syntax.Node]) -> object:
    unfiltered = structs.replace(query, body=structs.replace(select, where=None))
    return outline((unfiltered, tuple(conditions)))
