"""Which columns of which tables a value comes from, and whether it could differ on a second run."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED, Table
from sqlbaton.googlesql.functions import function_named
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import UNKNOWN

FieldPath = tuple[str, ...]
_DEEPEST_PATH = 16  # A recursive query over unknown columns could lengthen a path for ever.
GUESS = "a name that any of several tables without a schema could hold"
_Step = tuple[Expression, FieldPath]


VARIABLES = Table("@", ())  # Stands for a script's variables, each as a column.


class Origin(NamedTuple):
    table: Table
    path: FieldPath  # A column and fields within it. Empty for all of a table's unknown columns.
    through: str = ""  # A step that cannot be traced, such as a JavaScript function.

    def __str__(self) -> str:
        return ".".join([self.table.name, *(self.path or [UNLISTED])])


def origins(value: Column | Expression, path: Iterable[str] = ()) -> set[Origin]:
    """Where the values of a column come from, or those of the field at a path within it.

    A path passes through arrays. A column that only filters, joins or sorts rows is no origin.
    """
    return {origin for origin in provenance(value, path)[0] if origin.table is not VARIABLES}


def provenance(
    value: Column | Expression, path: Iterable[str] = ()
) -> tuple[set[Origin], set[str]]:
    """Return the origins, including variables, and the steps that could not be traced."""
    first = tree.reference(value) if isinstance(value, Column) else value
    found, steps, seen, pending = set(), set(), set(), [(first, tuple(path), "")]
    while pending:
        node, within, through = pending.pop()
        if isinstance(node, tree.Variable):
            found.add(Origin(VARIABLES, (node.name, *within), through))
        elif not isinstance(node, tree.Reference | tree.Local):
            steps.add(step := _opaque_step(node))
            step = GUESS if _is_choice_of_columns(node) else step
            pending += [(*each, through or step) for each in _steps(node, within)]
        elif (column := node.column, within, through) not in seen and len(within) < _DEEPEST_PATH:
            seen.add((column, within, through))
            pending += [(each, within, through) for each in column.inputs]
            if column.table:
                full = (column.name, *within)[column.name == UNLISTED :]
                found.add(Origin(column.table, full, through))
    return found, steps - {""}


def varying(root: tree.Node) -> Iterator[tree.Node]:
    """Yield the parts whose result depends on more than the rows of the tables that are read."""
    for node in tree.walk(root):
        if _is_volatile(node) or "clock" in _qualities(node) or isinstance(node, tree.Variable):
            yield node


def is_volatile(root: tree.Node) -> bool:
    """Whether evaluating the node twice within one statement might give two results."""
    return any(map(_is_volatile, tree.walk(root)))


def _is_volatile(node: tree.Node) -> bool:
    if isinstance(node, tree.RoutineCall):
        return node.body is None and not node.routine.is_deterministic
    if isinstance(node, tree.Unknown):
        return bool(node.feature)
    return isinstance(node, tree.Opaque | tree.Sample) or "volatile" in _qualities(node)


def _qualities(node: tree.Node) -> frozenset[str]:
    function = function_named(node.name) if isinstance(node, tree.Call) else None
    return function.qualities if function else frozenset()


def _opaque_step(node: Expression) -> str:
    if isinstance(node, tree.RoutineCall) and node.body is None:
        return f"the function {node.routine.name}"
    return node.feature if isinstance(node, tree.Unknown) else ""


def _steps(node: Expression, path: FieldPath) -> list[_Step]:
    """The expressions, each with a field path, that the node's field at `path` comes from."""
    match node:
        case tree.Field():
            is_json = node.operands[0].type.kind == "JSON"
            return [(node.operands[0], () if is_json else (node.name, *path))]
        case tree.Row() if path:
            return _of_field(
                zip((name for name, _ in node.type.fields), node.operands, strict=True), path
            )
        case tree.WithField() if path:
            whole, new = node.operands
            is_new = node.type.fields[node.position][0].lower() == path[0].lower()
            return [(new, path[1:]) if is_new else (whole, path)]
        case tree.Cast() if node.type == UNKNOWN:
            return [(node.operands[0], path)]
        case tree.Cast() if path:
            return [(node.operands[0], _before_cast(node, path))]
        case tree.Subquery(kind="SCALAR" | "ARRAY", query=query):
            return [(tree.reference(query.columns[0]), path)]
        case tree.Subquery(kind="IN", query=query):
            return [(each, ()) for each in (node.operands[0], *map(tree.reference, query.columns))]
        case tree.Subquery():
            return []
        case tree.RoutineCall(body=Expression() as body):
            return [(body, path)]
        case tree.Let():
            return [(node.operands[1], path)]
        case tree.Unknown() | tree.RoutineCall() if not _is_choice_of_columns(node):
            return [(each, ()) for each in node.operands]
    # A function that gives a struct passes on one of its arguments, as IF and ARRAY_AGG do.
    element = node.type.element
    return [(each, path if each.type.element == element else ()) for each in node.operands]


def _is_choice_of_columns(node: Expression) -> bool:
    """Whether the node is a name that any of several tables without a schema could hold."""
    return isinstance(node, tree.Unknown) and not node.feature


def _of_field(fields: Iterable[tuple[str, Expression]], path: FieldPath) -> list[_Step]:
    listed = list(fields)
    named = [(value, path[1:]) for name, value in listed if name.lower() == path[0].lower()]
    return named or [(value, path) for name, value in listed if name == UNLISTED]


def _before_cast(cast: Expression, path: FieldPath) -> FieldPath:
    """The path of a field before a cast, which matches fields by position and may rename them."""
    source, target, renamed = cast.operands[0].type.element, cast.type.element, []
    for name in path:
        names = [each.lower() for each, _ in target.fields]
        if name.lower() not in names or len(source.fields) != len(names):
            break
        at = names.index(name.lower())
        renamed.append(source.fields[at][0])
        source, target = source.fields[at][1].element, target.fields[at][1].element
    return tuple(renamed)
