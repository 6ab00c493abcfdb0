"""GoogleSQL's types."""

from collections.abc import Iterable

from msgspec import Struct

from sqlbaton_compiler.sql.quoting import quote_if_needed


class Type(Struct, frozen=True, array_like=True):
    """A struct's fields may have empty names. An array has one field, its element."""

    kind: str
    fields: tuple[tuple[str, "Type"], ...] = ()

    def __str__(self) -> str:
        """As INFORMATION_SCHEMA spells it."""
        if self.kind not in ("ARRAY", "STRUCT"):
            return self.kind
        fields = (f"{name and quote_if_needed(name)} {type}".lstrip() for name, type in self.fields)
        return f"{self.kind}<{', '.join(fields)}>"

    @property
    def element(self) -> "Type":
        return self.fields[0][1] if self.kind == "ARRAY" else self

    @property
    def bound(self) -> "Type | None":
        """The type of a RANGE's start and end."""
        return Type(self.kind[6:-1]) if self.kind in RANGES else None

    def holds(self, *kinds: str) -> bool:
        if self.kind in kinds or not self.fields:
            return self.kind in kinds
        return any(type.holds(*kinds) for _, type in self.fields)

    @property
    def is_groupable(self) -> bool:
        return not self.holds("JSON", "GEOGRAPHY")

    @property
    def is_comparable(self) -> bool:
        return not self.holds("ARRAY", "JSON", "GEOGRAPHY")

    @property
    def is_orderable(self) -> bool:
        return self.kind not in ("ARRAY", "STRUCT", "JSON", "GEOGRAPHY")


BIGNUMERIC = Type("BIGNUMERIC")
BOOL = Type("BOOL")
BYTES = Type("BYTES")
COLLATED = Type("STRING COLLATE 'und:ci'")  # A STRING that compares without regard to case.
DATE = Type("DATE")
DATETIME = Type("DATETIME")
FLOAT64 = Type("FLOAT64")
GEOGRAPHY = Type("GEOGRAPHY")
INT64 = Type("INT64")
INTERVAL = Type("INTERVAL")
JSON = Type("JSON")
NUMERIC = Type("NUMERIC")
STRING = Type("STRING")
TIME = Type("TIME")
TIMESTAMP = Type("TIMESTAMP")
RANGES = ("RANGE<DATE>", "RANGE<DATETIME>", "RANGE<TIMESTAMP>")

NULL = Type("NULL")  # The type of a bare NULL, until its context gives it another.
UNKNOWN = Type("UNKNOWN")  # A type that the resolver cannot determine. It fits anywhere.
WORD = Type("WORD")  # The type of an argument that is a keyword, such as DAY or NFC.

_SCALARS = (BIGNUMERIC, BOOL, BYTES, DATE, DATETIME, FLOAT64, GEOGRAPHY, INT64, INTERVAL, JSON)
TYPE_NAMES = {
    **{type.kind: type for type in (*_SCALARS, NUMERIC, STRING, TIME, TIMESTAMP)},
    **dict.fromkeys(("INT", "SMALLINT", "INTEGER", "BIGINT", "TINYINT", "BYTEINT"), INT64),
    "BIGDECIMAL": BIGNUMERIC,
    "BOOLEAN": BOOL,
    "DECIMAL": NUMERIC,
}


def array_of(element: Type) -> Type:
    return Type("ARRAY", (("", element),))


def struct_of(fields: Iterable[tuple[str, Type]]) -> Type:
    return Type("STRUCT", tuple(fields))


def range_of(bound: Type) -> Type:
    return Type(f"RANGE<{bound}>")


def settled(type: Type) -> Type:
    """Replace the type of a bare NULL with INT64, at any depth."""
    if not type.fields:
        return INT64 if type.kind == "NULL" else type
    return Type(type.kind, tuple((name, settled(field)) for name, field in type.fields))


def spelled(type: Type) -> str | None:
    """A column's type as INFORMATION_SCHEMA gives it, or None if some of it is not known."""
    return None if type.holds("UNKNOWN") else str(type).replace(COLLATED.kind, STRING.kind)
