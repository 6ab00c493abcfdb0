"""Lets a test call the project's own functions, as temporary copies of their definitions."""

from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import NamedTuple

from sqlbaton.engine.planning.scripts import block, script, verbatim
from sqlbaton_compiler.model.action_sql import SEPARATOR, jobs_of
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import Reference, references_by_statement, renamed
from sqlbaton_compiler.sql.statements import Statement, declared_variables
from sqlbaton_compiler.sql.tokens import outside_brackets


class _Copy(NamedTuple):
    name: Name
    sql: str


class Functions:
    """Copies of the project's functions. Remote functions and outside ones are not copied."""

    def __init__(self, graph: Graph) -> None:
        self._project = graph.project
        self._copies: dict[Name, _Copy] = {}
        for number, (original, (statement, made)) in enumerate(_definitions(graph).items()):
            outer = [statement.words[at] for at in outside_brackets(statement.words)]
            if "FUNCTION" in outer[:5] and "REMOTE" not in outer:
                kind = " ".join(w for w in outer[:5] if w in ("AGGREGATE", "TABLE", "FUNCTION"))
                name = Name("", "", f"sqlbaton_{number}_{made.name.table}")
                rest = statement.sql[made.end - statement.start :]
                self._copies[original] = _Copy(name, f"CREATE TEMP {kind} {name.sql}{rest}")

    def with_definitions(self, sql: str, confine: Callable[[str], str]) -> str:
        """Prefix the script with the functions that it calls, each after its own callees.

        `confine` is applied to each function's definition.
        """
        definitions: dict[Name, str] = {}
        begun: set[Name] = set()

        def copy_of(reference: Reference) -> Name | None:
            copy = self._copies.get(reference.name.within(self._project))
            if copy is None or reference.kind != "routine" or reference.is_written:
                return None
            if copy.name not in begun:
                begun.add(copy.name)
                definitions[copy.name] = renamed(confine(copy.sql), copy_of)
            return copy.name

        calling = renamed(sql, copy_of) if self._copies else sql
        if not definitions:
            return sql
        # Variables can be declared only at the start of a script or a block.
        body = block(verbatim(calling)) if declared_variables(sql) else calling
        return script(*definitions.values(), body)


def _definitions(graph: Graph) -> dict[Name, tuple[Statement, Reference]]:
    """Find the CREATE of each routine that a run of the whole project would leave in force."""
    actions = {action.name: action for action in graph.actions}
    order = TopologicalSorter({name: each.dependencies for name, each in actions.items()})
    in_order = (actions[name] for name in order.static_order() if name in actions)
    found: dict[Name, tuple[Statement, Reference]] = {}
    in_force: set[Name] = set()
    # A disabled action's definition counts only if there is no other.
    for action in sorted(in_order, key=lambda each: not each.disabled):
        scripts = (sql for sql in map(SEPARATOR.join, jobs_of(action)) if "FUNCTION" in sql.upper())
        for each in (each for sql in scripts for each in references_by_statement(sql)):
            statement, made = each.statement, each.subject
            if not made or made.kind != "routine" or made.is_temporary:
                continue
            name = made.name.within(graph.project, action.default_dataset)
            if made.verb == "DROP":
                in_force.discard(name)
            elif made.verb == "CREATE" and not (name in in_force and "IF" in statement.words[:4]):
                found[name] = statement, made
                in_force.update(() if action.disabled else [name])
    return found
