"""Checks the columns that a config names, and that an incremental table's two forms agree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlbaton.analysis.checking.faults import Fault, InConfig, InSql, fault_of
from sqlbaton.engine.planning.columns import compare
from sqlbaton.engine.planning.definitions import clustering_of, options_of, partition_expression
from sqlbaton.engine.planning.versions import UPDATED_AT_TYPES
from sqlbaton.engine.ports import Column
from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.catalog import UNLISTED, Table
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.parser.scripts import parse_expression
from sqlbaton.googlesql.resolver.layout import check_clustering, partitioning
from sqlbaton.googlesql.statements import Written
from sqlbaton.googlesql.types import UNKNOWN, Type, struct_of
from sqlbaton_compiler.actions.increments import column_path
from sqlbaton_compiler.actions.snapshots import named_columns
from sqlbaton_compiler.model.errors import did_you_mean
from sqlbaton_compiler.model.graph import Action, Increment, Relation

_NOWHERE = Span(0, 0)
_MOST_STALE_DOCS = 5  # For each table, since many tables may share one long list of descriptions.
_REMOVE_TAG = "Remove its policy tag, or correct the name. Until then, a run stops at this table."
_SAME_COLUMNS = "Give both forms of the query the same columns."


def type_at(table: Table, path: Sequence[str]) -> Type:
    """Return the type of a column or a field. Raise QueryError if the table lacks it."""
    type, depth = _follow_path(_row_of(table), path)
    if depth < len(path):
        raise _no_column(table, path)
    return type


def docs_faults(action: Action, table: Table) -> Iterator[Fault]:
    """Report the documented columns that the table lacks."""
    row = _row_of(table)
    has_tag: dict[tuple[str, ...], bool] = defaultdict(bool)  # For each missing column.
    for doc in action.columns:
        path = tuple(part for name in doc.path for part in name.split("."))
        if (depth := _follow_path(row, path)[1]) < len(path):
            has_tag[path[: depth + 1]] |= bool(doc.policy_tags) and isinstance(action, Relation)
    for path in (path for path in has_tag if has_tag[path]):
        fault = _missing_column(table, path)._replace(code="unknown-guarded-column")
        # A misspelt name leaves the real column untagged. Any other tag is only a warning:
        # Dataform ignores the tag of a removed column, so working projects have such tags.
        is_misspelt = fault.fix.startswith("Did you mean")
        yield fault if is_misspelt else fault._replace(severity="warning", fix=_REMOVE_TAG)
    stale = [path for path in has_tag if not has_tag[path]]
    for number, path in enumerate(stale[:_MOST_STALE_DOCS], 1):
        message, fix, place, *_ = _missing_column(table, path)
        if number == _MOST_STALE_DOCS < len(stale):
            message += f" It lacks {len(stale) - number:,} more."
        yield Fault(message, fix, place, severity="warning", code="stale-description")


def layout_faults(relation: Relation, table: Table) -> Iterator[Fault]:
    if relation.type == "view":
        return
    if options_of(relation).partition_by:
        written = partition_expression(relation)
        try:
            partitioning(Written(parse_expression(written), written), table.columns)
        except QueryError as error:
            span = error.span or _NOWHERE
            name = written[span.start : span.end].strip("`")
            yield fault_of(error, InConfig("partitionBy", name))
    for name in clustering_of(relation):
        try:
            path = syntax.Path(_NOWHERE, (syntax.Name(_NOWHERE, name),))
            check_clustering([path], table.columns)
        except QueryError as error:
            yield fault_of(error, InConfig("clusterBy", name))


def key_faults(relation: Relation, table: Table) -> Iterator[Fault]:
    """Check the columns that `uniqueKey`, `checkColumns` and `updatedAt` name."""
    named = list(named_columns(relation.snapshot)) if relation.snapshot else []
    if relation.increment:
        named += [("uniqueKey", each) for each in relation.increment.unique_key]
    for key, written in named:
        path, place = column_path(written), InConfig(key, written)
        try:
            type = type_at(table, path)
        except QueryError as error:
            yield fault_of(error, place)
            continue
        if any(type_at(table, path[:depth]).kind == "ARRAY" for depth in range(1, len(path))):
            message = f"{key} names {written}, which is inside an array."
            yield Fault(message, "Name a column outside the array.", place, Code.TYPE_MISMATCH)
        elif key == "updatedAt" and type.kind not in (*UPDATED_AT_TYPES, "UNKNOWN"):
            message = f"updatedAt names {written}, which has type {type}."
            yield Fault(message, "CAST it to TIMESTAMP.", place, Code.TYPE_MISMATCH)
        elif key == "uniqueKey" and not type.is_comparable:
            message = f"The key {written} has type {type}, which = cannot compare."
            fix = "Make a key of another type, such as with TO_JSON_STRING."
            yield Fault(message, fix, place, Code.TYPE_MISMATCH)


def increment_faults(
    increment: Increment, stored: Table, new: Table, places: dict[str, InSql]
) -> Iterator[Fault]:
    """Compare the table that the first run creates with the rows that a later run adds."""
    if stored.is_open or new.is_open:
        return
    unknown = {c.name.lower() for t in (stored, new) for c in t.columns if c.type.holds("UNKNOWN")}
    before, after = (_as_columns(each, unknown) for each in (stored, new))
    difference, mode = compare(before, after), increment.on_schema_change

    def fault(column: str, message: str, is_error: bool, fix: str = _SAME_COLUMNS) -> Fault:
        place = places.get(column.partition(".")[0].lower()) or InConfig("type", "incremental")
        found = Fault(message, fix, place, code="incremental-forms-differ")
        return found if is_error else found._replace(severity="warning")

    for name in map(".".join, difference.removed):
        can_drop = mode == "synchronize" and "." not in name and not increment.protected
        outcome = "drop it from the table" if can_drop else "fail"
        message = f"Only the first run gives the column {name}, so a later run would {outcome}."
        if name.partition(".")[0].lower() in places:
            yield fault(name, message, not can_drop)
        else:
            message = f"An operation adds {name} to the table, so a later run would {outcome}."
            yield fault(name, message, not can_drop, "Give the query that column too.")
    for name in map(".".join, difference.added):
        if mode in ("ignore", "fail") and not (difference.removed and mode == "ignore"):
            outcome = "fail" if mode == "fail" else "leave it out"
            message = f"Only a later run gives the column {name}, and would {outcome}."
            yield fault(name, message, mode == "fail")
    for change in [*difference.incompatible, *difference.converted * (mode == "fail")]:
        fix = "CAST it to one type in both forms of the query."
        yield fault(change.partition(" ")[0], f"In a later run, {change}.", True, fix)


def _no_column(table: Table, path: Sequence[str]) -> QueryError:
    type, depth = _follow_path(_row_of(table), path)
    fields = type.element.fields
    advice = did_you_mean(path[depth], (name for name, _ in fields), "")
    message = f"{table.name} has no column {'.'.join(path)}"
    return QueryError(message, Code.UNKNOWN_NAME, fix=advice).among(fields)


def _missing_column(table: Table, path: Sequence[str]) -> Fault:
    return fault_of(_no_column(table, path), InConfig("columns", path[-1]))


def _row_of(table: Table) -> Type:
    return struct_of((column.name, column.type) for column in table.columns)


def _follow_path(type: Type, path: Sequence[str]) -> tuple[Type, int]:
    """Follow a path as far as it exists. Return the type there, and how many names matched."""
    for depth, name in enumerate(path):
        fields, key = type.element.fields, name.lower()
        if found := next((of for each, of in fields if each.lower() == key), None):
            type = found
        elif type.element.kind in ("UNKNOWN", "JSON") or (UNLISTED, UNKNOWN) in fields:
            return UNKNOWN, len(path)
        else:
            return type, depth
    return type, len(path)


def _as_columns(table: Table, untyped: set[str]) -> list[Column]:
    def column(name: str, type: Type) -> Column:
        fields = enumerate(type.element.fields, 1)
        within = tuple(column(each or f"_field_{at}", of) for at, (each, of) in fields)
        return Column(name, type.element.kind.partition(" ")[0], within, type.kind == "ARRAY")

    shown = (each for each in table.columns if not each.is_hidden)
    return [column(c.name, UNKNOWN if c.name.lower() in untyped else c.type) for c in shown]
