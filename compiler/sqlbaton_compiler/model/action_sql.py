"""Lists the SQL that an action holds, and the tables that the SQL names."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    Build,
    Operation,
    PythonTask,
    Relation,
    Target,
)
from sqlbaton_compiler.sql.names import Name

if TYPE_CHECKING:  # Imported late, since a plain compile does not need it.
    from sqlbaton_compiler.sql.references import Reference

SEPARATOR = "\n;\n"  # Joins the pieces of a job, any of which may end in a comment.


def jobs_of(action: Action) -> list[tuple[str, ...]]:
    """List the pieces of SQL that the project wrote, grouped by the job that they run in."""
    match action:
        case Relation() if action.increment:
            return [action.build.pieces, action.increment.build.pieces]
        case Relation():
            return [action.build.pieces]
        case Operation():
            return [(query,) for query in action.queries]
        case Assertion():
            return [(action.query,)]
    return []


def expressions_of(action: Action) -> list[str]:
    """List the expressions in a table's config, which the planner puts into its own statements."""
    if not isinstance(action, Relation):
        return []
    written = [action.options.partition_by] if action.options else []
    if increment := action.increment:
        written += [increment.where, increment.update_partition_filter, *increment.predicates]
    return [expression for expression in written if expression.strip()]


def scripts_of(action: Action) -> Iterator[str]:
    """Yield all of an action's SQL, as scripts that can each be read alone."""
    yield from map(SEPARATOR.join, jobs_of(action))
    yield from (f"SELECT\n{expression}" for expression in expressions_of(action))
    if isinstance(action, Relation):
        yield from action.audits.values()


def with_sql(action: Action, change: Callable[[str], str]) -> Action:
    """Put each piece of an action's SQL that can name a table through the function."""

    def pieces(old: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(change, old))

    def build(old: Build) -> Build:
        return Build(change(old.query), pieces(old.pre_operations), pieces(old.post_operations))

    match action:
        case Relation(increment=increment):
            if increment:
                increment = structs.replace(
                    increment,
                    build=build(increment.build),
                    where=change(increment.where),
                    update_partition_filter=change(increment.update_partition_filter),
                    predicates=pieces(increment.predicates),
                )
            audits = {name: change(query) for name, query in action.audits.items()}
            return structs.replace(
                action, build=build(action.build), increment=increment, audits=audits
            )
        case Operation():
            return structs.replace(action, queries=pieces(action.queries))
        case Assertion():
            return structs.replace(action, query=change(action.query))
    return action


def tables_read(action: Action, project: str) -> list[Target]:
    """List the tables that an action's SQL reads, when its jobs run in that project."""
    from sqlbaton_compiler.sql import references

    return _targets(action, project, references.tables_read)


def tables_written(action: Action, project: str) -> list[Target]:
    """List the tables that an action's SQL names as written. The planner writes its target too."""
    from sqlbaton_compiler.sql import references

    return _targets(action, project, references.tables_written)


def tables_changed(action: Action, project: str) -> list[Target]:
    """List every table that running an action is known to write, including its target."""
    if isinstance(action, PythonTask):
        outputs = (Name.parse(name) for name in action.tables.get("out", {}).values())
        return [Target(*name.within(project, action.default_dataset)) for name in outputs]
    own = [action.target] if isinstance(action, Relation | Assertion) else []
    # Most actions are a single query, which writes no other table.
    if isinstance(action, Operation) or any(job[1:] or ";" in job[0] for job in jobs_of(action)):
        return list(dict.fromkeys([*own, *tables_written(action, project)]))
    return own


def is_target(action: Action, project: str) -> Callable[["Reference"], bool]:
    """Return a test of whether a name in the action's SQL is certain to mean its own target."""
    own = action.target.path.within(project)

    def test(reference: "Reference") -> bool:
        name = reference.name.within(project, action.default_dataset)
        return reference.kind == "table" and name[1:] == own[1:] and name.may_mean(own)

    return test


def _targets(action: Action, project: str, find: Callable[[str], list[Name]]) -> list[Target]:
    names = (name for script in scripts_of(action) for name in find(script))
    return list(dict.fromkeys(Target(*n.within(project, action.default_dataset)) for n in names))
