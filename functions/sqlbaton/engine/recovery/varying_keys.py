"""Finds out whether a table's key comes from the clock or from chance.

A second merge on such a key matches none of the first merge's rows, and adds them all again.
"""

from collections.abc import Collection, Iterable

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED, OpenCatalog
from sqlbaton.googlesql.origins import varying
from sqlbaton.googlesql.resolver.scripts import resolve_script
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.graph import Build
from sqlbaton_compiler.sql.references import references


def key_can_vary(
    build: Build, key: Collection[str] | None, operations_vary: bool, inputs_vary: bool
) -> bool:
    """Whether the same inputs could give other values in the key's columns. None means all columns.

    The flags say whether the pre-operations, or the views and functions that the query reads, use
    the clock or chance anywhere.
    """
    before = SEPARATOR.join(build.pre_operations)
    resolution = resolve_script(SEPARATOR.join((before, build.query)), OpenCatalog())
    match resolution.statements[-1].trees if not resolution.errors else ():
        case [tree.Query(columns=columns)]:
            wanted = None if key is None else {UNLISTED, *map(str.casefold, key)}
            nodes = _expressions_behind(
                c for c in columns if wanted is None or c.name.casefold() in wanted
            )
        case _:
            return True
    made = {each.name.table.casefold() for each in references(before) if each.is_written}

    def varies(node: tree.Node) -> bool:
        match node:
            case tree.Variable(name=name) if name.startswith("@"):
                return True
            case tree.Variable() | tree.RoutineCall(body=None):
                return operations_vary or inputs_vary
            case tree.Unknown(feature=feature) if feature:  # Such as a stored function.
                return operations_vary or inputs_vary
            case tree.Reference(column=tree.Column(table=table)) if table:
                is_made = table.name.rpartition(".")[2].casefold() in made
                return inputs_vary or (operations_vary and is_made)
        return isinstance(node, tree.Call | tree.Opaque) and next(varying(node), None) is node

    return any(map(varies, nodes))


def _expressions_behind(columns: Iterable[tree.Column]) -> list[tree.Node]:
    """List every expression that the columns' values are computed from, at any depth."""
    seen = set(columns)
    nodes: list[tree.Node] = []
    pending: list[tree.Node] = [tree.reference(each) for each in seen]
    pending += (value for each in seen for value in each.inputs)
    while pending:
        for node in tree.walk(pending.pop()):
            nodes.append(node)
            if isinstance(node, tree.Reference | tree.Local) and node.column not in seen:
                seen.add(node.column)
                pending += node.column.inputs
    return nodes
