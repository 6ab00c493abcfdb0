"""Compares a query's columns with a table's, at every depth, and fits values to the table's."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from sqlbaton.engine.ports import Column
from sqlbaton_compiler.sql.quoting import quote_name

Path = tuple[str, ...]

# What BigQuery converts when it writes a value, as (the query's type, the table's).
_CONVERSIONS = frozenset(
    {("INT64", "NUMERIC"), ("INT64", "BIGNUMERIC"), ("NUMERIC", "BIGNUMERIC"), ("DATE", "DATETIME")}
    | {("INT64", "FLOAT64"), ("NUMERIC", "FLOAT64"), ("BIGNUMERIC", "FLOAT64")}
)


@dataclass
class Difference:
    """How a query differs from a table. The order of top-level columns never matters."""

    added: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    reordered: list[Path] = field(default_factory=list)  # Structs with fields in another order.
    converted: list[str] = field(default_factory=list)  # These two hold phrases for messages.
    incompatible: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        parts = {
            "Added": join_paths(self.added),
            "Removed": join_paths(self.removed),
            "Fields in another order": join_paths(self.reordered),
            "Of another type": ", ".join([*self.incompatible, *self.converted]),
        }
        return " ".join(f"{title}: [{names}]." for title, names in parts.items() if names)

    @property
    def reshaped(self) -> set[str]:
        """The top-level columns, in lower case, whose fields do not line up by position."""
        nested = (path for path in (*self.added, *self.removed) if len(path) > 1)
        return {path[0].casefold() for path in (*nested, *self.reordered)}


def join_paths(paths: Iterable[Path]) -> str:
    return ", ".join(map(".".join, paths))


def by_name(columns: Iterable[Column]) -> dict[str, Column]:
    return {column.name.casefold(): column for column in columns}


def find(columns: Sequence[Column], path: Sequence[str]) -> Column | None:
    column = by_name(columns).get(path[0].casefold())
    return find(column.fields, path[1:]) if column and path[1:] else column


def has_equality(column: Column) -> bool:
    """Whether `=` can compare the column's values."""
    is_plain = not column.repeated and column.type not in ("JSON", "GEOGRAPHY")
    return is_plain and all(map(has_equality, column.fields))


def type_sql(column: Column) -> str:
    fields = ", ".join(f"{quote_name(each.name)} {type_sql(each)}" for each in column.fields)
    one = f"STRUCT<{fields}>" if column.fields else column.type
    return f"ARRAY<{one}>" if column.repeated else one


def compare(stored: Sequence[Column], new: Sequence[Column]) -> Difference:
    difference = Difference()
    _compare(stored, new, (), False, difference)
    return difference


def widened(stored: Sequence[Column], new: Sequence[Column]) -> tuple[Column, ...]:
    """Add to the stored columns, at every depth, those that only the query has."""
    unmatched = by_name(_named_like(stored, new))
    kept = []
    for column in stored:
        twin = unmatched.pop(column.name.casefold(), None)
        fields = widened(column.fields, twin.fields) if twin and column.fields else column.fields
        kept.append(structs.replace(column, fields=fields))
    return (*kept, *unmatched.values())


def common_columns(stored: Sequence[Column], new: Sequence[Column]) -> tuple[Column, ...]:
    """Keep the stored columns and nested fields that the query also has."""
    given = by_name(new)
    return tuple(
        structs.replace(
            each, fields=common_columns(each.fields, _named_like(each.fields, twin.fields))
        )
        for each in stored
        if (twin := given.get(each.name.casefold()))
    )


def by_field_name(value: str, column: Column, given: Column | None, depth: int = 0) -> str:
    """Rebuild a value in the column's order of fields, since BigQuery assigns them by position.

    `given` describes the value. A field that the value lacks becomes NULL.
    """
    if given is None:
        return f"CAST(NULL AS {type_sql(column)})"
    if not column.fields or _is_unnamed(column.fields):
        return value
    item = f"sqlbaton_item_{depth}" if column.repeated else value
    fields = ", ".join(
        f"{by_field_name(f'{item}.{name}', each, twin, depth + 1)} AS {name}"
        for each in column.fields
        for name, twin in [(quote_name(each.name), find(given.fields, [each.name]))]
    )
    struct = f"IF({item} IS NULL, NULL, STRUCT({fields}))"
    if not column.repeated:
        return struct
    items = f"UNNEST({value}) AS {item} WITH OFFSET AS sqlbaton_offset"
    return f"ARRAY(SELECT {struct} FROM {items} ORDER BY sqlbaton_offset)"


def _compare(
    stored: Sequence[Column], new: Sequence[Column], above: Path, in_array: bool, into: Difference
) -> None:
    old, now = by_name(stored), by_name(_named_like(stored, new) if above else new)
    into.added += [(*above, each.name) for name, each in now.items() if name not in old]
    into.removed += [(*above, each.name) for name, each in old.items() if name not in now]
    order = [*old, *(name for name in now if name not in old)]
    if above and list(now) != [name for name in order if name in now]:
        into.reordered.append(above)
    for before, after in ((each, now[name]) for name, each in old.items() if name in now):
        path, is_in_array = (*above, before.name), in_array or before.repeated
        kinds = after.type.partition("(")[0], before.type.partition("(")[0]
        if before.repeated == after.repeated and kinds[0] == kinds[1]:
            _compare(before.fields, after.fields, path, is_in_array, into)
            continue
        converts = kinds in _CONVERSIONS and not (is_in_array or after.repeated)
        change = f"{'.'.join(path)} is {type_sql(after)} and not {type_sql(before)}"
        (into.converted if converts else into.incompatible).append(change.replace("`", ""))


def _named_like(stored: Sequence[Column], new: Sequence[Column]) -> Sequence[Column]:
    """Name the fields of an unnamed struct, such as `(1, 2)`, after the stored fields."""
    if len(stored) != len(new) or not _is_unnamed(new):
        return new
    named = [structs.replace(b, name=a.name) for a, b in zip(stored, new, strict=True)]
    return new if compare(stored, named).reshaped else named


def _is_unnamed(fields: Sequence[Column]) -> bool:
    return all(re.fullmatch(r"_field_\d+", each.name) for each in fields)
