"""What an expression may use once rows are grouped: the keys, and aggregates of the rest."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, combinations, product

from msgspec import structs

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.tree import Column, Expression

_MOST_SETS = 4096
_TRAITS = ("name", "names", "position", "text", "is_safe", "descending", "nulls_first")


def expression_key(value: Expression) -> Hashable:
    """A key that is equal for expressions that compute the same thing, wherever they are."""
    match value:
        case tree.Reference():
            return value.column
        case tree.Literal():
            return value.type, str(value.value), value.value is None
        case tree.Local():
            return value.column.name.lower()
        case tree.Subquery():
            return value.query
        case tree.RoutineCall():
            traits: Hashable = value.routine.name
        case tree.Field() if value.type.kind != "JSON":
            traits = value.name.lower(), value.position
        case _:
            traits = tuple([getattr(value, trait, None) for trait in _TRAITS])
    return type(value), value.type, traits, *map(expression_key, value.operands)


class Grouping:
    def __init__(self) -> None:
        self.keys: list[Column] = []
        self.is_uncertain = False  # Whether it may have keys that the resolver does not know.
        self._by_expression: dict[Hashable, Column] = {}
        self._visible: set[Column] = set()

    def add(self, value: Expression, name: str = "") -> Column:
        """Group by an expression, unless that is a key already."""
        found = expression_key(value)
        if found not in self._by_expression or _is_random(value):
            self._by_expression[found] = tree.computed(name, value)
            self.keys.append(self._by_expression[found])
            self._visible.add(self.keys[-1])
            parts = tree.walk(value, into_subqueries=False)
            self.is_uncertain |= (
                any(isinstance(each, tree.Unknown) for each in parts) or name == UNLISTED
            )
        return self._by_expression[found]

    def add_synonyms(self, key: Column, values: Iterable[Expression]) -> None:
        """Record other expressions that have a key's value."""
        self._by_expression |= dict.fromkeys(map(expression_key, values), key)

    def key(self, value: Expression) -> Column | None:
        if isinstance(value, tree.Reference) and value.column in self.keys:
            return value.column
        return self._by_expression.get(expression_key(value))

    def admit(self, columns: Iterable[Column]) -> None:
        """Allow the use of columns that are computed with the grouping, or after it."""
        self._visible.update(columns)

    def rewrite(self, value: Expression) -> tuple[Expression, list[tree.Reference]]:
        """Replace grouped expressions with their keys. Also return the ungrouped columns.

        Operands go first: with the keys `a` and `a + 1`, BigQuery computes `a + 1` from `a`.
        """
        if isinstance(value, tree.Unknown):
            return value, []
        if isinstance(value, tree.Reference):
            result: Expression = value
            remaining = [] if value.column in self._visible else [value]
        elif isinstance(value, tree.Subquery):
            result, remaining = self._subquery(value)
        elif isinstance(value, tree.Correlated) or not value.operands:
            return value, []
        else:
            parts = [self.rewrite(operand) for operand in value.operands]
            result = structs.replace(value, operands=tuple([part for part, _ in parts]))
            remaining = [each for _, left in parts for each in left]
        if remaining and (key := self._by_expression.get(expression_key(value))):
            return tree.reference(key, value.span), []
        return result, remaining

    def _subquery(self, value: tree.Subquery) -> tuple[Expression, list[tree.Reference]]:
        """Each Correlated is shared with the inner query, so it is changed in place."""
        count = value.kind == "IN"
        subject = [self.rewrite(each) for each in value.operands[:count]]
        remaining = [each for _, left in subject for each in left]
        for outer in value.operands[count:]:
            inner, left = self.rewrite(outer.operands[0])
            outer.operands, remaining = (inner,), remaining + left
        operands = *(part for part, _ in subject), *value.operands[count:]
        return structs.replace(value, operands=operands), remaining


def _is_random(value: Expression) -> bool:
    return isinstance(value, tree.Call) and value.name in ("RAND", "GENERATE_UUID")


Sets = list[list[Column]]


def grouping_sets(kind: str, members: Sequence[Sets]) -> Sets:
    """The grouping sets of ROLLUP and the like, given those of each of its members."""
    count = {"CUBE": 2 ** len(members), "LIST": 1}.get(kind, len(members))
    for member in members:
        count *= len(member) if kind == "LIST" else 1
    if count > _MOST_SETS:
        raise QueryError(f"A query may have at most {_MOST_SETS} grouping sets", Code.INVALID_QUERY)
    if kind == "GROUPING SETS":
        return list(chain(*members))
    chosen: Iterable[Sequence[list[Column]]] = product(*members)
    units = [member[0] for member in members]
    if kind == "ROLLUP":
        chosen = (units[:size] for size in range(len(units), -1, -1))
    elif kind == "CUBE":
        chosen = chain(*(combinations(units, size) for size in range(len(units), -1, -1)))
    return [list(dict.fromkeys(chain(*each))) for each in chosen]
