"""Finds the mistakes that would make an incremental table fail on its second run."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from sqlbaton_compiler.actions.configs import ConfigError
from sqlbaton_compiler.model.errors import MAX_COMPARISONS, did_you_mean
from sqlbaton_compiler.model.graph import Build, Increment, TableOptions
from sqlbaton_compiler.sql.conditions import MalformedCondition, names_in
from sqlbaton_compiler.sql.partitions import PSEUDO_COLUMNS, Partitioning
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.tokens import has_code, is_name, keywords, tokens, tokens_and_comments

# The aliases that a project's predicates use for a stored row and a new row.
OLD = "DATAFORM_DEST"
NEW = "DATAFORM_SOURCE"

# After one of these, a query has columns that it does not name.
_HIDE_COLUMNS = frozenset({"PIVOT", "UNPIVOT", "VALUE"})
_BEFORE_A_STAR = frozenset({"SELECT", "DISTINCT", "ALL", "STRUCT", ",", "."})


def increment_faults(
    build: Build, increment: Increment, options: TableOptions | None
) -> Iterator[ConfigError]:
    if has_code(build.query) and not has_code(increment.build.query):
        fix = "Give it a query for when incremental() is true."
        yield ConfigError("type", "This table has no query for its later runs.", fix)
        return
    if increment.strategy == "insert_overwrite" and options:
        partitioning = Partitioning.parse(options.partition_by)
        if partitioning and partitioning.column in PSEUDO_COLUMNS:
            message = "New rows have no ingestion time, so they name no partition to overwrite."
            yield ConfigError("partitionBy", message, "Partition by a column of the query.")
    yield from _condition_faults(increment)
    yield from absent_columns(increment.build.query, named_keys(increment))


def named_keys(increment: Increment) -> list[tuple[str, str]]:
    return [("uniqueKey", name) for name in increment.unique_key]


def absent_columns(query: str, named: Sequence[tuple[str, str]]) -> Iterator[ConfigError]:
    """Report columns that the query cannot have. `named` pairs a config key with each column."""
    if not _names_all(query, [name for _, name in named]) and (names := _all_names(query)):
        yield from unknown_columns(named, names)


def unknown_columns(
    named: Iterable[tuple[str, str]], columns: Collection[str]
) -> Iterator[ConfigError]:
    known, comparisons = {name.upper() for name in columns}, 0
    for key, written in named:
        if (name := column_path(written)[0]).upper() not in known:
            fix = "Name a column of the query."
            if comparisons < MAX_COMPARISONS:
                comparisons += len(columns)
                fix = did_you_mean(name, columns, fix)
            yield ConfigError(key, f'{key} names "{name}", and the query has no such column.', fix)


def column_path(written: str) -> list[str]:
    """Split a column or a path to a field, which its author may or may not have quoted."""
    if "`" in written:
        return [unquote(token[0]) for token in tokens(written) if token[0] != "."]
    return [part.strip() for part in written.split(".")]


def conditions_of(increment: Increment) -> Sequence[tuple[str, str]]:
    written = [("incrementalPredicates", each) for each in increment.predicates]
    written.append(("updatePartitionFilter", increment.update_partition_filter))
    is_used = increment.unique_key or increment.strategy == "insert_overwrite"
    return [(key, condition) for key, condition in written if is_used and has_code(condition)]


def _condition_faults(increment: Increment) -> Iterator[ConfigError]:
    for key, condition in conditions_of(increment):
        try:
            names = names_in(condition)
        except MalformedCondition as fault:
            fix = "Write a condition, as after WHERE."
            yield ConfigError(key, f"{key} is not a condition: {fault}.", fix)
            continue
        if increment.strategy == "insert_overwrite" and any(n[0].upper() == NEW for n in names):
            message = f"INSERT_OVERWRITE matches no rows, so {key} cannot read {NEW}."
            yield ConfigError(key, message, f"Test only the stored row, {OLD}.")


def _names_all(query: str, keys: Sequence[str]) -> bool:
    """Say whether a query names every key. Most keys are near the top, so this stops early."""
    wanted = {column_path(key)[0].upper() for key in keys}
    for token in tokens_and_comments(query) if wanted else ():
        if (word := token[0].upper()) in wanted and is_name(token, word):
            wanted.remove(word)
            if not wanted:
                break
    return not wanted


def _all_names(query: str) -> set[str] | None:
    """Return every name in a query, or None if the query may have columns that it does not name."""
    found = [token for token in tokens(query) if token.lastgroup != "string"]
    words = [token[0].upper() for token in found]
    has_star = any(b == "*" and a in _BEFORE_A_STAR for a, b in pairwise(words))
    is_piped = any(a + b == "|>" for a, b in pairwise(words))
    if has_star or is_piped or "SELECT" not in words or not _HIDE_COLUMNS.isdisjoint(words):
        return None
    pairs = zip(found, keywords(found), strict=True)
    return {unquote(token[0]) for token, word in pairs if is_name(token, word)}
