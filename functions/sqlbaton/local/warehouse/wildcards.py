"""The tables that a wildcard matches, as one table. Columns and fields match by name."""

from collections.abc import Collection, Sequence
from functools import reduce
from typing import NamedTuple

from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton.googlesql.resolver.coercion import coercible, of_type, supertype
from sqlbaton.googlesql.types import STRING, Type, array_of, struct_of
from sqlbaton.local.warehouse.catalog import Field, Key, Relation
from sqlbaton.local.warehouse.writer.casts import cast
from sqlbaton.local.warehouse.writer.outputs import Source, stored_columns
from sqlbaton.local.warehouse.writer.relations import chained
from sqlbaton.local.warehouse.writer.values import (
    Named,
    Value,
    each,
    failure,
    fields,
    listed,
    null,
    rebuilt,
    text,
)

_SUFFIX = TableColumn("_TABLE_SUFFIX", STRING, is_hidden=True)
_OF_EMPTY_SAMPLES = ("JSON", "STRING")  # What a sample's field is read as if it has no value.
_PRINTED_AS_WRITTEN = ("INT64", "DATE")  # Types whose values cast back to the sample's text.


class _Shard(NamedTuple):
    key: Key
    table: Relation
    texts: Collection[str]  # The paths at which some sample of the wildcard has text.


def union_of(pattern: Key, tables: dict[Key, Relation], declared: Sequence[Field]) -> Source:
    """The newest table gives the columns. Each sample adds its own, as a sample may lack some."""
    newest = max(reversed(tables.values()), key=lambda table: table.created_at)
    samples = [table for table in tables.values() if table.sample]
    listed_too = [declared] if newest.sample else []  # A sample may have a schema of its own.
    schemas = [*(table.columns for table in [newest, *samples]), *listed_too]
    rows = (struct_of((c.name, c.type) for c in columns) for columns in schemas if columns)
    texts = {path for table in samples for path in table.text_paths}
    row = _with_texts(reduce(_merge_types, rows), texts, "")
    columns = *(TableColumn(name, type) for name, type in row.fields), *newest.pseudocolumns
    row, shards = struct_of((each.name, each.type) for each in columns), []
    for key, table in tables.items():
        values = [
            value
            for _, value in _by_name(stored_columns(table), row, _Shard(key, table, texts), "")
        ]
        suffix = text(key.name.removeprefix(pattern.name.removesuffix("*")))
        shards.append(f"(SELECT {listed([*values, suffix])} FROM {key.duckdb})")
    return Source(str(pattern), (*columns, _SUFFIX), chained(shards, "UNION ALL"))


def without_tables(
    pattern: Key, declared: Sequence[Field], hidden: Sequence[TableColumn]
) -> Source:
    """A wildcard that has a schema file, and no sample with rows."""
    columns = *(TableColumn(each.name, each.type) for each in declared), *hidden, _SUFFIX
    return Source(
        str(pattern), columns, f"(SELECT {listed(null(c.type) for c in columns)} LIMIT 0)"
    )


def _with_texts(type: Type, texts: Collection[str], path: str) -> Type:
    """A field that holds "a" in one sample is a STRING, though another has only "1"."""
    if type.kind == "ARRAY":
        return array_of(_with_texts(type.element, texts, path))
    if type.kind == "STRUCT":
        return struct_of((n, _with_texts(t, texts, _within(path, n))) for n, t in type.fields)
    return STRING if path.lower() in texts else type


def _within(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _merge_types(first: Type, second: Type) -> Type:
    if first.kind == second.kind == "ARRAY":
        return array_of(_merge_types(first.element, second.element))
    if first.kind == second.kind == "STRUCT":
        found: dict[str, tuple[str, Type]] = {}
        for name, type in (*first.fields, *second.fields):
            spelled, known = found.get(name.lower(), (name, type))
            found[name.lower()] = spelled, _merge_types(known, type)
        return first if first == second else struct_of(found.values())
    common = supertype([of_type(first), of_type(second)])
    return common or (second if first.kind in _OF_EMPTY_SAMPLES else first)


def _by_name(given: list[Named], to: Type, shard: _Shard, path: str) -> list[Named]:
    values = {name.lower(): value for name, value in given}
    return [
        Named(n, _convert(values.get(n.lower()) or null(type), type, shard, _within(path, n)))
        for n, type in to.fields
    ]


def _convert(value: Value, to: Type, shard: _Shard, path: str) -> Value:
    if value.type == to:
        return value
    if value.type.kind == to.kind == "ARRAY":
        return each(value, lambda element: _convert(element, to.element, shard, path))
    if value.type.kind == to.kind == "STRUCT":
        return rebuilt(value, lambda whole: _by_name(fields(whole), to, shard, path))
    if coercible(of_type(value.type), to):
        return cast(value, to)
    is_text = shard.table.sample and to == STRING and path.lower() in shard.texts
    if is_text and value.type.kind in _PRINTED_AS_WRITTEN:
        return cast(value, STRING)
    problem = f"{shard.key}: column {path} has type {value.type}, where another table has {to}"
    if shard.table.sample:
        problem += ". Declare the type in one schema file, such as events_.schema.json for events_*"
    # Only a query that reads such a value fails.
    fail = failure(problem)
    return Value(f"CASE WHEN {value.sql} IS NOT NULL THEN {fail} ELSE {null(to).sql} END", to)
