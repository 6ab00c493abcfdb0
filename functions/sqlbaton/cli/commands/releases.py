"""`sqlbaton releases`, `releases pin` and `releases unpin`."""

from typing import TYPE_CHECKING

import click

from sqlbaton.cli.command import Command
from sqlbaton.cli.options import json_output, remote_address
from sqlbaton.cli.terminal.output import print_json, print_table, printable
from sqlbaton_compiler.model.errors import UsageError

if TYPE_CHECKING:
    from sqlbaton.gcp.api_client import Client
    from sqlbaton.service.status import ReleaseStatus


class _Group(Command, click.Group):
    """A command of its own that also has subcommands."""


@click.group("releases", cls=_Group, invoke_without_command=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@remote_address
@json_output
@click.pass_context
def releases_command(context: click.Context, limit: int, remote: str | None, as_json: bool) -> None:
    """List a deployment's releases, newest first, or pin one."""
    from msgspec import structs

    from sqlbaton.service.releases_api import ReleasePage
    from sqlbaton.service.web import MAX_PAGE_SIZE

    if context.invoked_subcommand:  # Pass on the flags that came before the subcommand.
        context.default_map = {context.invoked_subcommand: {"remote": remote, "as_json": as_json}}
        return
    with _client(remote) as client:
        page = client.call("GET", f"/releases?page_size={min(limit, MAX_PAGE_SIZE)}", ReleasePage)
        while page.next_page_token and (wanted := limit - len(page.releases)):
            query = f"page_size={min(wanted, MAX_PAGE_SIZE)}&page_token={page.next_page_token}"
            older = client.call("GET", f"/releases?{query}", ReleasePage)
            page = structs.replace(older, releases=page.releases + older.releases)
    if as_json:
        print_json(page)
        return
    rows = [
        [
            printable(release.commit[:12]),
            f"{release.released_at:%Y-%m-%d %H:%M:%S}",
            "pinned" if release.pinned else "in use" * release.in_use,
        ]
        for release in page.releases
    ]
    if rows:
        print_table(["commit", "released (UTC)", "state"], rows)
    _print_status(page.current, as_json=False)


@releases_command.command("pin", cls=Command)
@click.argument("commit")
@remote_address
@json_output
def pin_command(commit: str, remote: str | None, as_json: bool) -> None:
    """Put a released COMMIT and its schedules in use, whatever is pushed, until `unpin`."""
    from sqlbaton.service.releases_api import PinRelease
    from sqlbaton.service.status import ReleaseStatus

    with _client(remote) as client:
        status = client.call("PUT", "/releases/pin", ReleaseStatus, PinRelease(commit))
    _print_status(status, as_json)


@releases_command.command("unpin", cls=Command)
@remote_address
@json_output
def unpin_command(remote: str | None, as_json: bool) -> None:
    """Go back to the newest commit that compiled, and follow the branch again."""
    from sqlbaton.service.status import ReleaseStatus

    with _client(remote) as client:
        _print_status(client.call("DELETE", "/releases/pin", ReleaseStatus), as_json)


def _client(remote: str | None) -> "Client":
    from sqlbaton.gcp.api_client import Client

    if remote is None:
        fix = "Give --remote URL, with the address of a deployment's API or of `serve`."
        raise UsageError("remote", "Only a deployment has releases.", fix, code="needs-remote")
    return Client(remote)


def _print_status(status: "ReleaseStatus", as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    commit, newest = (status.commit or "")[:12], (status.newest_commit or "")[:12]
    if status.pinned_at:
        lines = [f"Commit {commit} is pinned. `releases unpin` will put {newest} in use."]
    else:
        lines = [f"Commit {commit} is in use." if commit else "There is no release yet."]
    if status.failed_commit:
        lines += [f"Commit {status.failed_commit[:12]} cannot be used:", *map(str, status.errors)]
    click.echo(printable("\n".join(lines)))
