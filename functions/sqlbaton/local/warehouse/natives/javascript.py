"""Runs JavaScript functions in the compiler's sandbox, with BigQuery's encoding of values."""

import base64
import json
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.natives.conversions import numeric_to_text
from sqlbaton.local.warehouse.natives.registry import decode_type, native, typed_arguments
from sqlbaton.local.warehouse.sql_types import keys_of
from sqlbaton_compiler.javascript import v8
from sqlbaton_compiler.model.options import MEMORY_LIMIT_MB, TIME_LIMIT_SECONDS

SCALARS = (
    "BOOL",
    "BYTES",
    "FLOAT64",
    "INT64",
    "NUMERIC",
    "BIGNUMERIC",
    "STRING",
    "DATE",
    "TIMESTAMP",
    "JSON",
)
# Takes the user's parameters and code.
# A value comes in as [how to make it, from what], and each scalar goes out as text.
_WRAPPER = """((parameters, code) => {
  let f;
  const makers = {Date: x => new Date(x), Number, JSON: JSON.parse, Array: xs => xs.map(make),
    Timestamp: ([x, microsecond]) => Object.defineProperty(
      new Date(x), "microsecond", {value: microsecond, writable: true}),
    Object: pairs => Object.fromEntries(pairs.map(([key, x]) => [key, make(x)]))};
  const make = x => Array.isArray(x) ? makers[x[0]](x[1]) : x;
  const written = (x, [kind, fields]) => {
    if (x === null || x === undefined) return null;
    if (kind === "STRUCT") return fields.map(([name, type]) => written(x[name], type));
    if (kind === "ARRAY" && typeof x !== "object") throw new TypeError("The result is no array");
    if (kind === "ARRAY") return Array.from(x, each => written(each, fields[0][1]));
    if (kind === "JSON") return JSON.stringify(x);
    if (kind === "DATE") return x.toISOString().slice(0, 10);
    if (kind === "TIMESTAMP")
      return x.toISOString().replace("Z", `${String(x.microsecond ?? 0).padStart(3, 0)}Z`);
    if (kind === "INT64" && typeof x === "number") return BigInt(Math.round(x)).toString();
    return String(kind === "BOOL" ? Boolean(x) : kind === "FLOAT64" ? Number(x) : x)
      .toWellFormed();
  };
  return request => {
    const [given, returns] = JSON.parse(request);
    const reply = result => JSON.stringify({result: written(result, returns)});
    const failure = error => JSON.stringify({error: String(error).toWellFormed()});
    try {
      f ??= new Function(parameters, code);
      const result = f(...given.map(make));
      return result instanceof Promise ? result.then(reply).catch(failure) : reply(result);
    } catch (error) {
      return failure(error);
    }
  };
})"""


@native
def javascript(*arguments: Any) -> str | None:
    """The fifth argument only tells DuckDB whether two calls may differ."""
    name, source, returns, is_safe = arguments[:4]
    given = [_encoded(*each) for each in typed_arguments(arguments[5:])]
    request = json.dumps([given, json.loads(returns)])
    try:
        answer = json.loads(
            v8.call(f"{_WRAPPER}(...{source})", request, TIME_LIMIT_SECONDS, MEMORY_LIMIT_MB)
        )
    except v8.Stopped as reason:
        raise LocalError(f"The JavaScript function {name} {reason}.") from None
    if "error" in answer and not is_safe:
        raise QueryError(f"{answer['error']} in the JavaScript function {name}")
    return json.dumps({"result": _keyed(decode_type(returns), answer.get("result"))})


def _encoded(type: Type, value: Any) -> Any:
    if value is None or type.kind in ("BOOL", "STRING"):
        return value
    match type.kind:
        case "ARRAY":
            return ["Array", [_encoded(type.element, each) for each in value]]
        case "STRUCT":
            pairs = zip(type.fields, value.values(), strict=True)
            return ["Object", [(name, _encoded(of, each)) for (name, of), each in pairs]]
        case "FLOAT64":
            return ["Number", json.dumps(value)]
        case "NUMERIC" | "BIGNUMERIC":
            digits = numeric_to_text(Decimal(value))
            return (
                ["Number", digits] if "." not in digits and float(digits) == int(digits) else digits
            )
        case "DATE":
            return ["Date", datetime.combine(value, time(), UTC).isoformat()]
        case "TIMESTAMP":
            instant = value.astimezone(UTC).isoformat(timespec="milliseconds")
            return ["Timestamp", [instant, value.microsecond % 1000]]
        case "JSON":
            return ["JSON", value]
    return base64.b64encode(value).decode() if type.kind == "BYTES" else str(value)


def _keyed(type: Type, value: Any) -> Any:
    """Give a struct's fields the names that DuckDB has for them."""
    if value is None or not type.fields:
        return value
    if type.kind == "ARRAY":
        return [_keyed(type.element, each) for each in value]
    parts = zip(keys_of(type), type.fields, value, strict=True)
    return {key: _keyed(of, each) for key, (_, of), each in parts}
