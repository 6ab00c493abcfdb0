"""Compiles in a child process, with limits on time and memory and no access to secrets."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, json

from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.processes import child_environment

# The variables that the package cache needs. The child gets no others of ours.
_INHERITED = ("HOME", "SQLBATON_CACHE_DIR", "XDG_CACHE_HOME")
_Given = TypeVar("_Given", bound=Struct)
_Reply = TypeVar("_Reply", bound=Struct)


class Limits(Struct, frozen=True):
    """Higher than the compiler's limits, whose errors name a file, and below the function's."""

    seconds: float = 90
    memory_mb: int = 3072


class CompileFailed(UserError):
    """A commit has errors, or fails a required check. `graph` holds what could be read."""

    def __init__(self, graph: Graph, failures: Sequence[Diagnostic] = ()) -> None:
        super().__init__(*graph.errors, *failures)
        self.graph = graph


class _Order(Struct, frozen=True):
    root: str
    options: CompileOptions


def compile_in_child(root: Path, options: CompileOptions, limits: Limits) -> Graph:
    """Return a graph with no errors, or raise them."""
    graph = in_child(__name__, _Order(str(root), options), Graph, limits, "Compiling")
    if graph.errors:
        raise CompileFailed(graph)
    return graph


def in_child(module: str, order: Struct, reply: type[_Reply], limits: Limits, work: str) -> _Reply:
    """Run a module that calls `answer_parent`."""
    fix = "Look for a loop that never ends, or one that makes too much."
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", module, str(limits.memory_mb)],
            input=json.encode(order),
            env=child_environment(_INHERITED),
            capture_output=True,
            timeout=limits.seconds,
            start_new_session=True,  # A Ctrl-C of `serve` must not look like a failed compile.
        )
    except subprocess.TimeoutExpired:
        message = f"{work} took over {limits.seconds:g} s."
        raise UserError(Diagnostic(message, fix, code="compile-limit")) from None
    if child.returncode:
        stderr = child.stderr.decode(errors="replace").strip()[-500:]
        message = f"{work} stopped, most likely at its limit of {limits.memory_mb} MB."
        raise UserError(Diagnostic(f"{message}\n{stderr}".strip(), fix, code="compile-limit"))
    return json.decode(child.stdout, type=reply)


def answer_parent(order_type: type[_Given], work: Callable[[_Given], Struct]) -> None:
    """In the child: limit memory, read the order from stdin, and write the reply to stdout."""
    if sys.platform == "linux":
        import resource

        # Not RLIMIT_AS: V8 reserves far more addresses than it ever uses.
        limit = int(sys.argv[1]) * 2**20
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    order = json.decode(sys.stdin.buffer.read(), type=order_type)
    sys.stdout.buffer.write(json.encode(work(order)))


def _compile(order: _Order) -> Graph:
    from sqlbaton_compiler.project import compile_project

    return compile_project(Path(order.root), order.options)


if __name__ == "__main__":
    answer_parent(_Order, _compile)
