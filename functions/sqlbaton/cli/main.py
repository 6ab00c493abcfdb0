"""The entry point. It imports only the chosen command, so that starting is quick.

`--help` imports every command, so a command imports heavy modules only when it runs.
"""

import atexit
import gc
from functools import partial
from importlib import import_module
from typing import Any

import click

from sqlbaton.cli.dataform import refuse_if_unsupported
from sqlbaton.cli.interrupts import run_interruptibly

# Each command's module in commands/, which defines it as `<name>_command`.
_MODULES = {
    "backfill": "backfill",
    "cancel": "history",
    "check": "check",
    "compile": "compile",
    "cost": "cost",
    "diff": "diff",
    "docs": "docs",
    "doctor": "doctor",
    "format": "format",
    "freshness": "freshness",
    "help": "help",
    "import": "importing",
    "init": "init",
    "lineage": "lineage",
    "lint": "lint",
    "lsp": "lsp",
    "open": "browse",
    "prune": "prune",
    "pull": "pull",
    "query": "query",
    "releases": "releases",
    "report": "history",
    "reservations": "cost",
    "run": "run",
    "runs": "history",
    "serve": "serve",
    "show": "history",
    "teardown": "prune",
    "test": "unit_tests",
    "watch": "watch",
}


class _Program(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        """Run as a whole process, which may handle signals. Tests call `main` instead."""
        run_interruptibly(partial(self.main, *args, **kwargs))

    def invoke(self, ctx: click.Context) -> Any:
        # Most objects live until the end, so frequent collections and one at exit are wasted.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # An unknown name loads every command, so that Click can suggest a close one.
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:
            module = import_module(f"sqlbaton.cli.commands.{_MODULES[name]}")
            self.add_command(getattr(module, f"{name}_command"))
        return super().get_command(ctx, cmd_name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        refuse_if_unsupported(args[0], ctx)
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="sqlbaton")
def main() -> None:
    """Compile and run BigQuery SQL workflows, on Google Cloud or on this machine."""
