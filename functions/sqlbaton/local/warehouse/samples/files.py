"""Finds a table's sample files, and tells when they have changed."""

import gzip
import hashlib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple, TextIO
from urllib.parse import unquote

from sqlbaton.local.warehouse.failures import LocalError

SCHEMA = ".schema.json"
ROUTINE = ".routine.sql"
JSON_NULL = '{"$json":null}'  # JSON's own null, in a file where `null` means SQL's NULL.
# `bq extract` numbers the parts of a large table with twelve digits.
_ROWS = re.compile(
    r"(?P<table>.+?)(?P<part>[-_.]?0{8}\d{4})?"
    r"(?P<ending>\.(?P<format>csv|jsonl|ndjson|json)(?:\.gz)?|\.parquet)",
    re.IGNORECASE,
)
_SETTLED_SECONDS = 2  # Until then a file may change again without its time changing.


class Sample(NamedTuple):
    rows: tuple[Path, ...]  # A schema alone makes an empty table.
    format: str  # "csv", "json" or "parquet".
    schema: Path | None
    shares_schema: bool  # With the other tables of a wildcard.
    version: str


class _Listing(NamedTuple):
    rows: dict[str, list[re.Match[str]]]  # By table.
    schemas: dict[str, str]  # File names, by table.
    shared: dict[str, str]  # File names, by the prefix of the tables that they describe.
    routines: dict[str, str]  # File names, by routine.


def shown(path: Path) -> str:
    return f"samples/{path.parent.name}/{path.name}"


def escaped(text: str) -> str:
    """Percent-encode every character. Any character in a sample's name may be encoded."""
    return "".join(f"%{byte:02X}" for byte in unquote(text).encode())


def file_stem(name: str) -> str:
    """Name a table's or a wildcard's files, in a way that is unambiguous and valid on Windows."""
    if name.endswith("_*"):
        return name[:-1]
    is_misread = name.endswith(("*", "_")) or re.search(r"0{8}\d{4}$", name)
    return name[:-1] + escaped(name[-1]) if is_misread else name


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_text(path: Path) -> TextIO:
    if is_compressed(path):
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")


class Samples:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[Path, tuple[object, str]] = {}
        self._listings: dict[Path, tuple[object, _Listing]] = {}

    def names(self, dataset: str) -> list[str]:
        listing = self._listing(dataset)
        return sorted({*listing.rows, *listing.schemas})

    def has(self, dataset: str, table: str) -> bool:
        listing = self._listing(dataset)
        return table in listing.rows or table in listing.schemas

    def files(self, dataset: str, table: str) -> tuple[list[Path], Path | None]:
        """The files of a table's rows, and its own schema file. None of them is read."""
        listing, folder = self._listing(dataset), self._folder / dataset
        own = listing.schemas.get(table)
        rows = [folder / name.string for name in listing.rows.get(table, [])]
        return rows, folder / own if own else None

    def wildcard_file(self, dataset: str, prefix: str) -> Path | None:
        name = self._listing(dataset).shared.get(prefix)
        return self._folder / dataset / name if name else None

    def routine_file(self, dataset: str, routine: str) -> Path | None:
        name = self._listing(dataset).routines.get(routine)
        return self._inside(self._folder / dataset / name) if name else None

    def find(self, dataset: str, table: str) -> Sample | None:
        listing, folder = self._listing(dataset), self._folder / dataset
        names, own = listing.rows.get(table, []), listing.schemas.get(table)
        if not names and not own:
            return None
        rows = tuple(folder / name.string for name in names)
        endings = {name["ending"].lower() for name in names}
        if len(rows) > 1 and (len(endings) > 1 or not all(name["part"] for name in names)):
            raise LocalError(
                f"{' and '.join(map(shown, rows))} are samples of one table. Keep one."
            )
        schema = folder / own if own else self.shared_schema(dataset, table)
        files = sorted([*rows, *filter(None, [schema])])
        format = (names[0]["format"] or "parquet").lower() if names else ""
        return Sample(
            rows,
            "json" if "json" in format else format,
            schema,
            bool(schema and not own),
            " ".join(map(self._digest, files)),
        )

    def shared_schema(self, dataset: str, table: str) -> Path | None:
        """The schema file of the narrowest wildcard that matches the name."""
        shared = self._listing(dataset).shared
        prefix = max((each for each in shared if table.startswith(each)), key=len, default=None)
        return None if prefix is None else self._inside(self._folder / dataset / shared[prefix])

    def _listing(self, dataset: str) -> _Listing:
        # Every table and function that SQL names is looked for, and pathlib is slow.
        is_there = os.path.isdir(f"{self._folder}/{dataset}")  # noqa: PTH112
        if not is_there or (folder := self._folder / dataset).parent != self._folder:
            return _listed([])
        status = folder.stat()
        known = self._listings.get(folder)
        if known and known[0] == _identity(status):
            return known[1]
        listing = _listed(sorted(path.name for path in folder.iterdir()))
        if _is_settled(status):
            self._listings[folder] = _identity(status), listing
        return listing

    def _inside(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self._folder):
            raise LocalError(f"{shown(path)} is a link to outside samples/. Copy the file in.")
        return path

    def _digest(self, path: Path) -> str:
        """Hash the content, so that a checkout or a touch does not discard inserted rows."""
        try:
            status = self._inside(path).stat()
            known, digest = self._digests.get(path, (None, ""))
            if known != _identity(status):
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        except OSError as error:
            raise LocalError(f"Cannot read {shown(path)}: {error.strerror}") from None
        if _is_settled(status):
            self._digests[path] = _identity(status), digest
        return digest


def _listed(names: list[str]) -> _Listing:
    listing, schemas = _Listing({}, {}, {}, {}), {}
    for name in (name for name in names if not name.startswith(".")):
        if name.lower().endswith(SCHEMA):
            schemas[name[: -len(SCHEMA)]] = name
        elif name.lower().endswith(ROUTINE):
            listing.routines[unquote(name[: -len(ROUTINE)])] = name
        elif match := _ROWS.fullmatch(name):
            listing.rows.setdefault(unquote(match["table"]), []).append(match)
    for stem, name in schemas.items():
        table = unquote(stem)
        # `events_` stands for `events_*`, which Windows does not allow in a file's name.
        if table.endswith("*") or (stem.endswith("_") and table not in listing.rows):
            listing.shared[table.removesuffix("*")] = name
        else:
            listing.schemas[table] = name
    return listing


def _identity(status: os.stat_result) -> object:
    return status.st_mtime_ns, status.st_size, status.st_ino


def _is_settled(status: os.stat_result) -> bool:
    return time.time() - status.st_mtime > _SETTLED_SECONDS
