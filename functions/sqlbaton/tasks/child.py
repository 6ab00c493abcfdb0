"""The process of one task. It reads pickles from its host, and sends back lines of JSON."""

import importlib.util
import inspect
import json
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Lock, Thread
from types import ModuleType
from typing import Any

import yaml

from sqlbaton.tasks import api, database
from sqlbaton_compiler.model.graph import PythonTask

_PACKAGE = "sayn_python"  # The package name that SAYN gives a project's python/ folder.
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class DatabaseError(Exception):
    """The warehouse refused a task's SQL."""


class _Host:
    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(0), "rb")
        self._requests = os.fdopen(os.dup(1), "w", encoding="ascii")
        self._lock = Lock()
        # Keep the task's own input and output off the pipes to the host.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def receive(self) -> Any:
        return pickle.load(self._replies)

    def ask(self, verb: str, text: str) -> Any:
        with self._lock:
            print(json.dumps([verb, text]), file=self._requests, flush=True)
            error, value = self.receive()
        if error:
            raise DatabaseError(error)
        return value


def main() -> None:
    host = _Host()
    Thread(target=_end_with_the_host, args=[os.getppid()], daemon=True).start()
    action, folder = host.receive()
    try:
        error = _run(action, Path(folder), host)
    except BaseException as crash:  # Even sys.exit() leaves the task unfinished.
        error = _describe_crash(crash, folder)
    host.ask("fail" if error else "succeed", error or "")


def _run(action: PythonTask, folder: Path, host: _Host) -> str | None:
    """Run the task. Return the message of a failure that the task itself reports."""
    context = api.Context(
        name=action.task,
        group=action.group,
        tags=list(action.tags),
        project_parameters=yaml.safe_load(action.project_parameters),
        task_parameters=yaml.safe_load(action.task_parameters),
        run_arguments=yaml.safe_load(action.run_arguments),
        tables=action.tables,
        database=database.Database(host.ask, action.default_dataset),
        connections=action.connections,
        log=host.ask,
    )
    entry = getattr(_load(action.module, folder), action.entry)
    stages: list[Callable[[], object]]
    if isinstance(entry, type) and issubclass(entry, api.PythonTask):
        task = entry(context)
        stages = [partial(task.config, **yaml.safe_load(action.config)), task.setup, task.run]
    else:
        stages = [partial(entry, **_arguments(entry, api.PythonTask(context)))]
    for stage in stages:
        verdict = _await_result(stage())
        if isinstance(verdict, api.Verdict) and verdict.is_err:
            return verdict.error
    return None


def _arguments(function: Callable[..., object], task: api.PythonTask) -> dict[str, object]:
    """Bind a function's parameters by name. As in SAYN, one that nothing supplies gets None."""
    given = task.task_parameters | task.connections | {"context": task}
    return {
        name: given.get(name)
        for name, wanted in inspect.signature(function).parameters.items()
        if name in given or (wanted.default is wanted.empty and wanted.kind not in _STARRED)
    }


def _await_result(returned: object) -> object:
    """Run a coroutine to its end, and refuse a generator. Neither has done any work yet."""
    if inspect.iscoroutine(returned):
        import asyncio

        return asyncio.run(returned)
    if inspect.isgenerator(returned) or inspect.isasyncgen(returned):
        raise TypeError("A task must return, not yield.")
    return returned


def _load(module: str, folder: Path) -> ModuleType:
    """Import a task's module, with `sayn` as an alias of SQLBaton's own API."""
    sys.modules.update(dict.fromkeys(["sayn", "sayn.tasks", "sayn.tasks.python"], api))
    sys.modules["sayn.database"] = database
    start = folder / "python/__init__.py"
    start.touch()
    sys.path += [str(folder), str(folder / "python")]
    spec = importlib.util.spec_from_file_location(_PACKAGE, start)
    assert spec and spec.loader  # noqa: PT018
    package = sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return importlib.import_module(f"{_PACKAGE}.{module}") if module else package


def _describe_crash(crash: BaseException, folder: str) -> str:
    """Say what was raised and where, in the project's own files."""
    lines = [f"{type(crash).__name__}: {crash}"]
    for frame in traceback.extract_tb(crash.__traceback__):
        if frame.filename.startswith(folder):
            file = Path(frame.filename).relative_to(folder)
            lines.append(f"  {file}:{frame.lineno}: {frame.line}")
    if isinstance(crash, ModuleNotFoundError):
        lines.append("Install it beside SQLBaton.")
    return "\n".join(lines)


def _end_with_the_host(host: int) -> None:
    while os.getppid() == host:
        time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    main()
