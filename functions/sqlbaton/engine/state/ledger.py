"""Typed, versioned records on top of the store's bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from msgspec import Raw, Struct, json

from sqlbaton.engine.ports import ABSENT, Store
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured

FORMAT = 1

T = TypeVar("T")


class _Envelope(Struct):
    format: int
    record: Raw


def encode(record: Struct) -> bytes:
    return json.encode({"format": FORMAT, "record": record})


def decode(data: bytes, kind: Any) -> Any:
    envelope = _decoder(_Envelope).decode(data)
    if envelope.format > FORMAT:
        message = f"A stored record has format {envelope.format}; this version reads {FORMAT}."
        raise Misconfigured(Diagnostic(message, "Upgrade SQLBaton.", code="newer-format"))
    return _decoder(kind).decode(envelope.record)


@cache
def _decoder(kind: Any) -> json.Decoder[Any]:
    return json.Decoder(kind)


@dataclass(frozen=True, slots=True)
class Key(Generic[T]):
    """Where a record lives, and its type."""

    path: str
    kind: type[T]

    def decode(self, data: bytes) -> T:
        record: T = decode(data, self.kind)
        return record


R = TypeVar("R", bound=Struct)


class Ledger:
    """Most records are written once. The rest change by compare-and-set."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def get(self, key: Key[R]) -> R | None:
        stored = self.store.read(key.path)
        return key.decode(stored.data) if stored else None

    def require(self, key: Key[R]) -> R:
        """Read a record that the protocol says exists."""
        if (record := self.get(key)) is None:
            raise LookupError(f"{key.path} is missing from the store")
        return record

    def get_many(self, keys: Sequence[Key[R]]) -> list[R | None]:
        found = self.store.read_many([key.path for key in keys])
        return [key.decode(data) if data else None for key, data in zip(keys, found, strict=True)]

    def create(self, key: Key[R], record: R) -> None:
        """Write the record unless the key has one."""
        self.store.write(key.path, encode(record))

    def settle(self, key: Key[R], proposal: R) -> R:
        """Store the proposal unless the key has a record, and return the key's record.

        The result `is` the proposal if this writer won.
        """
        if self.store.write(key.path, encode(proposal)):
            return proposal
        stored = self.require(key)
        # The write may have succeeded on an earlier try whose reply was lost.
        return proposal if stored == proposal else stored

    def get_with_generation(self, key: Key[R]) -> tuple[R | None, int]:
        stored = self.store.read(key.path)
        return (key.decode(stored.data), stored.generation) if stored else (None, ABSENT)

    def replace(self, key: Key[R], record: R, generation: int) -> bool:
        """Write over that generation, and return whether the key now holds the record."""
        return self.store.write(key.path, encode(record), generation) or self.get(key) == record
