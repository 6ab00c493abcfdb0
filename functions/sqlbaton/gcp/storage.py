"""The store, in a Cloud Storage bucket."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice

from google.api_core.exceptions import NotFound, PreconditionFailed, RequestRangeNotSatisfiable
from google.cloud.storage import Client  # type: ignore[import-untyped]

from sqlbaton.engine.ports import ABSENT, Stored
from sqlbaton.gcp.connection import REQUEST_SECONDS, RETRY, THREADS, connect
from sqlbaton.gcp.failures import explain_refusals
from sqlbaton.gcp.services import STORAGE
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured


class CloudStore:
    def __init__(self, bucket: str) -> None:
        # Otherwise the client reads the bucket's metadata, a billed call that IAM would refuse.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        with explain_refusals(STORAGE):
            connection = connect(STORAGE)
        client = Client(
            project=None,
            credentials=connection.credentials,
            client_options=connection.options,
            _http=connection.session(),
        )
        self._bucket = client.bucket(bucket)

    def write(self, key: str, data: bytes, if_generation: int = ABSENT) -> bool:
        with explain_refusals(STORAGE), suppress(PreconditionFailed), self._require_bucket():
            self._bucket.blob(key).upload_from_string(
                data,
                content_type="application/octet-stream",
                if_generation_match=if_generation,
                retry=RETRY,
                timeout=REQUEST_SECONDS,
            )
            return True
        return False

    def read(self, key: str) -> Stored | None:
        blob = self._bucket.blob(key)
        with self._ignore_not_found():
            data = blob.download_as_bytes(retry=RETRY, timeout=REQUEST_SECONDS)
            # The download's own headers set the generation, so it belongs to these bytes.
            return Stored(data, int(blob.generation))
        return None

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with ThreadPoolExecutor(THREADS) as pool:
            return [stored.data if stored else None for stored in pool.map(self.read, keys)]

    def read_range(self, key: str, offset: int, length: int) -> bytes | None:
        last = offset + max(length, 1) - 1  # HTTP has no empty range.
        with self._ignore_not_found():
            try:
                data: bytes = self._bucket.blob(key).download_as_bytes(
                    start=offset, end=last, checksum=None, retry=RETRY, timeout=REQUEST_SECONDS
                )
            except RequestRangeNotSatisfiable:
                return b""
            return data[:length]
        return None

    def delete(self, key: str, if_generation: int | None = None) -> None:
        with self._ignore_not_found(), suppress(PreconditionFailed):
            self._bucket.delete_blob(
                key, if_generation_match=if_generation, retry=RETRY, timeout=REQUEST_SECONDS
            )

    def keys(self, prefix: str, after: str = "", limit: int | None = None) -> list[str]:
        with explain_refusals(STORAGE), self._require_bucket():
            blobs = self._bucket.list_blobs(
                prefix=prefix,
                start_offset=after or None,
                max_results=None if limit is None else limit + 1,  # The offset itself is listed.
                fields="items(name),nextPageToken",
                retry=RETRY,
                timeout=REQUEST_SECONDS,
            )
            return list(islice((blob.name for blob in blobs if blob.name != after), limit))

    @contextmanager
    def _ignore_not_found(self) -> Iterator[None]:
        with explain_refusals(STORAGE), suppress(NotFound), self._require_bucket():
            yield

    @contextmanager
    def _require_bucket(self) -> Iterator[None]:
        """Report a missing bucket as an error. A missing object also answers 404."""
        try:
            yield
        except NotFound as failure:
            if "bucket does not exist" not in str(failure):
                raise
            message = f'The Cloud Storage bucket "{self._bucket.name}" does not exist.'
            raise Misconfigured(
                Diagnostic(message, "Correct its name, or deploy again.", code="missing-bucket")
            ) from failure
