"""Compiles for a request. A git ref in a selector, `--defer` or a backfill compiles twice."""

from collections.abc import Callable, Sequence

from msgspec import structs

from sqlbaton.engine.requests.backfilling import in_another_window, require_use_of_window
from sqlbaton.engine.requests.deferring import with_clones, with_deferred_reads
from sqlbaton.engine.requests.stray_writes import refuse_shared_writes
from sqlbaton.engine.state.records import RunRequest
from sqlbaton_compiler.model.errors import UsageError, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selector_syntax import comparisons_in
from sqlbaton_compiler.model.selectors import Selector

Compile = Callable[[CompileOptions], Graph]  # It raises the project's errors.
# Returns the graph's `changed`, for the selectors that compare the graph with a git ref.
Compare = Callable[[Graph, Sequence[str]], dict[str, tuple[str, ...]]]


def needs_own_compile(request: RunRequest) -> bool:
    return request.defer is not None or request.clone or bool(comparisons_in(_selectors(request)))


def compile_request(
    compile: Compile,
    compare: Compare,
    options: CompileOptions,
    request: RunRequest,
    is_backfill: bool = False,
) -> Graph:
    """Compile the graph that a request runs."""
    if request.clone and request.defer is None:
        fix = "Name that profile, as in --defer prod."
        raise UsageError("clone", "There is no profile to clone from.", fix, code="invalid-request")
    graph = compile(options)
    changed = compare(graph, _selectors(request)) if comparisons_in(_selectors(request)) else {}
    graph = structs.replace(graph, changed=changed)
    if is_backfill and not request.resume:
        _check_window(graph, compile, options, request)
    if request.defer is not None:
        # Flags and parameters place this run's tables, so they must not move the other profile's.
        theirs = CompileOptions(now=options.now, profile=request.defer, warehouse=options.warehouse)
        other = _compile_other(compile, theirs)
        selected = selected_in(graph, request)
        if request.clone or not request.take_over:
            refuse_shared_writes(graph, other, selected)
        graph = with_deferred_reads(graph, other, selected)
        graph = with_clones(graph, other, selected) if request.clone else graph
    return graph


def _check_window(
    graph: Graph, compile: Compile, options: CompileOptions, request: RunRequest
) -> None:
    try:
        elsewhen = compile(in_another_window(options))
    except (UserError, OverflowError, ValueError):
        return  # There is nothing to compare with, as when the project rejects other dates.
    require_use_of_window(graph, elsewhen, selected_in(graph, request))


def selected_in(graph: Graph, request: RunRequest) -> set[str]:
    return Selector(graph.actions, graph.changed).select(request.actions, request.exclude)


def _selectors(request: RunRequest) -> list[str]:
    return [*request.actions, *request.exclude]


def _compile_other(compile: Compile, options: CompileOptions) -> Graph:
    try:
        return compile(options)
    except UsageError:
        raise
    except UserError as error:
        message = f"With the profile {options.profile}, the project does not compile:\n{error}"
        raise UsageError("defer", message, code="other-compile-failed") from None
