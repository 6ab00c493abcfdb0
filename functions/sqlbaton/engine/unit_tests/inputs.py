"""A test's inputs: gives them their tables' columns, and puts them in place of the tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import structs

from sqlbaton.engine.unit_tests.given_rows import as_table, cast_untyped_values, columns_in
from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED, OpenCatalog, TableColumn
from sqlbaton.googlesql.origins import VARIABLES, provenance
from sqlbaton.googlesql.resolver.scripts import resolve_script
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.errors import did_you_mean
from sqlbaton_compiler.model.graph import UnitTest
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.quoting import quote_name
from sqlbaton_compiler.sql.references import references
from sqlbaton_compiler.sql.tokens import splice

ColumnsOf = Callable[[str], Sequence[TableColumn]]  # An action's known columns, by its name.


def completed(test: UnitTest, columns_of: ColumnsOf) -> UnitTest:
    """Give each input its table's alias and all of its table's columns."""
    inputs = {action: as_table(sql, columns_of(action)) for action, sql in test.inputs.items()}
    rows = {name: inputs[action] for action, name in _placeholders(test).items()}

    def with_inputs(sql: str) -> str:
        sql = reading_inputs(_with_placeholders(sql, test), {str(n): rows[n] for n in rows}, "")
        for name, subquery in rows.items():  # Any other placeholder, such as one in a string.
            sql = sql.replace(name.sql, subquery)
        return sql

    return structs.replace(
        test,
        query=with_inputs(test.query),
        where=with_inputs(test.where),
        pre_operations=tuple(map(with_inputs, test.pre_operations)),
        post_operations=tuple(map(with_inputs, test.post_operations)),
        existing=test.existing
        and cast_untyped_values(test.existing, columns_of(str(test.subject))),
        inputs=inputs,
    )


def omitted_columns(test: UnitTest, columns_of: ColumnsOf) -> set[str]:
    """Name, in lower case, the columns that the inputs omit and the query does not compute."""
    left_out = {
        column.name.casefold()
        for action, sql in test.inputs.items()
        if columns_of(action) and (given := columns_in(sql))
        for column in columns_of(action)
        if column.name.casefold() not in given
    }
    return left_out and left_out - set(_computed_columns(test, left_out))


def stray_columns(test: UnitTest, columns_of: ColumnsOf) -> Iterator[str]:
    """Warn of each column of an input that its table lacks, which is often a misspelling."""
    for action, sql in test.inputs.items():
        real = {column.name.casefold(): column.name for column in columns_of(action)}
        for folded, name in columns_in(sql).items() if real and UNLISTED not in real else ():
            if folded not in real:
                fix = did_you_mean(name, list(real.values()), "Remove it from the input.")
                yield f'An input gives "{name}", and {action} has no such column. {fix}'


def reading_inputs(sql: str, inputs: Mapping[str, str], project: str) -> str:
    """Put the inputs in place of the tables that the SQL reads by name, as a function's does."""
    by_table = {Name.parse(action).within(project): rows for action, rows in inputs.items()}
    edits = []
    for each in references(sql):
        rows = by_table.get(each.name.within(project))
        if rows and each.verb == "READ" and each.kind == "table" and not each.in_string:
            alias = f" AS {quote_name(each.name.table)}" if each.implies_alias else ""
            edits.append((each.start, each.end, rows + alias))
    return splice(sql, edits)


def _placeholders(test: UnitTest) -> dict[str, Name]:
    """Give each input a name that no real table has, and that implies its table's alias."""
    return {
        action: Name("", f"sqlbaton_input_{at}", Name.parse(action).table)
        for at, action in enumerate(test.inputs)
    }


def _with_placeholders(sql: str, test: UnitTest) -> str:
    for action, name in _placeholders(test).items():
        sql = sql.replace(test.inputs[action], name.sql)
    return sql


def _computed_columns(test: UnitTest, left_out: set[str]) -> Iterator[str]:
    """Name the result's columns that are known to come from anything but the left-out ones."""
    sql = _with_placeholders(SEPARATOR.join([*test.pre_operations, test.query]), test)
    last = [
        root for each in resolve_script(sql, OpenCatalog()).statements[-1:] for root in each.trees
    ]
    for column in (c for query in last if isinstance(query, tree.Query) for c in query.columns):
        origins, opaque_steps = provenance(column)
        is_constant = not (origins or opaque_steps)
        if is_constant or any(
            each.table is VARIABLES or (each.path and each.path[0].casefold() not in left_out)
            for each in origins
        ):
            yield column.name.casefold()
