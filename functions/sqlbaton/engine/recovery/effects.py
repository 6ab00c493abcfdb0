"""Describes each statement of an action as an effect: its kind, and what it reads and writes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from hashlib import sha256
from itertools import pairwise

from msgspec import structs

from sqlbaton.engine.planning.definitions import options_of
from sqlbaton.engine.planning.inspector import Definitions, Sources, Visible, sources_of
from sqlbaton.engine.planning.strategies import may_insert_twice
from sqlbaton.engine.state.records import Effect, Kind
from sqlbaton_compiler.actions.increments import column_path
from sqlbaton_compiler.model.action_sql import SEPARATOR, jobs_of
from sqlbaton_compiler.model.graph import Action, Build, Operation, PythonTask, Relation
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.references import Reference, references_by_statement
from sqlbaton_compiler.sql.statements import (
    QUERIES,
    STEERING,
    TRANSACTION_VERBS,
    Statement,
    statements,
)
from sqlbaton_compiler.sql.tokens import outside_brackets, tokens

UNKNOWN = Effect("", Kind.UNKNOWN)
_FILES = Name("", "", "exported files")
_RANDOM = frozenset({"RAND", "GENERATE_UUID", "TABLESAMPLE"})
_CLOCK = frozenset({"CURRENT_DATE", "CURRENT_DATETIME", "CURRENT_TIME", "CURRENT_TIMESTAMP"})
# @ starts a system variable, such as the job's id. LANGUAGE marks a function that is not SQL.
_VARYING = _RANDOM | _CLOCK | {"@", "LANGUAGE", "SESSION_USER"}


def fingerprint(sql: str) -> str:
    """Hash SQL, ignoring its comments, spacing, quotes and letter case."""
    return sha256(repr(list(_wording(sql))).encode()).hexdigest()[:16]


def exact_fingerprint(sql: str) -> str:
    """Like `fingerprint`, but keep the case of dotted and quoted names, which can matter."""
    found = list(tokens(sql))
    names = (b[0] for a, b in pairwise(found) if a[0] == "." or b.lastgroup == "quoted")
    return fingerprint(sql) + repr(
        [part for name in names for part in unquote(name).split(".") if not part.islower()]
    )


def effects_of_script(
    sql: str, project: str, dataset: str, stored: Definitions | None = None
) -> list[Effect]:
    """Return one effect for each statement. `stored` adds the reads of views and functions."""
    found = references_by_statement(sql)
    kinds = [_kind(statement, named) for statement, named in found]
    # Variables, transactions and control flow make a statement's meaning depend on the rest.
    is_whole = Kind.SESSION in kinds or any(each.lead or "@" in each.words for each, _ in found)
    context = fingerprint(sql) if is_whole else ""
    effects = []
    for (statement, named), kind in zip(found, kinds, strict=True):
        tables = [each for each in named if each.kind == "table" and not each.is_temporary]
        writes = [each.name.within(project, dataset) for each in tables if each.is_written]
        reads = [each.name.within(project, dataset) for each in tables if not each.is_written]
        if stored:
            sources = sources_of(statement.sql, project, dataset, Visible(stored))
            reads += (each.path for each in sources.tables if each.schema)
        effects.append(
            Effect(
                context + fingerprint(statement.sql),
                kind,
                writes=(_FILES,) if statement.verb == "EXPORT" else tuple(writes),
                reads=tuple(dict.fromkeys(map(_tables_behind, reads))),
                is_certain=statement.depth == 0,
            )
        )
    return effects


def effects_of_build(
    table: Relation, project: str, incrementally: bool, stored: Definitions | None = None
) -> list[Effect]:
    """Return the effects of the operations, with the planner's write in place of the query."""
    increment = table.increment if incrementally else None
    build = increment.build if increment else table.build
    script = SEPARATOR.join((*build.pre_operations, build.query, *build.post_operations))
    effects = effects_of_script(script, project, table.default_dataset, stored)
    at = len(list(statements(SEPARATOR.join(build.pre_operations))))
    reads = effects[at].reads if at < len(effects) else ()
    kind = Kind.REPLACE
    if increment:
        is_keyed = bool(increment.unique_key) or increment.strategy == "insert_overwrite"
        kind = Kind.UPSERT if is_keyed and not may_insert_twice(increment) else Kind.APPEND
        where = f"SELECT {increment.where}"
        reads += effects_of_script(where, project, table.default_dataset, stored)[0].reads
    elif table.snapshot and incrementally:
        kind = Kind.UPSERT
    if kind is Kind.UPSERT and _may_write_other_keys(table, build, project, stored):
        kind = Kind.APPEND
    target = table.target.path.within(project)
    effects[at : at + 1] = [Effect("", kind, (target,), reads)]
    return effects


