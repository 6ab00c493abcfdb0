"""Converts a row from tabledata.list to a line of a JSON sample, with no loss."""

import json
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import isfinite
from typing import Any

import msgspec

from sqlbaton.gcp.bigquery_tables import Field
from sqlbaton.local.warehouse.samples.files import JSON_NULL
from sqlbaton_compiler.model.errors import Diagnostic, UserError

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
_MICROSECONDS = re.compile(r"(?<=[\[ ])-?\d+(?=[,)])")  # A bound of a RANGE<TIMESTAMP>.


def line_of(row: Any, fields: Sequence[Field]) -> bytes:
    return msgspec.json.encode(_record(row, fields)) + b"\n"


def _record(row: Any, fields: Sequence[Field]) -> dict[str, object]:
    # Cells have no names, so an extra cell might belong to a guarded column.
    if len(row["f"]) != len(fields):
        message = "BigQuery sent other fields than those that were asked for."
        raise UserError(Diagnostic(message, "Pull again.", code="schema-changed"))
    return {f["name"]: _cell(cell["v"], f) for f, cell in zip(fields, row["f"], strict=True)}


def _cell(value: Any, field: Field) -> object:
    if field.get("mode") == "REPEATED":
        return [_value(element["v"], field) for element in value or ()]
    return _value(value, field)


def _value(text: Any, field: Field) -> object:
    if text is None:
        return None
    match field["type"]:
        case "RECORD" | "STRUCT":
            return _record(text, field["fields"])
        case "INTEGER" | "INT64":
            return int(text)
        case "FLOAT" | "FLOAT64":
            return float(text) if isfinite(float(text)) else json.dumps(float(text))
        case "BOOLEAN" | "BOOL":
            return text.lower() == "true"
        case "JSON":  # As text, so that no number passes through a float.
            one_line = msgspec.json.format(text, indent=-1)
            return msgspec.Raw(JSON_NULL if one_line == "null" else one_line)
        case "TIMESTAMP":
            return _instant(text)
        case "RANGE" if field["rangeElementType"]["type"] == "TIMESTAMP":
            return _MICROSECONDS.sub(lambda bound: _instant(bound[0]), text)
    return text


def _instant(microseconds: str) -> str:
    return f"{_EPOCH + timedelta(microseconds=int(microseconds))} UTC"
