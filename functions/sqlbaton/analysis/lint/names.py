"""Names of projects, datasets, tables and columns that BigQuery would refuse."""

import re
import unicodedata
from collections.abc import Iterator

from sqlbaton.analysis.lint.project import Project, Script
from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.graph import Action, Assertion, Declaration, Relation, is_table
from sqlbaton_compiler.settings.file_names import DATAFORM_JSON, WORKFLOW_SETTINGS

PROJECT_ID = re.compile(r"([a-z0-9.-]+[:.])?[a-z0-9]([a-z0-9-]*[a-z0-9])?")
PROJECT_ID_ADVICE = "A project's ID has lower-case letters, digits and hyphens."

_DATASET = re.compile(r"\w{1,1024}", re.ASCII)
_IN_TABLES = ("L", "M", "N", "Pc", "Pd", "Zs")  # Unicode's categories.
_MAX_TABLE_BYTES = 1024
_NOT_IN_COLUMNS = re.compile(r"""[!"$()*,./;?@\[\]^{}~]""")
_MAX_COLUMN_CHARACTERS = 300
_SYSTEM_COLUMN = re.compile(
    r"_(TABLE_|FILE_|PARTITION|ROW_TIMESTAMP|_ROOT__|COLIDENTIFIER"
    r"|CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP))",
    re.IGNORECASE,
)


def invalid_name(project: Project) -> Iterator[Diagnostic]:
    reported: set[str] = set()  # Report a bad dataset once, however many tables it holds.
    for action in project.actions:
        if is_table(action) or isinstance(action, Assertion):
            for name, message, fix in _refused_parts(action):
                if message not in reported:
                    reported.add(message)
                    yield Diagnostic(message, fix, _where_named(project, action, name))
        if isinstance(action, Relation):
            script = Script(action, (action.build.query,))
            for word, message, fix in project.cached(action, _refused_columns, action.build.query):
                yield project.fault_in(script, word.span.start, message, fix)


def _refused_parts(action: Action) -> Iterator[tuple[str, str, str]]:
    database, dataset, table = action.target.database, action.target.schema, action.target.name
    written = action.canonical_target
    if database and not PROJECT_ID.fullmatch(database):
        yield written.database, f'BigQuery refuses the project "{database}".', PROJECT_ID_ADVICE
    # A declaration may name a wildcard, a partition or a region's INFORMATION_SCHEMA.
    is_declared = isinstance(action, Declaration)
    if is_declared and "INFORMATION_SCHEMA" in action.name.upper():
        return
    if not _DATASET.fullmatch(dataset.rpartition(".")[2]):
        fix = "Use at most 1,024 letters from A to Z, digits and underscores."
        yield written.schema, f'BigQuery refuses the dataset "{dataset}".', fix
    if is_declared or (isinstance(action, Assertion) and action.parent):
        return
    if invalid := [each for each in table if not unicodedata.category(each).startswith(_IN_TABLES)]:
        fix = "Use letters, digits, underscores, hyphens and spaces."
        yield written.name, f'BigQuery refuses the "{invalid[0]}" in the name "{table}".', fix
    elif len(table.encode()) > _MAX_TABLE_BYTES:
        yield written.name, f'The name "{table[:40]}…" is over 1,024 bytes long.', "Shorten it."


def _where_named(project: Project, action: Action, name: str) -> Location:
    pattern = rf"(?:[\"']|: *){re.escape(name)}(?:[\"']| *$)"
    for file in (action.file, WORKFLOW_SETTINGS, DATAFORM_JSON):
        if re.search(pattern, project.text(file), re.MULTILINE):
            return project.line_with(file, pattern)
    return project.definition(action)


def _refused_columns(query: str) -> list[tuple[syntax.Name, str, str]]:
    return list(_column_faults(query))


def _column_faults(query: str) -> Iterator[tuple[syntax.Name, str, str]]:
    seen: set[str] = set()
    for word in _column_names(query):
        name = word.text
        fix = "Give it another name with AS."
        if invalid := _NOT_IN_COLUMNS.search(name):
            yield word, f'BigQuery refuses the "{invalid[0]}" in the column "{name}".', fix
        elif _SYSTEM_COLUMN.match(name):
            yield word, f'BigQuery reserves column names such as "{name}".', fix
        elif len(name) > _MAX_COLUMN_CHARACTERS:
            yield word, f'The column "{name[:40]}…" is over 300 characters long.', fix
        elif name.lower() in seen:
            yield word, f'Two columns are named "{name}".', "Remove one, or rename it with AS."
        seen.add(name.lower())


def _column_names(query: str) -> Iterator[syntax.Name]:
    """Yield the column names that the outermost SELECT spells out."""
    node = next(iter(parse_script(query).body), None)
    while isinstance(node, syntax.SetOperation) or (
        isinstance(node, syntax.Query) and not node.pipes
    ):
        node = node.operands[0] if isinstance(node, syntax.SetOperation) else node.body
    for item in node.items if isinstance(node, syntax.Select) and node.shape != "value" else ():
        if isinstance(item, syntax.Item) and (
            name := item.alias or syntax.implied_name(item.value)
        ):
            yield name
