"""A release's source map, stored so that a worker can read one action's part and no more.

The object is a hash table: the offsets of its buckets, and then each bucket as a record. Commits
that differ only in where their lines are share a release, and each has a map of its own beside it.
"""

import struct
from collections import defaultdict
from hashlib import sha256
from itertools import accumulate
from zlib import crc32

from sqlbaton.engine.ports import Store
from sqlbaton.engine.state.ledger import decode, encode
from sqlbaton_compiler.model.source_map import SourceMap

_BUCKETS = 1024
_OFFSETS = struct.Struct(f">{_BUCKETS + 1}I")
_ONE_BUCKET = struct.Struct(">2I")


def save_source_map(store: Store, release: str, source_map: SourceMap, is_shared: bool) -> str:
    """Store a map and return its name, which is empty unless several commits share the release."""
    if not source_map.actions:
        return ""
    buckets: dict[int, SourceMap] = defaultdict(SourceMap)
    for name, trace in source_map.actions.items():
        buckets[_bucket_of(name)].actions[name] = trace
    for path, text in source_map.files.items():
        buckets[_bucket_of(path)].files[path] = text
    records = [encode(buckets[at]) if at in buckets else b"" for at in range(_BUCKETS)]
    offsets = accumulate(map(len, records), initial=_OFFSETS.size)
    data = b"".join([_OFFSETS.pack(*offsets), *records])
    name = sha256(data).hexdigest()[:32] if is_shared else ""
    store.write(_path(release, name), data)
    return name


def load_source_map(store: Store, release: str, name: str, action: str) -> SourceMap:
    """Read the part that one action needs. The part is empty if the release has no map."""
    path = _path(release, name)
    trace = _read_bucket(store, path, action).actions.get(action)
    if trace is None:
        return SourceMap()
    found = {file: _read_bucket(store, path, file).files.get(file) for file in trace.files}
    files = {file: text for file, text in found.items() if text is not None}
    return SourceMap({action: trace}, files=files)


def _read_bucket(store: Store, path: str, key: str) -> SourceMap:
    offsets = store.read_range(path, _bucket_of(key) * _ONE_BUCKET.size // 2, _ONE_BUCKET.size)
    start, end = _ONE_BUCKET.unpack(offsets) if offsets else (0, 0)
    record = store.read_range(path, start, end - start) if end > start else None
    bucket: SourceMap = decode(record, SourceMap) if record else SourceMap()
    return bucket


def _bucket_of(key: str) -> int:
    return crc32(key.encode()) % _BUCKETS


def _path(release: str, name: str) -> str:
    return f"releases/{release}/map{name and '.'}{name}"
