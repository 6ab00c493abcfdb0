"""Compiles a project's files into a graph, with all of the project's errors and warnings."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import structs

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.time_limit import within_time_limit
from sqlbaton_compiler.settings.configuration import Configuration


class Defaults(NamedTuple):
    """The settings that a command needs in order to reach a project's warehouse."""

    project: str
    location: str
    warehouse: Literal["duckdb", "bigquery"]
    price_per_tib: float
    profile: str | None = None


def compile_project(
    root: Path,
    options: CompileOptions,
    unsaved: Mapping[str, str] | None = None,
    with_map: bool = True,
) -> Graph:
    """Return a project's graph. Errors go into the graph's diagnostics, and are never raised.

    A caller that will neither run nor analyse the SQL can do without the source map.
    """
    from sqlbaton_compiler.javascript import v8

    v8.warm_up()  # V8 starts while the rest of the compiler is imported.
    from sqlbaton_compiler.pipeline import compile_graph

    def build(configuration: Configuration, diagnostics: list[Diagnostic]) -> Graph:
        return compile_graph(configuration, diagnostics, with_map)[0]

    return graph_with_faults(Folder(root, unsaved), options, build)


def graph_with_faults(
    project: Folder,
    options: CompileOptions,
    build: Callable[[Configuration, list[Diagnostic]], Graph],
) -> Graph:
    """Read the settings and build a graph. Errors, even raised ones, become its diagnostics."""
    diagnostics: list[Diagnostic] = []
    graph = Graph(project="", location="", actions=())

    def work() -> Graph:
        return build(Configuration(project, options, diagnostics), diagnostics)

    try:
        with collector_paused():
            graph = within_time_limit(options.time_limit_seconds, work)
    except UserError as error:
        diagnostics += error.diagnostics
    except RecursionError:
        diagnostics.append(
            Diagnostic("A config nests too deeply.", "Flatten it.", code="file-too-complex")
        )
    return structs.replace(graph, diagnostics=_in_order(diagnostics))


def read_defaults(root: Path, options: CompileOptions) -> Defaults:
    """Read a project's settings and profile without its actions, or raise UserError."""
    diagnostics: list[Diagnostic] = []
    try:
        configuration = within_time_limit(
            options.time_limit_seconds, lambda: Configuration(Folder(root), options, diagnostics)
        )
    except UserError as error:
        raise UserError(*diagnostics, *error.diagnostics) from error
    if errors := [each for each in diagnostics if each.severity == "error"]:
        raise UserError(*errors)
    settings = configuration.settings
    return Defaults(
        settings.default_database,
        settings.default_location,
        configuration.warehouse,
        configuration.price_per_tib,
        configuration.profiles.name,
    )


def _in_order(diagnostics: list[Diagnostic]) -> tuple[Diagnostic, ...]:
    """Put errors first and drop repeats, since many actions may hit one error in a helper."""

    def order(diagnostic: Diagnostic) -> tuple[bool, str, int]:
        at = diagnostic.at or Location("")
        return diagnostic.severity == "warning", at.file, at.line or 0

    distinct: dict[tuple[str, Location | None], Diagnostic] = {}
    for diagnostic in sorted(diagnostics, key=order):
        distinct.setdefault((diagnostic.message, diagnostic.at), diagnostic)
    return tuple(distinct.values())


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would double a compile's time and find almost nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
