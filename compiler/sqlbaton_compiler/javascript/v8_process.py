"""The process that runs JavaScript on V8, with no access to files or the network. See v8.py."""

import asyncio
import json
import os
import pickle
import re
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, cast

import py_mini_racer
from py_mini_racer import JSEvalException, JSFunction, JSOOMException, JSPromise, MiniRacer

_RUNTIME = Path(__file__).with_name("runtime")
# These suit a compile, which sees each script once and keeps most of what it allocates.
_FLAGS = (
    *py_mini_racer.DEFAULT_V8_FLAGS,
    "--no-compilation-cache",
    "--no-ignition-reo",  # Most code runs once, so optimising its bytecode does not pay.
    "--min-semi-space-size=4",
    "--max-semi-space-size=4",
    "--initial-old-space-size=128",
    "--invocation-count-for-turbofan=100000",  # The slowest optimiser pays only in hot loops.
)
_CONTEXTS_KEPT = 16
_WATCH_INTERVAL_SECONDS = 0.01
_SYNTAX_ERROR = re.compile(r"[^:\n]*:(\d+): (SyntaxError: .*)")


async def _run(time_limit_seconds: float, memory_limit_mb: int) -> None:
    with py_mini_racer.mini_racer() as context:
        context.eval(_runtime())
        accept = cast(JSFunction, context.eval("$compiler.accept"))
        while part := pickle.load(sys.stdin.buffer):
            accept(part.decode())
        progress = cast(memoryview, context.eval("$compiler.progress"))
        parts = await _within_limits(
            context, "$compiler.run()", progress, time_limit_seconds, memory_limit_mb
        )
        _answer(part.encode() for part in parts)


async def _call(
    contexts: dict[str, tuple[MiniRacer, ExitStack]],
    source: str,
    argument: str,
    seconds: float,
    memory_limit_mb: int,
) -> None:
    """A query calls a few functions many times each, so the newest contexts are kept."""
    script = f"$function({json.dumps(argument)})"
    if source not in contexts:
        if len(contexts) == _CONTEXTS_KEPT:
            contexts.pop(next(iter(contexts)))[1].close()
        closer = ExitStack()
        contexts[source] = closer.enter_context(py_mini_racer.mini_racer()), closer
        script = f"const $function = {source};{script}"
    no_progress = memoryview(b"")
    result = await _within_limits(
        contexts[source][0], script, no_progress, seconds, memory_limit_mb
    )
    _answer([str(result)])


async def _within_limits(
    context: MiniRacer, script: str, progress: memoryview, seconds: float, memory_limit_mb: int
) -> Any:
    context.set_hard_memory_limit(memory_limit_mb << 20)
    work = asyncio.ensure_future(_evaluate(context, script))
    try:
        await _watch(work, progress, seconds, memory_limit_mb)
        return work.result()
    except TimeoutError:
        _stop(f"ran for more than {seconds:g} seconds")
    except (JSOOMException, MemoryError):
        _stop(f"used more than {memory_limit_mb:,} MB of memory")
    except JSEvalException as error:
        problem = str(error).splitlines()[0]
        _stop(problem.partition("PastLimit: ")[2] or f"broke the compiler ({problem})")


async def _evaluate(context: MiniRacer, script: str) -> object:
    result = await context.eval_cancelable(script)
    return await result if isinstance(result, JSPromise) else result


async def _watch(
    work: asyncio.Future[Any], progress: memoryview, seconds: float, memory_limit_mb: int
) -> None:
    """Wait for the work. Report the running file often, since V8 may abort at any moment."""
    # V8's own limit misses typed arrays, and whatever one call allocates.
    ceiling_mb = _peak_memory_mb() + 2 * memory_limit_mb
    deadline = time.monotonic() + seconds
    while not work.done():
        await asyncio.wait([work], timeout=_WATCH_INTERVAL_SECONDS)
        offset, file = bytes(progress[:4]), bytes(progress[4:]).decode("utf-16-le", "replace")
        _send("at", file.partition("\0")[0], int.from_bytes(offset, "little"))
        if _peak_memory_mb() > ceiling_mb:
            raise MemoryError
        if time.monotonic() > deadline:
            raise TimeoutError


def _check(scripts: list[str]) -> None:
    with MiniRacer() as context:
        _answer(_syntax_error(context, script) for script in scripts)


def _syntax_error(context: MiniRacer, script: str) -> tuple[int, str] | None:
    try:
        context.eval(f"throw 0;{script}")
    except JSEvalException as error:
        if found := _SYNTAX_ERROR.match(str(error)):
            return int(found[1]), found[2]
    return None


def _answer(parts: Iterable[object]) -> None:
    for part in parts:
        _send("part", part)
    _send("done")


def _send(*message: object) -> None:
    try:
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The compiler has been killed.
        os._exit(1)


def _stop(reason: str) -> NoReturn:
    _send("stopped", reason)
    os._exit(1)  # An orderly exit would wait for V8.


def _peak_memory_mb() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


@cache
def _runtime() -> str:
    boot, *rest = sorted(_RUNTIME.glob("*.js"), key=lambda path: path.name != "boot.js")
    bodies = "".join(
        f'"./{path.name}"(module, require) {{"use strict";{path.read_text("utf-8")}}},'
        for path in rest
    )
    start = boot.read_text("utf-8").rstrip().removesuffix(";")
    return f"const $compiler = Object.freeze({start}({{{bodies}}}));"


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    py_mini_racer.init_mini_racer(flags=_FLAGS)
    contexts: dict[str, tuple[MiniRacer, ExitStack]] = {}
    loop = asyncio.Runner()  # A context belongs to the loop that made it.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        match pickle.load(sys.stdin.buffer):
            case "run", time_limit_seconds, memory_limit_mb:
                asyncio.run(_run(time_limit_seconds, memory_limit_mb))
            case "check", scripts:
                _check(scripts)
            case "call", source, argument, time_limit_seconds, memory_limit_mb:
                loop.run(_call(contexts, source, argument, time_limit_seconds, memory_limit_mb))
    os._exit(0)  # An orderly exit would wait for the contexts.


if __name__ == "__main__":
    _serve()
