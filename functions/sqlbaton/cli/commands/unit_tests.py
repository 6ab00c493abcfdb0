"""`sqlbaton test`."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, time
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from sqlbaton.cli.command import FAILED, Command, ListOption
from sqlbaton.cli.compiling import analyse, compile_cleanly, select
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import JSON, coloured, print_json, printable, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.options import CompileOptions

if TYPE_CHECKING:
    from sqlbaton.engine.unit_tests.runs import Verdict

_ROWS_SHOWN = 20


@click.command("test", cls=Command)
@project_folder
@click.option(
    "--actions",
    "-t",
    cls=ListOption,
    metavar="SELECTOR…",
    help="Run these tests, and the tests of these actions.",
)
@click.option("--tags", cls=ListOption, metavar="TAG…", help="The same as --actions tag:TAG.")
@click.option("--exclude", "-x", cls=ListOption, metavar="SELECTOR…", help="Leave these out.")
@click.option(
    "--junit",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results as JUnit XML.",
)
@json_output
@compile_options
def test_command(
    root: Path,
    actions: tuple[str, ...],
    tags: tuple[str, ...],
    exclude: tuple[str, ...],
    junit: Path | None,
    as_json: bool,
    options: CompileOptions,
) -> None:
    """Run the project's unit tests. No table of the project changes."""
    from sqlbaton.engine.unit_tests.selection import selected
    from sqlbaton.local.unit_tests import run_tests
    from sqlbaton_compiler.model.selectors import selectors_for

    graph = compile_cleanly(root, options)
    include = selectors_for(actions or (), tags or ())
    tests = selected(
        graph.tests, include, exclude or (), lambda each: select(root, graph, options, [each], ())
    )
    verdicts = []
    chosen = structs.replace(graph, tests=tuple(tests))
    analysis = cache(partial(analyse, root, graph))  # Only tests with inputs need the analysis.
    for verdict in run_tests(root, chosen, analysis, options.now) if tests else ():
        verdicts.append(verdict)
        if not as_json:
            _print_verdict(verdict)
    totals = Counter(verdict.status for verdict in verdicts)
    if as_json:
        print_json({"status": "failed" if totals["failed"] else "succeeded", "tests": verdicts})
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(_junit(verdicts))
    if verdicts:
        tally = ", ".join(f"{number:,} {status}" for status, number in totals.items())
        remark(f"{counted(len(verdicts), 'test')}: {tally}.")
    elif graph.tests:
        remark("No unit test is selected.")
    else:
        remark('The project has no unit tests. Write one with config { type: "test" }.')
    if totals["failed"]:
        raise click.exceptions.Exit(FAILED)


def _print_verdict(verdict: "Verdict") -> None:
    click.echo(f"{coloured(verdict.status, 10)}{printable(f'{verdict.name}  {verdict.file}')}")
    for line in _explanation(verdict):
        click.secho(f"    {line}", fg={"- ": "red", "+ ": "green"}.get(line[:2]))


def _explanation(verdict: "Verdict") -> list[str]:
    from sqlbaton.cli.terminal.reports import error_with_place

    lines = error_with_place(verdict.error, verdict.at).splitlines() if verdict.error else []
    for sign, rows, what in (
        ("-", verdict.missing, "expected, but missing"),
        ("+", verdict.unexpected, "not expected"),
    ):
        if rows:
            lines.append(f"{counted(len(rows), 'row')} {what}:")
            lines += (f"{sign} {_fields(row)}" for row in rows[:_ROWS_SHOWN])
        if len(rows) > _ROWS_SHOWN:
            lines.append(f"  and {len(rows) - _ROWS_SHOWN:,} more; --json gives them all.")
    lines += (f"Warning: {each}" for each in verdict.warnings)
    for sql in verdict.left_out:
        lines.append(f"Left out, as it could change something real: {sql.splitlines()[0]}")
    return list(map(printable, lines))


def _fields(row: dict[str, object]) -> str:
    return ", ".join(f"{name}: {_literal(value)}" for name, value in row.items())


def _literal(value: object) -> str:
    """Write a value as a literal with its type, so that a date does not look like a string."""
    match value:
        case None:
            return "NULL"
        case dict():
            return f"({_fields(value)})"
        case list():
            return f"[{', '.join(map(_literal, value))}]"
        case datetime() if value.tzinfo:
            return f'TIMESTAMP "{value}"'
        case date() | time():
            return f'{type(value).__name__.upper()} "{value}"'
        case float() | bytes():
            return repr(value)
    return JSON.encode(value).decode()


def _junit(verdicts: Sequence["Verdict"]) -> bytes:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    outcomes = Counter(map(_junit_outcome, verdicts))
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name="sqlbaton",
        tests=str(len(verdicts)),
        failures=str(outcomes["failure"]),
        errors=str(outcomes["error"]),
        skipped=str(outcomes["skipped"]),
        time=f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    )
    for verdict in verdicts:
        names = {"name": verdict.name, "classname": verdict.subject, "file": verdict.file}
        printables = {key: printable(text) for key, text in names.items()}
        case = SubElement(suite, "testcase", printables, time=f"{verdict.seconds:.3f}")
        if outcome := _junit_outcome(verdict):
            lines = _explanation(verdict) or ["Disabled in its config."]
            SubElement(case, outcome, message=lines[0].removesuffix(":")).text = "\n".join(lines)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _junit_outcome(verdict: "Verdict") -> str | None:
    if verdict.status == "failed":
        return "failure" if verdict.missing or verdict.unexpected else "error"
    return "skipped" if verdict.status == "disabled" else None
