"""The options of `run` and `backfill`. They need the engine, which a compile does not import."""

from functools import wraps
from typing import Any

import click

from sqlbaton.cli.command import ListOption
from sqlbaton.cli.options import Callback, add_options, pairs
from sqlbaton.engine.state.records import DEFAULT_CONCURRENCY, RunRequest
from sqlbaton_compiler.model.run_limits import MAX_CONCURRENCY
from sqlbaton_compiler.model.selectors import selectors_for

_RUN_OPTIONS = [
    click.option(
        "--actions",
        "-t",
        cls=ListOption,
        metavar="SELECTOR…",
        help="Run these: orders, shop.orders, proj.shop.*, tag:daily, path:definitions/outputs,"
        " type:view, affected:main. A + before or after adds ancestors or descendants, and a&b"
        " asks for both.",
    ),
    click.option("--tags", cls=ListOption, metavar="TAG…", help="Run the actions with these tags."),
    click.option("--include-deps", is_flag=True, help="Also run what the selection depends on."),
    click.option("--include-dependents", is_flag=True, help="Also run what depends on it."),
    click.option("--exclude", "-x", cls=ListOption, metavar="SELECTOR…", help="Leave these out."),
    click.option("--defer", metavar="PROFILE", help="Read unselected tables from that profile."),
    click.option(
        "--clone", is_flag=True, help="With --defer, start incremental tables as clones from there."
    ),
    click.option(
        "--skip-unchanged", is_flag=True, help="Reuse each action whose result cannot change."
    ),
    click.option(
        "--take-over", is_flag=True, help="Write tables that a deployment or another profile owns."
    ),
    click.option(
        "--concurrency",
        type=click.IntRange(1, MAX_CONCURRENCY),
        default=DEFAULT_CONCURRENCY,
        show_default=True,
        help="How many actions may run at once.",
    ),
    click.option(
        "--job-labels",
        cls=ListOption,
        callback=pairs,
        metavar="KEY=VALUE,…",
        help="Label each job.",
    ),
]


def run_options(command: Callback) -> Callback:
    """Add the flags that say what to run and how, and pass them to the command as `request`."""

    @wraps(command)
    def with_request(**given: Any) -> None:
        selection = map(given.pop, ("actions", "tags", "include_deps", "include_dependents"))
        names = (
            "exclude",
            "defer",
            "clone",
            "skip_unchanged",
            "take_over",
            "concurrency",
            "job_labels",
        )
        fields = {name: given.pop(name) for name in names}
        command(request=RunRequest(actions=selectors_for(*selection), **fields), **given)

    return add_options(with_request, _RUN_OPTIONS)
