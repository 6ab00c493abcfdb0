"""Renders Jinja in a process of its own, whose time and memory can be limited.

Jinja's sandbox keeps a template away from the host, but it allows `"x" * 10**12`.
"""

import json
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct, convert

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.files.shapes import KeyPath
from sqlbaton_compiler.jinja.reuse import Answers, read_cancellably, take_process
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.processes import stop_process
from sqlbaton_compiler.settings.naming import Naming, Use
from sqlbaton_compiler.settings.parameters import Parameters

TASK = "$task"  # The scope's key for `task`. A parameter named `task` hides it.
LOOP_ADVICE = "Look here, and in what this includes, for a loop or a macro that makes too much."


class Setup(NamedTuple):
    """What every template of a compile shares. It is the first message to jinja_process.py."""

    project: Folder
    parameters: Parameters
    naming: Naming
    time_limit_seconds: float
    memory_limit_mb: int


class Rendered(Struct):
    text: str = ""
    uses: list[Use] = []
    config: dict[str, Any] = {}  # What was passed to `config`.
    reads_clock: bool = False
    included: list[str] = []  # Paths.
    fault: tuple[str, str, str, int] | None = None  # Problem, fix, included file if any, and line.


class Stopped(Exception):
    """No more templates can be rendered, so the compile ends."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


class Templates:
    """Renders templates. The process starts at the first template, and `close` stops it."""

    def __init__(
        self,
        setup: Setup,
        answers: Answers | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        """`meanwhile` is called often while a template renders. It raises to cancel."""
        self._meanwhile = meanwhile
        self._setup = setup
        self._answers = answers
        self._shared = pickle.dumps((setup.parameters, setup.naming)) if answers else b""
        # A quarter of the limit, because later steps hold several copies of the text.
        self._bytes_left = setup.memory_limit_mb << 18
        self._process: subprocess.Popen[bytes] | None = None
        self.reads_clock = False
        self.included: set[str] = set()

    def render(
        self,
        source: str,
        scope: Mapping[str, Any],
        locate: Callable[[int], Location],
        *,
        takes_config: bool = False,
    ) -> Rendered:
        """Render a text, or raise UserError. `locate` maps a line of the text to the project."""
        if not may_hold_jinja(source):
            return Rendered(source)
        rendered = self._answer((source, dict(scope), takes_config), locate)
        self.reads_clock |= rendered.reads_clock
        self.included.update(rendered.included)
        if rendered.fault:
            message, fix, file, line = rendered.fault
            at = self._setup.project.locate(file, line) if file else locate(line)
            raise UserError(Diagnostic(message, fix, at, code="jinja-error"))
        return rendered

    def render_within(
        self,
        value: Any,
        scope: Mapping[str, Any],
        locate: Callable[[KeyPath], Location],
        uses: list[Use],
        path: KeyPath = (),
    ) -> Any:
        """Render each string in a YAML value, and add its `src` and `out` calls to `uses`."""

        def within(item: Any, step: str | int) -> Any:
            return self.render_within(item, scope, locate, uses, (*path, step))

        if isinstance(value, dict):
            return {key: within(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [within(item, index) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        rendered = self.render(value, scope, lambda _: locate(path))
        uses += rendered.uses
        return rendered.text

    def close(self) -> None:
        if self._process:
            stop_process(self._process)

    def _answer(self, request: object, locate: Callable[[int], Location]) -> Rendered:
        if not self._answers:
            return convert(json.loads(self._ask(request, locate)), Rendered)
        from hashlib import sha256

        key, project = sha256(self._shared + pickle.dumps(request)).digest(), self._setup.project
        known = self._answers.find(key, project)
        answer = known or self._ask(request, locate)
        rendered = convert(json.loads(answer), Rendered)
        if not known:
            self._answers.keep(key, answer, rendered.included, project)
        return rendered

    def _ask(self, request: object, locate: Callable[[int], Location]) -> bytes:
        messages = [request] if self._process else [self._setup, request]
        process = self._process = self._process or take_process()
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(b"".join(map(pickle.dumps, messages)))
            process.stdin.flush()
        read = process.stdout.readline
        answer = read_cancellably(read, self._meanwhile) if self._meanwhile else read()
        self._bytes_left -= len(answer)
        if self._bytes_left < 0:
            reason = f"gave more than {self._setup.memory_limit_mb // 4:,} MB in all"
        elif answer.endswith(b"\n"):
            return answer
        elif sys.platform != "win32" and process.wait() == -signal.SIGPROF:
            reason = f"ran for more than {self._setup.time_limit_seconds:g} seconds"
        else:
            reason = "stopped, most likely at its limit of time or memory"
        raise Stopped(
            Diagnostic(f"The project's Jinja {reason}.", LOOP_ADVICE, locate(1), code="jinja-limit")
        )


def may_hold_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text
