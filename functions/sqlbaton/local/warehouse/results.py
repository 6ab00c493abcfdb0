"""A query's rows, as BigQuery's client would give them."""

import json
import pickle
import weakref
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from decimal import Decimal
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any

from sqlbaton.engine.ports import Row
from sqlbaton.googlesql.literals import FROM_TEXT
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.sql_types import KEPT_AS_TEXT
from sqlbaton.local.warehouse.writer.macros import for_python
from sqlbaton.local.warehouse.writer.outputs import Query, in_order, storable
from sqlbaton.local.warehouse.writer.values import Named

_BYTES_IN_MEMORY = 1 << 20
_CONVERTED = ("JSON", "NUMERIC", "TIMESTAMP", *KEPT_AS_TEXT)


class Result:
    """Rows that can be read many times. Past a megabyte they are kept in a temporary file."""

    def __init__(self, columns: Sequence[Named] = (), batches: Iterable[list[Any]] = ()) -> None:
        self._names = [name for name, _ in columns]
        self._converted = [(n, value.type) for n, value in columns if value.type.holds(*_CONVERTED)]
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._reading = Lock()
        self._starts: list[int] = []
        self._count = 0
        for batch in batches:
            self._starts.append(self._file.tell())
            self._count += len(batch)
            self._file.write(pickle.dumps(batch))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        for start in self._starts:
            with self._reading:
                self._file.seek(start)
                batch = pickle.load(self._file)
            for cells in batch:
                row = dict(zip(self._names, cells, strict=True))
                for name, type in self._converted:
                    row[name] = in_python(row[name], type)
                yield row


NO_ROWS = Result()


def fetch(query: Query, connection: Connection) -> Result:
    for name, value in query.columns:
        if value.type.holds("GEOGRAPHY"):
            raise Unsupported(f"the type GEOGRAPHY, which the result's column {name} has")
    sent = [Named(name, storable(for_python(value), name)) for name, value in query.columns]
    return Result(query.columns, connection.batches(in_order(query, sent)))


def in_python(value: Any, type: Type) -> Any:
    """An INTERVAL stays text, as Python has no type for one with months."""
    if value is None or not type.holds(*_CONVERTED):
        return value
    match type.kind:
        case "ARRAY":
            return [in_python(each, type.element) for each in value]
        case "STRUCT":
            fields = zip(value.items(), type.fields, strict=True)
            return {key: in_python(each, of) for (key, each), (_, of) in fields}
        case "NUMERIC":  # DuckDB pads it to nine places.
            return Decimal(f"{value:.9f}".rstrip("0").removesuffix("."))
        case "BIGNUMERIC":
            return Decimal(value)
        case "JSON":
            return json.loads(value)
        case "TIMESTAMP":
            return value.astimezone(UTC)
    return FROM_TEXT[type.kind](value)._asdict()
