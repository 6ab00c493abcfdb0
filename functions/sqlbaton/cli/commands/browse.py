"""`sqlbaton open`."""

import signal
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe
from threading import Thread
from urllib.parse import quote

import click

from sqlbaton.cli.backends.runs import runs_at
from sqlbaton.cli.command import Command
from sqlbaton.cli.interrupts import interrupt
from sqlbaton.cli.options import project_folder, remote_address
from sqlbaton.cli.terminal.output import remark


@click.command("open", cls=Command)
@project_folder
@remote_address
@click.option("--run", metavar="RUN", help="Start at this run's report. Its id, or `latest`.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default any free one.")
@click.option("--browser/--no-browser", default=True, help="Start a browser, or only print a link.")
def open_command(root: Path, remote: str | None, run: str | None, port: int, browser: bool) -> None:
    """Open the list of runs, their reports and the catalog in a browser, until Ctrl-C.

    With --remote, the pages come from a deployment and are read with your own credentials.
    """
    import webbrowser

    from werkzeug import Request

    from sqlbaton.local.serve.gate import Gate
    from sqlbaton.local.serve.listening import address_of, listening, serve_forever
    from sqlbaton.local.serve.viewer import pages_of_deployment, pages_of_project
    from sqlbaton.local.workspace import Workspace
    from sqlbaton.service.logs import Logs
    from sqlbaton.service.web import Router

    token = token_urlsafe(24)
    gate = Gate(token)
    pages = pages_of_deployment(remote) if remote else pages_of_project(Workspace(root))
    signal.signal(signal.SIGTERM, interrupt)
    with pages as routes, listening(port) as listener, suppress(KeyboardInterrupt):
        if run is not None:
            _require_run(run, root, remote)
        start = address_of(listener) + (f"/runs/{quote(run, safe='')}/report" if run else "/")
        remark(f"Showing {remote or root.resolve()}, to read only. Ctrl-C stops.")
        click.echo(f"{start}?token={token}")
        if browser:  # In a thread, since a text browser blocks until the page is served.
            link = f"{start}?token={gate.ticket()}"
            Thread(target=webbrowser.open, args=[link], daemon=True).start()
        serve_forever(listener, Request.application(Router(gate.guarded(routes), Logs(remark))))


def _require_run(run: str, root: Path, remote: str | None) -> None:
    from sqlbaton.cli.terminal.reports import completing_commands

    runs = runs_at(root, remote)
    with completing_commands(runs.command):
        runs.report(run)
