"""Writes a row's values as text, the same way in every output."""

from math import isfinite
from typing import Any

from msgspec import json

_JSON = json.Encoder(enc_hook=str, decimal_format="number")


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    encoded = _JSON.encode(for_json(value)).decode()
    return json.decode(encoded, type=str) if encoded.startswith('"') else encoded


def for_json(value: Any) -> Any:
    """Write NaN and the infinities as BigQuery does. A JSON encoder would write null."""
    match value:
        case dict():
            return {name: for_json(field) for name, field in value.items()}
        case list():
            return list(map(for_json, value))
        case float() if not isfinite(value):
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
    return value
