"""The routes for the pages. The templates are loaded only when a page is asked for."""

import gzip
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

from msgspec import Raw
from werkzeug import Request, Response

from sqlbaton.engine.ports import Clock
from sqlbaton.engine.state.history import EVERY_RUN, LATEST, History
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.run_search import latest_run_of
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton.service.catalogs import EDITION, released_columns
from sqlbaton.service.current import load_current
from sqlbaton.service.status import service_status
from sqlbaton.service.web import LOOPBACK, Route, html, read_filter, read_paging, read_query

LIST, REPORT, CATALOG = PATHS = "/", "/runs/<run>/report", "/catalog"


class Site:
    def __init__(
        self,
        ledger: Ledger,
        viewpoint: Callable[[Request], Viewpoint],
        catalog: Callable[[Viewpoint], str],
    ) -> None:
        self._ledger = ledger
        self._viewpoint = viewpoint
        self.routes = [
            Route("GET", LIST, self._list, is_page=True),
            Route("GET", REPORT, self._report, is_page=True),
            Route("GET", CATALOG, lambda request: html(catalog(viewpoint(request))), is_page=True),
        ]

    def _list(self, request: Request) -> Response:
        from sqlbaton.pages.run_list import list_page

        view, only = self._viewpoint(request), read_filter(request)
        size, token = read_paging(request)
        history = History(self._ledger, is_orphaned=view.is_orphaned)
        page = history.page(size, token, only)
        newest = page if only == EVERY_RUN and not token else history.page(size)
        status = service_status(self._ledger, view.now) if view.remote else None
        return html(list_page(page, view, only, status, newest.runs))

    def _report(self, request: Request, run: str) -> Response:
        from sqlbaton.pages.report import run_page

        if run == LATEST and (action := request.args.get("action")):
            run = latest_run_of(self._ledger, action, request.args.get("file", ""))
        return html(run_page(self._ledger, run, self._viewpoint(request)))


def site_of_service(ledger: Ledger, clock: Clock, folder: str | None) -> Site:
    def viewpoint(request: Request) -> Viewpoint:
        # Cloud Run terminates TLS before the function, so the request's own scheme is wrong.
        scheme = "http" if urlsplit(request.host_url).hostname in LOOPBACK else "https"
        is_served = not read_query(request, "saved", bool, False)
        remote, columns = f"{scheme}://{request.host}", partial(released_columns, ledger)
        return Viewpoint(clock.now(), is_served, remote, folder, columns_of=columns)

    return Site(ledger, viewpoint, partial(released_catalog, ledger))


def released_catalog(ledger: Ledger, view: Viewpoint) -> str:
    """Give the catalog of the release in use, and never an earlier release's."""
    from sqlbaton.pages.catalog.page import catalog_page, unwritten_page

    live, edition = load_current(ledger).live, ledger.get(EDITION)
    if not (live and edition and edition.commit == live.commit):
        return unwritten_page(live.commit if live else None, errors=())
    if edition.errors:
        return unwritten_page(live.commit, edition.errors)
    catalog, title = Raw(gzip.decompress(edition.catalog)), edition.project or "Catalog"
    return catalog_page(catalog, view, title, f"Commit {live.commit[:12]}", live.profile)
