"""Keeps a problem with standard output or error from stopping a run or the service."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


def write_utf8() -> None:
    """Switch to UTF-8, because a pipe's default encoding may lack characters in users' data."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    """Once a reader such as `head` has left, discard all that is written to the stream."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
