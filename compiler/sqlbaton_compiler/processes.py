"""Starts the child processes that run a project's code, without the host's environment."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

_NEEDED_BY_PYTHON = ("LD_LIBRARY_PATH", "SYSTEMROOT")
# Like `python -m`, but faster: it collects garbage seldom, and keeps asyncio from loading TLS.
_START = """import gc, runpy, sys
gc.set_threshold(100_000)
sys.modules["ssl"] = None
runpy.run_module(sys.argv[1], run_name="__main__", alter_sys=True)"""


def child_environment(inherited: Iterable[str] = ()) -> dict[str, str]:
    """Return the inherited variables, and this process's import path without the current folder."""
    names = (name for name in (*_NEEDED_BY_PYTHON, *inherited) if name in os.environ)
    path = os.pathsep.join(map(os.path.abspath, filter(None, sys.path)))
    return {name: os.environ[name] for name in names} | {"PYTHONPATH": path}


def start_process(module: str, settings: Mapping[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-S", "-c", _START, module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**child_environment(), **settings},
    )


def stop_process(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()
