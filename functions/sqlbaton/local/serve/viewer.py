"""The pages that `sqlbaton open` serves: a deployment's, or those of a project on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import quote

from werkzeug import Request, Response

from sqlbaton.analysis.check import Checker
from sqlbaton.engine.state.history import no_such_run
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Plan
from sqlbaton.engine.state.releases import load_all_actions, load_release
from sqlbaton.local.schemas import SampleSchemas
from sqlbaton.local.workspace import Workspace
from sqlbaton.pages.catalog.contents import column_names
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton.service.catalogs import released_columns
from sqlbaton.service.site import PATHS, Site, released_catalog
from sqlbaton.service.web import Route, html
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import compile_project
from sqlbaton_compiler.settings.environment import environment_parameters
from sqlbaton_compiler.settings.file_names import holds_project


@contextmanager
def pages_of_deployment(url: str) -> Iterator[list[Route]]:
    """Proxy only the requests for pages, with the user's credentials."""
    from sqlbaton.gcp.api_client import Client

    def fetch(request: Request, run: str | None = None) -> Response:
        if run is not None and not run.strip("."):  # In a path, ".." would reach another route.
            raise no_such_run(run)
        query = request.query_string.decode("latin-1")
        return html(client.call("GET", f"{quote(request.path)}?{query}", bytes), is_ours=False)

    with Client(url) as client:
        client.call("GET", "/status", bytes)  # Report a refusal now, in the terminal.
        yield [Route("GET", path, fetch, is_page=True) for path in PATHS]


@contextmanager
def pages_of_project(workspace: Workspace) -> Iterator[list[Route]]:
    # This raises unless the folder is a project, or the state folder of `serve`.
    workspace.defaults(CompileOptions(now=datetime.now(UTC)))
    with workspace.store() as store:
        ledger, root = Ledger(store), workspace.root
        is_project = holds_project(root)
        catalog = partial(_catalog, root) if is_project else partial(released_catalog, ledger)
        yield Site(ledger, lambda _: viewpoint_of(workspace, is_served=True), catalog).routes


def viewpoint_of(workspace: Workspace, is_served: bool) -> Viewpoint:
    def columns_of(plan: Plan) -> dict[str, list[str]]:
        if not plan.commit:
            return _checked_columns(workspace, plan.release)
        with workspace.store(create=False) as store:
            return released_columns(Ledger(store), plan)

    now, folder = datetime.now(UTC), str(workspace.root.resolve())
    return Viewpoint(now, is_served, None, folder, workspace.is_orphaned, columns_of)


def _catalog(root: Path, view: Viewpoint) -> str:
    """Compile for each request, so that reloading the page shows an edit."""
    from sqlbaton.local.catalogs import project_catalog

    options = CompileOptions(now=view.now, environment_parameters=environment_parameters())
    graph = compile_project(root, options)
    if graph.errors:
        raise UserError(*graph.errors)
    return project_catalog(root, graph, view)


@lru_cache(maxsize=4)  # A live page asks every few seconds.
def _checked_columns(workspace: Workspace, release: str) -> dict[str, list[str]]:
    with workspace.store(create=False) as store:
        stored = load_release(Ledger(store), release)
        actions = tuple(load_all_actions(Ledger(store), stored).values())
    graph = Graph(project=stored.topology.project, location="", actions=actions)
    return column_names(Checker(SampleSchemas(workspace.root)).check(graph))