def effects_of(action: Action, project: str) -> list[Effect]:
    """Return the effects of a whole action. For an incremental table, include both forms."""
    match action:
        case Relation():
            later = effects_of_build(action, project, incrementally=True)
            known = {each.fingerprint for each in later}
            first = effects_of_build(action, project, False) if action.increment else []
            return [*(each for each in first if each.fingerprint not in known), *later]
        case Operation():
            scripts = (sql for (sql,) in jobs_of(action))
            return effects_of_scripts(scripts, project, action.default_dataset)
        case PythonTask():
            return [UNKNOWN]
    return []


def effects_of_scripts(scripts: Iterable[str], project: str, dataset: str) -> list[Effect]:
    return [each for sql in scripts for each in effects_of_script(sql, project, dataset)]


def as_remembered(effects: Iterable[Effect]) -> list[Effect]:
    """Treat a Python task's queries like assignments to variables, since it can keep their rows."""
    return [structs.replace(e, kind=Kind.SESSION) if e.kind is Kind.READ else e for e in effects]


def _wording(sql: str) -> Iterator[str]:
    for token in tokens(sql):
        if token.lastgroup == "string":
            yield "'" + token[0].strip(token[0][0])
        elif token.lastgroup == "quoted":
            yield from _wording(unquote(token[0]))
        elif token[0] != ";":
            yield token[0].casefold()


def _kind(statement: Statement, named: Sequence[Reference]) -> Kind:
    """Classify a statement. Anything that is not recognised is UNKNOWN."""
    verb, words = statement.verb, statement.words
    subject = next((each for each in named if each.is_written and not each.in_string), None)
    if verb in QUERIES or verb == "ASSERT":
        return Kind.SESSION if statement.lead else Kind.READ
    if verb in ("EXECUTE", "CALL"):
        return Kind.UNKNOWN
    is_steering = verb in STEERING or verb in TRANSACTION_VERBS or verb == "RAISE"
    if is_steering or statement.leaves_nothing or (subject and subject.is_temporary):
        return Kind.SESSION
    if verb == "EXPORT":
        return Kind.CHANGE
    if subject is None or (verb == "DROP" and subject.kind == "dataset"):
        return Kind.UNKNOWN
    if subject.kind != "table" or verb in ("GRANT", "REVOKE"):
        return Kind.DEFINE
    outer = [words[at] for at in outside_brackets(words)]
    if verb in ("CREATE", "DROP") and {"INDEX", "POLICY", "POLICIES"} & set(outer[1:6]):
        return Kind.DEFINE
    match verb:
        case "CREATE" if "EXISTS" in outer[:7]:
            return Kind.UPSERT if {"AS", "CLONE", "COPY"} & set(outer) else Kind.DEFINE
        case "CREATE":
            return Kind.REPLACE
        case "DROP" | "TRUNCATE":
            return Kind.CLEAR
        case "DELETE" if _RANDOM.isdisjoint(words):
            return Kind.REMOVE
        case "ALTER" if "RENAME" not in outer:
            return Kind.REMOVE if "DROP" in outer else Kind.DEFINE
        case "INSERT":
            return Kind.APPEND
        case "UPDATE" | "MERGE":
            return Kind.UPDATE
    return Kind.CHANGE


def _tables_behind(name: Name) -> Name:
    """Reading a dataset's metadata counts as reading each of its tables."""
    if "." not in name.table and not name.table.startswith("__"):
        return name
    return Name(name.project, "" if name.dataset.startswith("region-") else name.dataset, "*")


def _may_write_other_keys(
    table: Relation, build: Build, project: str, stored: Definitions | None
) -> bool:
    """Whether a second build from the same inputs could give keys that the first did not."""
    sources = Sources({}, {}, is_complete=True)
    if stored:
        sql = SEPARATOR.join((*build.pre_operations, build.query))
        sources = sources_of(sql, project, table.default_dataset, Visible(stored))
    views = (each.query for each in sources.tables.values() if each)
    definitions = [*views, *filter(None, sources.routines.values())]
    if _uses(_RANDOM, build.query, *definitions):
        return True
    operations_vary = _uses(_VARYING, *build.pre_operations)
    inputs_vary = _uses(_VARYING, *definitions) or not all(sources.routines.values())
    if not (operations_vary or inputs_vary or _uses(_VARYING, build.query)):
        return False
    # The front end is slow to load, and most resumes have no need of it.
    from sqlbaton.engine.recovery.varying_keys import key_can_vary

    return key_can_vary(build, _matching_columns(table), operations_vary, inputs_vary)


def _matching_columns(table: Relation) -> list[str] | None:
    """List the columns that decide whether a row is stored already. None means all columns."""
    if snapshot := table.snapshot:
        compared = [snapshot.updated_at] if snapshot.updated_at else snapshot.check_columns
        names = [*snapshot.unique_key, *compared] if compared else None
    elif table.increment and table.increment.strategy != "insert_overwrite":
        names = list(table.increment.unique_key)
    else:
        return [unquote(token[0]) for token in tokens(options_of(table).partition_by)]
    return names and [column_path(name)[0] for name in names]


def _uses(words: Set[str], *scripts: str) -> bool:
    return any(token[0].upper() in words for sql in scripts for token in tokens(sql))
