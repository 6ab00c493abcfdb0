"""Arguments and options that several commands take."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from sqlbaton.cli.command import UNSET_ADVICE, ListOption
from sqlbaton_compiler.model.durations import seconds_in
from sqlbaton_compiler.model.options import TIME_LIMIT_SECONDS, CompileOptions
from sqlbaton_compiler.settings.environment import environment_parameters

Callback = Callable[..., None]

project_folder = click.argument(
    "root",
    metavar="[DIR]",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
json_output = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")
remote_address = click.option(
    "--remote", metavar="URL", help="Talk to a deployment's API, or to `serve`."
)
warehouse_choice = click.option(
    "--warehouse",
    type=click.Choice(["duckdb", "bigquery"], case_sensitive=False),
    help="Where SQL runs: by default the profile's, or else duckdb.",
)
profile_choice = click.option("--profile", "-p", metavar="NAME", help="Use this profile.")


def pairs(
    _context: click.Context, _option: click.Parameter, items: Sequence[str]
) -> dict[str, str]:
    """Read NAME=VALUE items."""
    for item in items:
        if not re.match(r"[^=]+=", item):
            raise click.BadParameter(f'"{item}" is not NAME=VALUE.')
    return dict(item.split("=", 1) for item in items)


def _nonempty_pairs(
    context: click.Context, option: click.Parameter, items: Sequence[str]
) -> dict[str, str]:
    """Read NAME=VALUE items. An empty value is refused, since it may become part of a name."""
    for item in items:
        if re.fullmatch(r"[^=]+=\s*", item):
            on_purpose = f"For empty text, write --param \"{item.strip()}''\"."
            raise click.BadParameter(f'"{item}" has no value. {UNSET_ADVICE} {on_purpose}')
    return pairs(context, option, items)


def _instant(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime:
    if text is None:
        return datetime.now(UTC)
    try:
        instant = datetime.fromisoformat(text)
        return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 2026-01-31 or 2026-01-31T09:00:00Z.") from None


def as_date(_context: click.Context, _option: click.Parameter, text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write it as 2026-01-31.") from None


def as_seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    seconds = None if text is None else seconds_in(text)
    if text is not None and not seconds:
        raise click.BadParameter("write a second or more, as in 90s, 5m or 1h30m.")
    return seconds


_COMPILE_OPTIONS = [
    warehouse_choice,
    profile_choice,
    click.option(
        "--param",
        "parameters",
        multiple=True,
        callback=_nonempty_pairs,
        metavar="NAME=VALUE",
        help="Set a parameter. The value is YAML.",
    ),
    click.option(
        "--start-dt", "-s", callback=as_date, metavar="DATE", help="By default yesterday."
    ),
    click.option("--end-dt", "-e", callback=as_date, metavar="DATE", help="By default yesterday."),
    click.option(
        "--full-refresh",
        "--full-load",
        "-f",
        "full_load",
        is_flag=True,
        help="Rebuild incremental tables, unless protected.",
    ),
    click.option(
        "--vars",
        cls=ListOption,
        callback=_nonempty_pairs,
        metavar="NAME=VALUE,…",
        help="Set project vars.",
    ),
    click.option("--default-database", metavar="PROJECT", help="Replace the default project."),
    click.option("--default-schema", metavar="DATASET", help="Replace the default dataset."),
    click.option("--default-location", metavar="LOCATION", help="Replace the location."),
    click.option("--assertion-schema", metavar="DATASET", help="Replace the assertions' dataset."),
    click.option("--default-reservation", metavar="NAME", help="Replace the default reservation."),
    click.option("--database-suffix", help="Add _SUFFIX to each project that is written."),
    click.option("--schema-suffix", help="Add _SUFFIX to each dataset that is written."),
    click.option("--table-prefix", help="Add PREFIX_ to each table that is written."),
    click.option("--disable-assertions", is_flag=True, help="Disable every assertion."),
    click.option(
        "--now", metavar="INSTANT", callback=_instant, help="The time that JavaScript sees."
    ),
    click.option(
        "--timeout",
        "time_limit_seconds",
        metavar="DURATION",
        default=f"{TIME_LIMIT_SECONDS}s",
        show_default=True,
        callback=as_seconds,
        help="How long each of JavaScript, Jinja and the rest of a compile may take.",
    ),
]


def compile_options(command: Callback) -> Callback:
    """Add the flags that change a compile, and pass them to the command as `options`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        fields = {
            name: given.pop(name) for name in CompileOptions.__struct_fields__ if name in given
        }
        options = CompileOptions(**fields, environment_parameters=environment_parameters())
        command(options=options, **given)

    return add_options(with_options, _COMPILE_OPTIONS)


def add_options(command: Callback, options: Sequence[Callable[[Callback], Callback]]) -> Callback:
    for option in reversed(options):
        command = option(command)
    return command
