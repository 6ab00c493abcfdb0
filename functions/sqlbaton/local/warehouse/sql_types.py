"""How DuckDB holds each of GoogleSQL's types."""

from collections.abc import Iterable
from functools import cache

from sqlbaton.googlesql.types import COLLATED, GEOGRAPHY, RANGES, STRING, Type
from sqlbaton.local.warehouse.failures import Unsupported

# A table holds these as text, and a query turns that into a form that DuckDB can compare.
KEPT_AS_TEXT = ("BIGNUMERIC", *RANGES)
# Only BigQuery can compute with these. Locally their values are text, and can only be copied.
_LACKING = (GEOGRAPHY.kind, COLLATED.kind)
_HELD_AS = {
    **dict.fromkeys(_LACKING, "VARCHAR"),
    "BIGNUMERIC": "BIGNUM",  # A whole number of units of 1e-38.
    "BOOL": "BOOLEAN",
    "BYTES": "BLOB",
    "DATE": "DATE",
    "DATETIME": "TIMESTAMP",
    "FLOAT64": "DOUBLE",
    "INT64": "BIGINT",
    "INTERVAL": "INTERVAL",
    "JSON": "JSON",
    "NULL": "BIGINT",
    "NUMERIC": "DECIMAL(38, 9)",
    "STRING": "VARCHAR",
    "TIME": "TIME",
    "TIMESTAMP": "TIMESTAMPTZ",
}


@cache
def duckdb_type(type: Type, is_stored: bool = False) -> str:
    if type.kind == "ARRAY":
        return f"{duckdb_type(type.element, is_stored)}[]"
    if type.kind == "STRUCT":
        pairs = zip(keys_of(type), type.fields, strict=True)
        fields = (f"{duckdb_name(key)} {duckdb_type(of, is_stored)}" for key, (_, of) in pairs)
        return f"STRUCT({', '.join(fields)})"
    if is_stored and type.kind in KEPT_AS_TEXT:
        return "VARCHAR"
    if type.bound:  # An unbounded end is infinite.
        return f'STRUCT("start" {duckdb_type(type.bound)}, "end" {duckdb_type(type.bound)})'
    return _HELD_AS[type.kind]


def stored_type(type: Type) -> str:
    return duckdb_type(type, is_stored=True)


def is_stored_as_text(type: Type) -> bool:
    """Whether the type, or a type within it, is stored as text though it is not STRING."""
    return type.holds(*KEPT_AS_TEXT, *_LACKING)


def lacking_as_text(type: Type) -> Type:
    """Replace by STRING each type within this one that only BigQuery can compute with."""
    fields = tuple((name, lacking_as_text(of)) for name, of in type.fields)
    return STRING if type.kind in _LACKING else Type(type.kind, fields)


def refuse_lacking(*types: Type) -> None:
    """Refuse an operation that would have to understand values of a lacking type."""
    for type in types:
        for kind in _LACKING if type.holds(*_LACKING) else ():
            if type.holds(kind):
                raise Unsupported(f"the type {kind}")


@cache
def keys_of(struct: Type) -> list[str]:
    """What DuckDB calls a struct's fields."""
    return distinct_names((name for name, _ in struct.fields), "_field_")


def distinct_names(names: Iterable[str], prefix: str) -> list[str]:
    """Name by its position each entry that has no name or repeats one."""
    taken: dict[str, str] = {}
    for position, name in enumerate(names, 1):
        while not name or name.lower() in taken:
            name = f"{name}{prefix}{position}"
        taken[name.lower()] = name
    return list(taken.values())


def duckdb_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def duckdb_text(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted
