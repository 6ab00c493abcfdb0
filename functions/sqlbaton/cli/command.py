"""What every command shares: how it reads lists of values, and how it fails."""

import os
from pathlib import Path
from typing import Any

import click

from sqlbaton.cli.dataform import refuse_if_unsupported
from sqlbaton.cli.terminal.output import print_diagnostics, print_json
from sqlbaton.service.stdio import write_utf8
from sqlbaton_compiler.model.errors import Diagnostic, NotFound, UsageError, UserError
from sqlbaton_compiler.settings.file_names import holds_project

FAILED = 1
BAD_USAGE = 2
UNSET_ADVICE = "If it comes from a shell variable, set the variable."


class ListOption(click.Option):
    """Takes `--tags a b` and `--tags a,b`, as Dataform does, and may be repeated."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["multiple"] = True
        super().__init__(*args, **kwargs)

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        given = super().type_cast_value(ctx, value)
        items = tuple(item.strip() for text in given for item in text.split(","))
        if not all(items):
            raise click.BadParameter(f"one of its items is empty. {UNSET_ADVICE}", ctx, self)
        return items


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        write_utf8()
        flags = {flag for each in self.params if isinstance(each, ListOption) for flag in each.opts}
        args = _repeat_list_flags(args, flags)
        try:
            if not ctx.resilient_parsing:
                self._refuse_missing_values(ctx, args)
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            refuse_if_unsupported(error.option_name, ctx)
            raise

    def _refuse_missing_values(self, ctx: click.Context, args: list[str]) -> None:
        """Refuse what an unset shell variable leaves, since the default is often production.

        A quoted variable gives an empty value. An unquoted one makes the next flag the value.
        """
        flags = {flag for each in self.params for flag in each.opts if flag.startswith("-")}
        texts, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter in given:
            value = texts.get(parameter.name or "")
            for text in value if isinstance(value, list) else [value]:
                if isinstance(text, str) and (not text.strip() or text.split("=")[0] in flags):
                    problem = f"it has no value before {text}" if text.strip() else "it is empty"
                    raise click.BadParameter(f"{problem}. {UNSET_ADVICE}", ctx, parameter)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when a reader such as `head` closes the pipe.
        except OSError as error:
            failure = UserError(
                Diagnostic(
                    str(error), "Check the path, its permissions and disk.", code="system-error"
                )
            )
        except UserError as error:
            failure = error
        print_diagnostics(failure.diagnostics)
        if ctx.params.get("as_json"):
            print_json({"errors": failure.diagnostics})
        raise click.exceptions.Exit(
            BAD_USAGE if isinstance(failure, UsageError | NotFound) else FAILED
        )


def _repeat_list_flags(args: list[str], flags: set[str]) -> list[str]:
    """Turn `--tags a b` into `--tags a --tags b`, unless `b` is the project's folder."""
    spelled: list[str] = []
    for word in args:
        flag, equals, value = word.partition("=")
        if equals and flag in flags:
            spelled += [flag, value]
            continue
        follows_value = len(spelled) > 1 and spelled[-2] in flags
        if follows_value and not word.startswith("-") and not _names_the_folder(word):
            spelled.append(spelled[-2])
        spelled.append(word)
    return spelled


def _names_the_folder(word: str) -> bool:
    """Whether a word is the DIR argument, and not a tag named like a folder such as `tests`."""
    is_folder = os.path.isdir(word)  # noqa: PTH112  Path.is_dir raises for a name that is too long.
    return is_folder and (holds_project(Path(word)) or not holds_project(Path()))
