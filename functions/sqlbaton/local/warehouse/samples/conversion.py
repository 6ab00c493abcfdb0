"""Turns a sample's staged columns into its table's, field by field at every depth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import structs

from sqlbaton.googlesql.types import BYTES, JSON, STRING, Type
from sqlbaton.local.warehouse.catalog import Field
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.files import JSON_NULL
from sqlbaton.local.warehouse.samples.forms import READINGS
from sqlbaton.local.warehouse.samples.inference import has_local_dates, infer_type, is_text, read_as
from sqlbaton.local.warehouse.samples.schemas import FieldPath, Schema
from sqlbaton.local.warehouse.samples.survey import Cells, Finding
from sqlbaton.local.warehouse.sql_types import duckdb_text, is_stored_as_text
from sqlbaton.local.warehouse.writer.casts import cast
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.outputs import as_stored, fitted, from_stored
from sqlbaton.local.warehouse.writer.values import (
    Named,
    Value,
    each,
    failure,
    fields,
    null,
    rebuilt,
)

# What a Parquet column may be declared as, besides its own type.
_DECLARABLE = {
    "INT64": ("NUMERIC", "FLOAT64", "STRING"),
    "NUMERIC": ("FLOAT64", "STRING"),
    "FLOAT64": ("NUMERIC",),
    "BYTES": ("STRING",),
    "DATE": ("DATETIME", "TIMESTAMP", "STRING"),
    "TIMESTAMP": ("DATETIME",),
}
_FROM_BASE64 = "from_base64(rpad(replace(replace({0}, '-', '+'), '_', '/'), "
_FROM_BASE64 += "((strlen({0}) + 3) // 4 * 4)::INTEGER, '='))"


def texts_of(columns: Sequence[Named], schema: Schema, format: str) -> dict[FieldPath, Cells]:
    """Find the staged text that must be surveyed, to infer its type or choose how to read it."""

    def walk(value: Value, path: FieldPath) -> Iterator[tuple[FieldPath, Cells]]:
        if value.type.kind == "STRUCT":
            for name, member in fields(value):
                yield from walk(member, (*path, name.lower()))
        elif value.type.kind == "ARRAY":
            element = f"_element{len(path)}"
            for at, cells in walk(Value(element, value.type.element), path):
                mapped = f"list_transform({value.sql}, lambda {element}: {cells.sql})"
                yield at, Cells(f"flatten({mapped})" if cells.is_list else mapped, is_list=True)
        elif _is_surveyed(value.type, schema.type_at(path), format):
            yield path, Cells(_as_text(value), is_list=False)

    return dict(each for name, value in columns for each in walk(value, (name.lower(),)))


@dataclass
class Conversion:
    schema: Schema
    format: str
    findings: Mapping[FieldPath, Sequence[Finding]]
    text_paths: set[FieldPath] = field(default_factory=set)  # Undeclared fields that hold text.

    def columns(self, staged: Sequence[Named]) -> list[tuple[Field, Value]]:
        converted = []
        for name, value in self._members(staged, [c.name for c in self.schema.columns], (), ""):
            declared = self.schema.fields.get((name.lower(),), Field(name, value.type))
            limits = () if value.type.fields else declared.limits
            column = structs.replace(declared, type=value.type, limits=limits)
            converted.append((column, fitted(value, Field(name, value.type))))
        return converted

    def _members(
        self, given: Sequence[Named], declared: Sequence[str], path: FieldPath, prefix: str
    ) -> list[Named]:
        values = {name.lower(): value for name, value in given}
        members = []
        for name in in_order([name for name, _ in given], declared, self.format):
            at = (*path, name.lower())
            wanted = self.schema.type_at(at)
            if name.lower() in values:
                value = self._value(values[name.lower()], wanted, at, prefix + name)
            else:
                value = null(self.schema.fields[at].type)
            if wanted and self.schema.fields[at].required:
                fail = failure(f"{prefix}{name} is REQUIRED, and has no value")
                value = Value(f"coalesce({value.sql}, {fail})", value.type)
            members.append(Named(name, value))
        return members

    def _value(self, value: Value, wanted: Type | None, path: FieldPath, name: str) -> Value:
        kind = value.type.kind
        if kind == "ARRAY" and (wanted is None or wanted.kind == kind):
            return each(value, partial(self._element, wanted and wanted.element, path, name))
        if kind == "STRUCT" and (wanted is None or wanted.kind == kind):
            names = [member for member, _ in wanted.fields] if wanted else []
            return rebuilt(
                value, lambda whole: self._members(fields(whole), names, path, f"{name}.")
            )
        if wanted is None:
            return self._undeclared(value, path, name)
        limits = self.schema.fields[path].limits
        value = self._declared(value, wanted, path, name)
        return fitted(value, Field(name, wanted, limits=limits)) if limits else value

    def _element(self, wanted: Type | None, path: FieldPath, name: str, element: Value) -> Value:
        if element.type == JSON == wanted:
            element = Value(f"coalesce({element.sql}, 'null')", JSON)
        return self._value(element, wanted, path, name)

    def _undeclared(self, value: Value, path: FieldPath, name: str) -> Value:
        findings = self.findings.get(path, ())
        type = infer_type(name, findings, is_quoted=self.format == "json")
        if type != STRING and not (len(path) > 1 and has_local_dates(findings)):
            return read_as(type, _as_text(value), name, findings)
        if value.type == STRING and is_text(findings):
            self.text_paths.add(path)
        return _parsed(value) if value.type == JSON else value

    def _declared(self, value: Value, wanted: Type, path: FieldPath, name: str) -> Value:
        if is_stored_as_text(wanted) and not wanted.fields and value.type.kind != "ARRAY":
            return as_stored(from_stored(Value(f"{value.sql}::VARCHAR", wanted)))
        if wanted == JSON and value.type in (JSON, STRING):
            return _parsed(value)
        if value.type == wanted:
            return value
        if value.type == STRING and wanted in READINGS:
            return read_as(wanted, value.sql, name, self.findings[path])
        if (value.type, wanted) == (STRING, BYTES) and self.format != "parquet":
            return Value(_FROM_BASE64.format(value.sql), BYTES)
        if wanted.kind in _DECLARABLE.get(value.type.kind, ()):
            return cast(value, wanted)
        if self.format == "csv":
            raise LocalError(f"column {name} is declared as {wanted}, which needs JSON or Parquet")
        raise LocalError(
            f"column {name} is declared as {wanted}, but the file has {value.type}. "
            "Correct the type in the .schema.json file"
        )


def in_order(found: Sequence[str], declared: Sequence[str], format: str) -> list[str]:
    """The declared names have the schema's order and spelling, and the others keep their places.

    A CSV or Parquet file has an order of its own, which only a complete schema overrides.
    """
    spelled = {name.lower(): name for name in declared}
    present = {name.lower() for name in found}
    names = [*found, *(name for name in declared if name.lower() not in present)]
    if format != "json" and not present <= spelled.keys():
        return [spelled.get(name.lower(), name) for name in names]
    listed = iter(declared)
    return [next(listed) if name.lower() in spelled else name for name in names]


def _is_surveyed(staged: Type, declared: Type | None, format: str) -> bool:
    if declared:
        return staged == STRING and declared.element in READINGS
    return staged in (STRING, JSON) and format != "parquet"


def _as_text(value: Value) -> str:
    """A JSON field is staged as JSON if its values differ in kind, as 1.5 and "NaN" do."""
    return f"json_extract_string({value.sql}, '$')" if value.type == JSON else value.sql


def _parsed(value: Value) -> Value:
    text = f"nullif({value.sql}::VARCHAR, '')"
    text = f"CASE WHEN {text} = {duckdb_text(JSON_NULL)} THEN 'null' ELSE {text} END"
    return call("PARSE_JSON", Value(text, STRING))
