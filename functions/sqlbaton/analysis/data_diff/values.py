"""Matches two tables' columns, and writes each as a value that GoogleSQL can group and sort."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import structs

from sqlbaton.engine.planning.columns import by_name
from sqlbaton.engine.ports import Column
from sqlbaton_compiler.sql.quoting import quote_name

_NUMBERS = ("INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64")  # Each converts to those after it.
_SORTABLE = (*_NUMBERS, "BOOL", "BYTES", "DATE", "DATETIME", "TIME", "TIMESTAMP")


class SharedColumn(NamedTuple):
    """A column or a field that both tables have, with a type that holds the values of both."""

    name: str
    type: str
    fields: tuple["SharedColumn", ...]
    repeated: bool


class Mismatch(NamedTuple):
    path: str
    change: Literal["added", "removed", "retyped"]


def without_paths(columns: Sequence[Column], paths: Sequence[Sequence[str]]) -> tuple[Column, ...]:
    kept = []
    for column in columns:
        below = [path[1:] for path in paths if path[0].casefold() == column.name.casefold()]
        if all(below):
            kept.append(structs.replace(column, fields=without_paths(column.fields, below)))
    return tuple(kept)


def shared_columns(before: Sequence[Column], after: Sequence[Column]) -> tuple[SharedColumn, ...]:
    earlier = by_name(before)
    return tuple(
        SharedColumn(new.name, type, shared_columns(old.fields, new.fields), new.repeated)
        for new in after
        if (old := earlier.get(new.name.casefold())) and (type := _common_type(old, new))
    )


def mismatches(before: Sequence[Column], after: Sequence[Column]) -> Iterator[Mismatch]:
    """Yield the columns and fields that `shared_columns` leaves out."""
    unmatched = by_name(before)
    for new in after:
        old = unmatched.pop(new.name.casefold(), None)
        if old and _common_type(old, new):
            inner = mismatches(old.fields, new.fields)
            yield from (Mismatch(f"{new.name}.{path}", change) for path, change in inner)
        else:
            yield Mismatch(new.name, "retyped" if old else "added")
    yield from (Mismatch(old.name, "removed") for old in unmatched.values())


def comparable(sql: str, column: SharedColumn, geography_is_text: bool) -> str:
    """Write an expression whose results are not distinct exactly when the values are the same."""
    value = _normalize(sql, column, geography_is_text, depth=0)
    if column.type in _SORTABLE and not column.repeated:
        return value
    is_text = column.type in ("STRING", "JSON", "GEOGRAPHY") and not column.repeated
    # Compare as bytes, so that a collation cannot hide a change of case.
    return f"CAST({value if is_text else f'TO_JSON_STRING({value})'} AS BYTES)"


def _normalize(sql: str, column: SharedColumn, geography_is_text: bool, depth: int) -> str:
    """Write an expression whose JSON is the same for equal values, and differs for others."""
    if column.repeated:
        element, offset = f"element{depth}", f"offset{depth}"
        value = _normalize(element, column._replace(repeated=False), geography_is_text, depth + 1)
        elements = f"UNNEST({sql}) AS {element} WITH OFFSET AS {offset}"
        return f"ARRAY(SELECT AS STRUCT {value} AS v FROM {elements} ORDER BY {offset})"
    match column.type:
        case "STRUCT":
            values = (
                _normalize(f"{sql}.{quote_name(each.name)}", each, geography_is_text, depth)
                for each in column.fields
            )
            fields = (f"{value} AS f{n}" for n, value in enumerate(values))
            return f"IF({sql} IS NULL, NULL, STRUCT({', '.join(fields) or 'TRUE AS f'}))"
        case "JSON":  # JSON's null is not NULL.
            return f"IF({sql} IS NULL, NULL, TO_JSON_STRING({sql}))"
        case "GEOGRAPHY" if not geography_is_text:
            return f"ST_ASTEXT({sql})"
        case "FLOAT64":  # Adding 0 turns -0 into 0.
            return f"(CAST({sql} AS FLOAT64) + 0)"
        case "NUMERIC" | "BIGNUMERIC":
            return f"CAST({sql} AS {column.type})"
    return sql


def _common_type(old: Column, new: Column) -> str | None:
    # Ignore each type's length, precision and collation.
    kinds = {each.type.partition("(")[0].partition(" ")[0] for each in (old, new)}
    if old.repeated != new.repeated:
        return None
    if kinds <= set(_NUMBERS):
        return max(kinds, key=_NUMBERS.index)
    return kinds.pop() if len(kinds) == 1 else None
