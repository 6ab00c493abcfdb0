"""Recognises an append that first deletes every row that it could add.

A second run from the same inputs then deletes the first run's rows, and puts them back.
"""

from collections.abc import Callable, Iterable, Iterator

from sqlbaton.engine.planning.queries import new_rows
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.ports import Column
from sqlbaton.engine.reuse.inputs import Inputs
from sqlbaton.engine.reuse.selects import conjuncts, keeps_every_row, select_of, stores, within
from sqlbaton.googlesql import statements, syntax
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton.googlesql.syntax import outline
from sqlbaton_compiler.model.graph import Increment
from sqlbaton_compiler.sql.references import Reference, references_by_statement
from sqlbaton_compiler.sql.statements import declared_variables


def refills(increment: Increment, is_own: Callable[[Reference], bool], inputs: Inputs) -> bool:
    """Only the last pre-operation counts, since any later statement could change a variable."""
    before = script(*increment.build.pre_operations)
    last = references_by_statement(before)[-1]
    if last.statement.depth or not (last.subject and is_own(last.subject)):
        return False
    match parse_script(last.statement.sql).body:
        case (statements.Delete(where=syntax.Literal(value=True)),):
            return True
        case (statements.Delete(where=syntax.Node() as where),):
            columns = (column for table in inputs.tables.values() for column in table.columns)
            variables = declared_variables(before) - set(_names_within(columns))
            return _meets(new_rows(increment), where, variables)
    return last.statement.verb == "TRUNCATE"


def _meets(query: str, condition: syntax.Node, variables: set[str]) -> bool:
    """Whether the query has the condition in its WHERE, on columns that it gives unchanged."""
    if not (found := select_of(query)) or not keeps_every_row(*found):
        return False
    whole, select = found
    variables = variables - set(_aliases(whole))  # A column hides a variable of the same name.
    filters = list(map(outline, conjuncts(select.where)))
    return (
        all(outline(each) in filters for each in conjuncts(condition))
        and not any(isinstance(each, syntax.Subquery) for each in within(condition))
        and all(
            name.text.upper() in variables or stores(select, name, name.text.lower())
            for name in _values_named(condition)
        )
    )


def _names_within(columns: Iterable[Column]) -> Iterator[str]:
    for column in columns:
        yield column.name.upper()
        yield from _names_within(column.fields)


def _aliases(query: syntax.Query) -> Iterator[str]:
    given = (getattr(node, part, None) for node in within(query) for part in ("alias", "offset"))
    return (name.text.upper() for name in given if isinstance(name, syntax.Name))


def _values_named(node: syntax.Node) -> Iterator[syntax.Name]:
    """Yield the columns and variables, without the names of functions, fields and units."""
    match node:
        case syntax.Name():
            yield node
        case syntax.Dot(base=inner) | syntax.Interval(amount=inner):
            yield from _values_named(inner)
        case _ if not isinstance(node, syntax.Path):
            yield from (name for each in syntax.children(node) for name in _values_named(each))
