"""The names that a FROM clause or a pipe operator brings into scope."""

from collections.abc import Sequence
from functools import cached_property, reduce
from textwrap import shorten
from typing import NamedTuple

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import CURSOR, Code, QueryError, Span
from sqlbaton.googlesql.syntax import Name
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import UNKNOWN, Type, struct_of
from sqlbaton_compiler.model.errors import did_you_mean


class Entry(NamedTuple):
    """A column in scope. In a value table of structs, each field is an entry."""

    name: str
    column: Column
    position: int | None = None
    is_hidden: bool = False

    def at(self, span: Span) -> Expression:
        whole = tree.Reference(span, self.column.type, column=self.column)
        return whole if self.position is None else field_at(whole, self.position, span)


class Range(NamedTuple):
    """One item of a FROM clause. In a value table, each row is `value`."""

    name: str
    entries: Sequence[Entry]
    value: Column | None = None

    def row(self, span: Span) -> Expression:
        if self.value:
            return tree.reference(self.value, span)
        return row_of([(e.name, e.at(span)) for e in self.entries if not e.is_hidden], span)


class Names:
    def __init__(self, entries: Sequence[Entry] = (), ranges: Sequence[Range] = ()) -> None:
        self.entries = entries
        self.ranges = ranges

    def __add__(self, other: "Names") -> "Names":
        return Names([*self.entries, *other.entries], [*self.ranges, *other.ranges])

    @property
    def star(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.is_hidden]

    @property
    def types(self) -> list[tuple[str, Type]]:
        return [(entry.name, entry.at(entry.column.span).type) for entry in self.entries]

    @cached_property
    def by_name(self) -> dict[str, list[Entry]]:
        index: dict[str, list[Entry]] = {}
        for entry in self.entries:
            index.setdefault(entry.name.lower(), []).append(entry)
        return index

    def range(self, name: str, by_last_part: bool = True) -> Range | None:
        """Find a FROM item. A table quoted as `a.b.c` matches that whole name, or else `c`."""
        key = name.lower()
        found = [each for each in self.ranges if each.name.lower() == key]
        if not found and by_last_part:
            found = [each for each in self.ranges if each.name.lower().endswith(f".{key}")]
        if len(found) > 1:
            message = f"Duplicate table alias {name} in the same FROM clause"
            raise QueryError(message, Code.DUPLICATE_NAME)
        return found[0] if found else None

    def find_range(self, path: Sequence[Name]) -> tuple[Range, Sequence[Name]] | None:
        """The FROM item that a path starts with, and the rest of the path."""
        found = self.by_name.get(path[0].text.lower(), ())
        if len(path) == 1:
            may_be_column = bool(found) or UNLISTED in self.by_name
        else:
            may_be_column = any(e.at(path[0].span).type.kind in ("STRUCT", "JSON") for e in found)
        if within := self.range(path[0].text, by_last_part=not may_be_column):
            return within, path[1:]
        for length in range(len(path), 1, -1):
            if within := self.range(".".join(n.text for n in path[:length]), by_last_part=False):
                return within, path[length:]
        return None

    def find(self, path: Sequence[Name]) -> tuple[Expression, Sequence[Name]] | None:
        """What the start of a path certainly means here, and the fields that follow."""
        head = path[0]
        if not (found := self.find_range(path)):
            entries = self.by_name.get(head.text.lower())
            return (the_one(entries, head).at(head.span), path[1:]) if entries else None
        within, rest = found
        if within.value or not rest:
            return within.row(Span(head.span.start, path[-len(rest) - 1].span.end)), rest
        key, span = rest[0].text.lower(), Span(head.span.start, rest[0].span.end)
        if entries := [entry for entry in within.entries if entry.name.lower() == key]:
            return the_one(entries, rest[0]).at(span), rest[1:]
        own = Names(within.entries)
        if key != CURSOR and (guesses := own.guesses([Name(span, rest[0].text), *rest[1:]])):
            return one_of(guesses), ()
        advice = did_you_mean(key, (entry.name for entry in within.entries), "")
        message = f"Name {rest[0].text} not found inside {within.name}"
        raise QueryError(message, Code.UNKNOWN_NAME, rest[0].span, advice).among(own.types)

    def guesses(self, path: Sequence[Name]) -> list[Expression]:
        """What a path would mean in each table whose columns are not known."""
        unlisted = self.by_name.get(UNLISTED, ())
        return [reduce(field, path, entry.at(path[0].span)) for entry in unlisted]


def table_names(name: str, columns: Sequence[Column], is_value: bool = False) -> Names:
    """The names of rows that have these columns."""
    if not is_value:
        entries = [Entry(column.name, column) for column in columns]
        return Names(entries, [Range(name, entries)] if name else [])
    [row] = columns
    entries = [Entry(UNLISTED if row.type == UNKNOWN else name, row)]
    if row.type.kind == "STRUCT":
        entries = [Entry(each, row, at) for at, (each, _) in enumerate(row.type.fields)]
    return Names(entries, [Range(name, entries, row)])


def the_one(entries: Sequence[Entry], name: Name) -> Entry:
    if len(entries) > 1:
        raise QueryError(f"Column name {name.text} is ambiguous", Code.AMBIGUOUS_NAME, name.span)
    return entries[0]


def one_of(guesses: Sequence[Expression]) -> Expression:
    return guesses[0] if len(guesses) == 1 else tree.Unknown(guesses[0].span, UNKNOWN, (*guesses,))


def row_of(fields: Sequence[tuple[str, Expression]], span: Span) -> Expression:
    """Make a struct. Its type is UNKNOWN if its list of fields is incomplete."""
    type = struct_of((name, value.type) for name, value in fields)
    row = tree.Row(span, type, tuple(value for _, value in fields))
    is_open = any(name == UNLISTED for name, _ in fields)
    return tree.Cast(span, UNKNOWN, (row,)) if is_open else row


def field_at(of: Expression, position: int, span: Span) -> Expression:
    name, type = of.type.fields[position]
    return tree.Field(span, type, (of,), name=name, position=position)


def field(of: Expression, name: Name) -> Expression:
    """Read a field of a struct or a member of a JSON object."""
    span, type, key = Span(of.span.start, name.span.end), of.type, name.text.lower()
    if type.kind in ("UNKNOWN", "JSON"):
        return tree.Field(span, type, (of,), name=name.text)
    if type.kind != "STRUCT":
        message = f"Cannot access field {name.text} on a value with type {type}"
        advice = "UNNEST the array, or take one of its elements." * (type.kind == "ARRAY")
        raise QueryError(message, Code.UNKNOWN_FIELD, name.span, advice)
    found = [at for at, (each, _) in enumerate(type.fields) if each.lower() == key]
    if len(found) > 1:
        message = f"Field name {name.text} is ambiguous in {type}"
        raise QueryError(message, Code.AMBIGUOUS_NAME, name.span)
    if not found:
        advice = did_you_mean(key, (each for each, _ in type.fields), "")
        shown = shorten(str(type), 100, placeholder=" …>")
        message = f"Field name {name.text} does not exist in {shown}"
        raise QueryError(message, Code.UNKNOWN_FIELD, name.span, advice).among(type.fields)
    return field_at(of, found[0], span)
