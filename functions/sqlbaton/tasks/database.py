"""A task's `default_db`. Its host runs the SQL, with the action's reservation and labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from math import isfinite
from secrets import token_hex
from typing import Any

from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.quoting import quote_name, quote_text
from sqlbaton_compiler.sql.tokens import splice, tokens

Row = Mapping[str, Any]

_BATCH_BYTES = 800_000  # BigQuery takes 1 MB of SQL.
_EXPIRY = "expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)"
_TYPES: dict[type, str] = {
    bool: "BOOL",
    int: "INT64",
    float: "FLOAT64",
    str: "STRING",
    bytes: "BYTES",
    datetime: "DATETIME",
    date: "DATE",
    time: "TIME",
}
_NARROWER = {"FLOAT64": ("INT64",), "NUMERIC": ("INT64",), "BIGNUMERIC": ("INT64", "NUMERIC")}


class Database:
    def __init__(self, ask: Callable[[str, str], Any], default_dataset: str) -> None:
        self._ask = ask
        self._default_dataset = default_dataset

    def execute(self, script: str) -> None:
        self._ask("execute", script)

    def read_data(self, query: str, **params: Any) -> list[dict[str, Any]]:
        """Run a query and give its rows. `:name` or `@name` stands for a keyword's value."""
        rows: list[dict[str, Any]] = self._ask("read", _bind_parameters(query, params))
        return rows

    def read_data_stream(self, query: str, **params: Any) -> Iterator[dict[str, Any]]:
        return iter(self.read_data(query, **params))

    def load_data(
        self,
        table: str,
        data: Iterable[Row],
        db: str | None = None,
        schema: str | None = None,
        batch_size: int | None = None,
        replace: bool = False,
    ) -> int:
        """Add rows to a table, creating it if need be, or replace it: all of them or none."""
        rows = list(data)
        path = [*filter(None, (db, schema)), *table.replace("`", "").split(".")]
        name = ".".join(path if len(path) > 1 else [self._default_dataset, *path])
        target = quote_name(name)
        if not rows:
            if replace and self._ask("exists", name):
                self.execute(f"TRUNCATE TABLE {target}")
        elif self._ask("is_protected", name):
            self.execute(_direct_load(target, rows, replace))
        else:
            self._load_through_staging(name, rows, replace)
        return len(rows)

    def _load_through_staging(self, name: str, rows: Sequence[Row], replace: bool) -> None:
        target = quote_name(name)
        with self._staging_table(name, rows) as staging:
            if replace:
                self.execute(f"CREATE OR REPLACE TABLE {target} AS SELECT * FROM {staging}")
                return
            if not self._ask("exists", name):
                self.execute(f"CREATE TABLE {target} AS SELECT * FROM {staging} WHERE FALSE")
            # A column of only None is staged as STRING, whereas a bare NULL fits any type.
            columns = _columns_of(rows)
            values = (
                quote_name(column) if any(row.get(column) is not None for row in rows) else "NULL"
                for column in columns
            )
            self.execute(f"{_insert(target, columns)} SELECT {', '.join(values)} FROM {staging}")

    @contextmanager
    def _staging_table(self, name: str, rows: Sequence[Row]) -> Iterator[str]:
        """Put the rows in a table beside the named one, in as many statements as that takes."""
        staging = Target.named(name).beside(token_hex(4)).sql
        types = _column_types(rows)
        definitions = ", ".join(f"{quote_name(column)} {kind}" for column, kind in types.items())
        self._ask("ensure_dataset", name)
        self._ask("stage", f"CREATE TABLE {staging} ({definitions}) OPTIONS ({_EXPIRY})")
        try:
            for values in _batches(rows, list(types)):
                self._ask("stage", f"{_insert(staging, types)} VALUES {values}")
            yield staging
        finally:
            self._ask("stage", f"DROP TABLE {staging}")


def _direct_load(target: str, rows: Sequence[Row], replace: bool) -> str:
    """Write the SQL for a table with guards or row access policies.

    A staging table would hold the rows unprotected, and CREATE OR REPLACE would drop both.
    """
    columns = _columns_of(rows)
    values, *others = _batches(rows, columns)
    if others:
        raise ValueError(
            f"{target} has guarded columns or row access policies, so one call may load only"
            f" {_BATCH_BYTES // 1000} KB into it. Load fewer rows in each call."
        )
    insert = f"{_insert(target, columns)} VALUES {values}"
    if replace:
        return f"BEGIN TRANSACTION;\nTRUNCATE TABLE {target};\n{insert};\nCOMMIT TRANSACTION"
    return insert


def _insert(table: str, columns: Iterable[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(map(quote_name, columns))})"


def _columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _column_types(rows: Sequence[Row]) -> dict[str, str]:
    seen: dict[str, set[str]] = {}
    for row in rows:
        for column, value in row.items():
            seen.setdefault(column, set()).update([] if value is None else [_type_of(value)])
    types = {}
    for column, kinds in seen.items():
        widest = kinds.difference(*(_NARROWER.get(kind, ()) for kind in kinds))
        if len(widest) > 1:
            raise TypeError(f'The column "{column}" mixes {" and ".join(sorted(kinds))}.')
        types[column] = min(widest, default="STRING")
    return types


def _type_of(value: object) -> str:
    if isinstance(value, datetime) and value.tzinfo:
        return "TIMESTAMP"
    if isinstance(value, Decimal):
        return _decimal_type(value)
    for python_type, name in _TYPES.items():
        if isinstance(value, python_type):
            return name
    raise TypeError(f"A {type(value).__name__} has no SQL form. Give text, numbers or dates.")


def _decimal_type(value: Decimal) -> str:
    """Choose a type that holds every digit, since BigQuery rounds without an error."""
    whole, _, fraction = f"{value:f}".lstrip("-").partition(".")
    places = len(fraction.rstrip("0"))
    if places > 38:
        raise ValueError(f"{value} has over 38 decimal places. Round it with quantize().")
    return "NUMERIC" if places <= 9 and len(whole) <= 29 else "BIGNUMERIC"


def _literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int():
            return str(int(value))
        case float():
            return repr(float(value)) if isfinite(value) else f"CAST('{value}' AS FLOAT64)"
        case str():
            return quote_text(value)
        case bytes():
            return f"FROM_HEX('{value.hex()}')"
        case list() | tuple():
            return f"[{', '.join(map(_literal, value))}]"
    return f"{_type_of(value)} {quote_text(str(value))}"


def _batches(rows: Sequence[Row], columns: Sequence[str]) -> Iterator[str]:
    batch: list[str] = []
    size = 0
    for row in rows:
        values = f"({', '.join(_literal(row.get(column)) for column in columns)})"
        if batch and size + len(values.encode()) > _BATCH_BYTES:
            yield ",\n".join(batch)
            batch, size = [], 0
        batch.append(values)
        size += len(values.encode()) + 2
    yield ",\n".join(batch)


def _bind_parameters(query: str, params: Mapping[str, Any]) -> str:
    edits = [
        (token.start() - 1, token.end(), f"({_literal(params[token[0]])})")
        for token in (tokens(query) if params else ())
        if token[0] in params and query[token.start() - 1 : token.start()] in (":", "@")
    ]
    return splice(query, edits)
