"""The page that lists the runs, below the status of the service."""

from collections.abc import Sequence
from urllib.parse import urlencode

from msgspec import structs, to_builtins

from sqlbaton.engine.state.history import EVERY_RUN, Page, RunFilter, RunHeader
from sqlbaton.pages.rendering import render
from sqlbaton.pages.viewpoint import Viewpoint

# A tab keeps the chosen schedule. A dry run that passed does not count as succeeded.
_TABS = {
    "All": EVERY_RUN,
    "Failed": RunFilter(status="failed"),
    "Running": RunFilter(status="running"),
    "Abandoned": RunFilter(status="abandoned"),
    "Succeeded": RunFilter(status="succeeded", dry_run=False),
    "Cancelled": RunFilter(status="cancelled"),
    "Skipped": RunFilter(status="skipped"),
    "Dry runs": RunFilter(dry_run=True),
}


def list_page(
    page: Page,
    view: Viewpoint,
    only: RunFilter = EVERY_RUN,
    service: object = None,
    newest: Sequence[RunHeader] = (),
) -> str:
    """Write the list of runs.

    `service` is the reply of `GET /status`, if a service keeps the runs. `newest` holds the latest
    runs, unfiltered, which show which sources are stale.
    """

    def address(**changes: object) -> str:
        query = to_builtins(only) | changes
        given = {name: _query_value(value) for name, value in query.items() if value is not None}
        return f"/?{urlencode(given)}" if given else "/"

    chosen = RunFilter(status=only.status, dry_run=only.dry_run)
    tabs = [
        (label, address(status=tab.status, dry_run=tab.dry_run), tab == chosen)
        for label, tab in _TABS.items()
        if tab.status != "abandoned" or not view.remote  # A service never abandons a run.
    ]
    return render(
        "runs.html",
        view.is_served,
        view=view,
        page=page,
        only=only,
        is_filtered=any(each is not None for each in structs.astuple(only)),
        stale=_stale_when_last_checked(newest),
        tabs=tabs,
        address=address,
        service=service,
    )


def _stale_when_last_checked(runs: Sequence[RunHeader]) -> list[tuple[str, RunHeader]]:
    last = {name: run for run in reversed(runs) for name in run.sources}
    return [(name, run) for name, run in last.items() if run.sources[name] != "fresh"]


def _query_value(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
