"""Checks a whole graph: names are valid and unique, there is no cycle, and no SQL is too long."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse

from sqlbaton_compiler.model.action_sql import jobs_of
from sqlbaton_compiler.model.errors import Diagnostic, Location, shown_line
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    Declaration,
    Operation,
    Relation,
    Target,
    UnitTest,
)
from sqlbaton_compiler.model.source_map import SourceMap
from sqlbaton_compiler.sql.tokens import tokens_and_comments

MAX_QUERY_CHARACTERS = 1024 * 1024  # BigQuery's limit on a query's text, which it calls 1 MB.
MAX_VIEW_CHARACTERS = 256 * 1024

_BREAKS_QUOTING = re.compile(r"[`\\\x00-\x1f\x7f]")
# The match includes a little of the text before, up to any character that JavaScript may escape.
_UNDEFINED = re.compile(r"""[^\n`$\\'"]{0,8}['"]?(undefined|\[object \w+\])""")
_NUMBER_COMMENT = re.compile(r"--\.?[0-9][\w .]*")
_LONGEST_WORD = 60
_MAX_SEARCHES = 200  # Each search may go through all of the project's text.

Locate = Callable[[int], Location]  # From an index into the actions, or into the tests.


def check_actions(actions: Sequence[Action], locate: Locate) -> Iterator[Diagnostic]:
    indexes: dict[str, int] = {}
    canonical: dict[Target, int] = {}  # `ref` uses these names, so they must be unique too.
    for index, action in enumerate(actions):
        name = action.name
        first = indexes.setdefault(name, index)
        first = min(first, canonical.setdefault(action.canonical_target, index))
        if problem := _name_problem(action, name):
            yield Diagnostic(*problem, locate(index), code="invalid-name")
        elif first != index and not _are_of_one_table(action, actions[first]):
            message = f'"{name}" is defined twice: here, and in {locate(first)}.'
            yield Diagnostic(
                message,
                "Rename one, or give it another dataset.",
                locate(index),
                code="duplicate-action",
            )
        if excess := _excess(action):
            yield Diagnostic(
                f'"{name}" has {excess}.',
                "Split it into several actions.",
                locate(index),
                code="sql-too-long",
            )

    for cycle in _cycles({name: actions[index].dependencies for name, index in indexes.items()}):
        fix = "Remove one of these dependencies. For its own table, an action uses self()."
        message = f"These actions wait for each other: {' → '.join([*cycle, cycle[0]])}."
        yield Diagnostic(message, fix, locate(indexes[cycle[0]]), code="dependency-cycle")


def check_tests(tests: Sequence[UnitTest], locate: Locate) -> Iterator[Diagnostic]:
    indexes: dict[str, int] = {}
    for index, test in enumerate(tests):
        if (first := indexes.setdefault(test.name, index)) != index:
            message = f'The test "{test.name}" is defined twice: here, and in {locate(first)}.'
            yield Diagnostic(message, "Rename one.", locate(index), code="duplicate-test")


def check_undefined(
    actions: Sequence[Action], scripts: Iterable[str], source_map: SourceMap
) -> Iterator[Diagnostic]:
    """Warn of an `undefined` or `[object Object]` in SQL that is in none of the source files."""
    suspects = [
        (index, found)
        for index, action in enumerate(actions)
        for job in jobs_of(action)
        for sql in job
        if "undefined" in sql or "[object " in sql
        for found in _UNDEFINED.finditer(sql)
    ]
    written = "\n".join(scripts) if suspects else ""
    distinct = list(dict.fromkeys(found[0] for _, found in suspects))[:_MAX_SEARCHES]
    unwritten = {text for text in distinct if text not in written}
    first = {index: found for index, found in reversed(suspects) if found[0] in unwritten}
    for count, (index, found) in enumerate(reversed(first.items())):
        from sqlbaton_compiler.mapping.origins import origins_of

        at: Location | None = Location(actions[index].file)
        if count < _MAX_SEARCHES:
            at = origins_of(actions[index], source_map).locate(found.string, found.start(1))
        message = f'The SQL of "{actions[index].name}" holds "{_quotation(found)}".'
        fix = "Look in its JavaScript for a ${…} that gives an object, or something unset."
        yield Diagnostic(message, fix, at, "warning", code="undefined-in-sql")


def check_negative_values(
    actions: Sequence[Action], values: Mapping[str, object], scripts: Iterable[str], locate: Locate
) -> Iterator[Diagnostic]:
    """Refuse SQL in which a minus sign and a negative number have joined to start a comment.

    Such a comment starts with a number, and is in none of the source files.
    """
    if not _has_negative(values):
        return
    written = {found[0] for text in scripts for found in _NUMBER_COMMENT.finditer(text)}
    for index, action in enumerate(actions):
        suspects = (sql for job in jobs_of(action) for sql in job if _NUMBER_COMMENT.search(sql))
        found = (_NUMBER_COMMENT.match(t[0]) for sql in suspects for t in tokens_and_comments(sql))
        if made := [each[0] for each in found if each and each[0] not in written]:
            message = (
                f'In "{action.name}", a negative number starts the comment "{shown_line(made[0])}".'
            )
            fix = "Put a space after the minus sign that comes before the number."
            yield Diagnostic(message, fix, locate(index), code="value-starts-comment")


def _has_negative(value: object) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_has_negative, value.values() if isinstance(value, Mapping) else value))
    return bool(re.match(r"-\.?[0-9]", str(value)))


def _quotation(found: re.Match[str]) -> str:
    """Quote a match from the start of its first word."""
    before = found.string[max(0, found.start() - _LONGEST_WORD) : found.start()]
    begun = re.split(r"\W", before)[-1] if re.match(r"\w", found[0]) else ""
    return (begun + found[0]).strip()


def _are_of_one_table(one: Action, other: Action) -> bool:
    """Say whether two assertions clash only because their tables do. That has its own error."""
    if isinstance(one, Assertion) and isinstance(other, Assertion):
        return one.parent is not None and one.parent == other.parent
    return False


def _name_problem(action: Action, name: str) -> tuple[str, str] | None:
    target = action.target
    if _BREAKS_QUOTING.search(name):
        message = f"The name {name!r} holds a backtick, a backslash or a control character."
        return message, "Remove it. Names are quoted for you."
    if not target.schema and (not isinstance(action, Operation) or action.has_output):
        fix = 'Set defaultDataset in the settings, or "schema" in the config.'
        return f'"{target.name}" has no dataset.', fix
    if ("." in target.name or "." in target.schema) and not isinstance(action, Declaration):
        fix = 'Give the parts separately, as "database", "schema" and "name".'
        return f'The name or the dataset of "{name}" holds a dot.', fix
    return None


def _excess(action: Action) -> str:
    length = 0
    for job in jobs_of(action):
        length = max(length, len(";".join(job)))
    if length > MAX_QUERY_CHARACTERS:
        return f"{length:,} characters of SQL, and BigQuery takes 1 MB"
    if isinstance(action, Relation) and action.type != "table":
        length = len(action.build.query)
    elif not isinstance(action, Assertion):  # An assertion is saved as a view.
        return ""
    too_long = length > MAX_VIEW_CHARACTERS
    return f"{length:,} characters of SQL, and a view in BigQuery takes 256 K" if too_long else ""


def _cycles(parents: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Yield cycles that share no action, at least one if there is any, in linear time."""
    finished: set[str] = set()

    def unfinished_parents(name: str) -> Iterator[str]:
        return filterfalse(finished.__contains__, parents.get(name, ()))

    for start in filterfalse(finished.__contains__, parents):
        path = {start: unfinished_parents(start)}
        while path:
            parent = next(next(reversed(path.values())), None)
            if parent is None:
                finished.add(path.popitem()[0])
            elif parent in path:
                cycle = [path.popitem()[0]]
                while cycle[-1] != parent:
                    cycle.append(path.popitem()[0])
                finished.update(cycle)
                yield cycle[::-1]
            else:
                path[parent] = unfinished_parents(parent)
