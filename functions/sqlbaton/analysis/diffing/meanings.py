"""What an action computes, in a form that can be compared between two versions of a project."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.checking.jobs import NEW_ROWS, Job
from sqlbaton.analysis.diffing.fingerprints import (
    ROWS,
    Fingerprint,
    Fingerprinter,
    combine,
    normalize_sql,
    read_of,
)
from sqlbaton.engine.planning.definitions import options_of
from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Routine
from sqlbaton.googlesql.resolver.scripts import Resolved
from sqlbaton_compiler.actions.increments import column_path
from sqlbaton_compiler.model.graph import Action, Assertion, Foreign, PythonTask, Relation
from sqlbaton_compiler.sql.partitions import Partitioning

_DESCRIPTIVE_OPTIONS = ("description", "friendly_name", "labels")


class Meaning(NamedTuple):
    """The fingerprints of an action.

    `rows` covers everything that is not specific to one column, such as filters, keys and
    operations.
    """

    rows: Fingerprint
    columns: dict[str, Fingerprint]  # By name in lower case, in their order.
    storage: Fingerprint = combine()  # Options that limit the rows that are kept or can be read.


def meanings_of(action: Action, analysis: Analysis) -> list[Meaning]:
    """Return a meaning for each form of a table's query, or a single one for any other action."""
    outcome, own = analysis.outcomes[action.name], str(analysis.name_of(action))
    jobs = analysis.jobs(action)
    routines = (each for each in outcome.reads.values() if isinstance(each, Routine))
    # The bodies of other routines are in the trees.
    unresolved_routines = [
        structs.replace(each, body=normalize_sql(each.body))
        for each in routines
        if each.kind in ("AGGREGATE FUNCTION", "PROCEDURE")
    ]
    context = combine(action.disabled, action.default_dataset, unresolved_routines)
    has_errors = any(job.resolution.errors for job in jobs)
    try:
        if jobs and isinstance(action, Relation | Assertion) and not has_errors:
            if outcome.is_dynamic:
                context = combine(context, read_of(own, UNLISTED))
            pairs = zip(jobs, _settings(action, own), strict=True)
            forms = (_of_query(job, own, combine(context, settings)) for job, settings in pairs)
            return [form._replace(storage=_storage(action, own)) for form in forms]
        parts = [_of_script(job) for job in jobs]
    except RecursionError:  # The SQL nests too deeply for Python, so compare its text.
        parts = [read_of(str(each.name), UNLISTED) for each in outcome.reads]
        has_errors = True
    sql = [normalize_sql(job.sql) for job in jobs if has_errors]
    return [Meaning(combine(context, sql, _code_of(action, analysis), *parts), {})]


def _of_script(job: Job) -> Fingerprint:
    """Fingerprint a script. Function bodies count, since a function may read a changed table."""
    fingerprinter = Fingerprinter(job.sql)
    found = (_of_statement(each, job, fingerprinter) for each in job.resolution.statements)
    return combine(*filter(None, found))


def _of_statement(each: Resolved, job: Job, fingerprinter: Fingerprinter) -> Fingerprint | None:
    """Fingerprint a statement. Return None if it can change no row and no column."""
    statement = each.statement
    words = normalize_sql(job.sql[statement.span.start : statement.span.end])
    copied = combine()
    match statement:
        case statements.Other(query=None) if words.upper().startswith(("GRANT ", "REVOKE ")):
            return None
        case statements.Alter(actions=actions) if all(map(_only_describes, actions)):
            return None
        case statements.Alter(path=path) | statements.Create(original=syntax.Table(path=path)):
            copied = read_of(job.table_named(path.parts), UNLISTED)
    return combine(words, copied, fingerprinter.of(each.trees))


def _only_describes(action: statements.Alteration) -> bool:
    sets_options = action.verb in ("SET OPTIONS", "SET COLUMN OPTIONS")
    return sets_options and all(option in _DESCRIPTIVE_OPTIONS for option in action.options)


def _of_query(job: Job, own: str, context: Fingerprint) -> Meaning:
    fingerprinter, rest = Fingerprinter(job.sql), [context]
    columns: dict[str, Fingerprint] = {}
    for each in job.resolution.statements:
        statement, trees = each
        query = trees[-1] if trees else None
        if job.table_created_by(statement) in (own, NEW_ROWS) and isinstance(query, tree.Query):
            rest.append(fingerprinter.rows(query))
            for column in query.columns:
                name = column.name.lower()
                columns[name] = combine(columns.get(name), fingerprinter.column(column))
        elif other := _of_statement(each, job, fingerprinter):
            rest.append(other)
    number, reads = combine(*rest)
    # The new rows end up in the action's own table, so count them as that table.
    reads = frozenset((own if table == NEW_ROWS else table, name) for table, name in reads)
    return Meaning(Fingerprint(number, reads), columns)


def _settings(action: Relation | Assertion, own: str) -> Iterator[Fingerprint]:
    """For each form of the query, fingerprint the settings that decide its rows."""
    snapshot = action.snapshot if isinstance(action, Relation) else None
    yield combine(snapshot, read_of(own, UNLISTED)) if snapshot else combine()
    if isinstance(action, Relation) and (increment := action.increment):
        keys = [read_of(own, column_path(key)[0].lower()) for key in increment.unique_key]
        keys += [_partitions(action, own)] * (increment.strategy == "insert_overwrite")
        how = increment.strategy, increment.on_schema_change, increment.null_keys
        yield combine(how, increment.unique_key, *keys)


def _storage(action: Relation | Assertion, own: str) -> Fingerprint:
    if isinstance(action, Assertion):
        return combine()
    options = options_of(action)
    additional = {
        k: v for k, v in options.additional.items() if k.lower() not in _DESCRIPTIVE_OPTIONS
    }
    limits = options.partition_expiration_days, options.require_partition_filter, additional
    return combine(limits, _partitions(action, own)) if any(limits) else combine()


def _partitions(table: Relation, own: str) -> Fingerprint:
    partitioning = Partitioning.parse(options_of(table).partition_by)
    return combine(partitioning, read_of(own, partitioning.column if partitioning else ROWS))


def _code_of(action: Action, analysis: Analysis) -> object:
    """Return an action's code that is not SQL, or the settings of a table whose SQL has errors."""
    if isinstance(action, PythonTask):
        files = sorted(
            (path, _normalize_python(text)) for path, text in analysis.graph.python.items()
        )
        given = action.project_parameters, action.task_parameters, action.config, action.tables
        return action.module, action.entry, given, files
    if isinstance(action, Foreign):
        return action.contents
    return [*_settings(action, ""), _storage(action, "")] if isinstance(action, Relation) else None


def _normalize_python(code: str) -> str:
    try:
        return ast.dump(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError):
        return code
