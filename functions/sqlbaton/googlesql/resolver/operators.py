"""Operators, CASE, and subqueries in expressions."""

from collections.abc import Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.resolver.coercion import (
    castable,
    coerce,
    common_type,
    of_type,
    retype,
    settle,
    settle_columns,
    supertype,
)
from sqlbaton.googlesql.resolver.expressions import array_operand, checked_array_of
from sqlbaton.googlesql.resolver.names import row_of
from sqlbaton.googlesql.resolver.overloads import built_in, no_signature
from sqlbaton.googlesql.resolver.scopes import Rules, Scope
from sqlbaton.googlesql.tree import Call, Expression
from sqlbaton.googlesql.types import BOOL, NULL, STRING, UNKNOWN, Type, array_of, settled

_ORDERINGS = ("<", "<=", ">", ">=", "BETWEEN")
_COMPARISONS = (*_ORDERINGS, "=", "!=", "IS DISTINCT FROM", "IN")
_ON_CONDITIONS = ("AND", "OR", "NOT", "IS TRUE", "IS FALSE", "IS UNKNOWN")


def comparison(name: str, span: Span, *operands: Expression) -> Expression:
    type = comparable_type(name, operands)
    return Call(span, BOOL, tuple([coerce(each, type) for each in operands]), name=name)


def comparable_type(name: str, operands: Sequence[Expression]) -> Type:
    """The operands' common type, which must support the comparison."""
    type = supertype(operands)
    if type is None or not (type.is_orderable if name in _ORDERINGS else type.is_comparable):
        raise no_signature(name, operands)
    return settled(type)


def concatenation(span: Span, operands: Sequence[Expression]) -> Call:
    """Resolve CONCAT or ||. BigQuery casts other scalars to STRING, unless they are with BYTES."""
    kinds = {each.type.kind for each in operands}
    if kinds.isdisjoint(("BYTES", "UNKNOWN")) or "STRING" in kinds:
        operands = [_as_text(each) for each in operands]
    elif "BYTES" not in kinds:
        return Call(span, UNKNOWN, tuple(operands), name="CONCAT")
    return built_in("CONCAT", span, *operands)


def _as_text(value: Expression) -> Expression:
    stays = value.type.kind in ("STRING", "NULL", "BYTES") or not castable(value.type, STRING)
    return value if stays else tree.Cast(value.span, STRING, (value,))


def _operator(node: syntax.Operator, scope: Scope) -> Expression:
    """Generated SQL has very long sums, so the left operands are followed without recursion."""
    chain = [node]
    while isinstance(left := chain[-1].operands[0], syntax.Operator):
        chain.append(left)
    value = scope.value(left)
    for step in reversed(chain):
        resolve = array_operand if step.name.endswith("UNNEST") else lambda n, s: s.value(n)
        operands = [value, *(resolve(each, scope) for each in step.operands[1:])]
        try:
            value = _apply_operator(step.name, step.span, operands, scope)
        except QueryError as error:
            value = scope.report(error.at(step.span))
    return value


def _apply_operator(name: str, span: Span, operands: list[Expression], scope: Scope) -> Expression:
    if name in _COMPARISONS:
        return comparison(name, span, *operands)
    if name in _ON_CONDITIONS:
        conditions = tuple(
            [scope.coerced(each, BOOL, f"An operand of {name}") for each in operands]
        )
        return Call(span, BOOL, conditions, name=name.replace("UNKNOWN", "NULL"))
    if name == "IS NULL":
        return Call(span, BOOL, (settle(operands[0]),), name=name)
    if name == "IN UNNEST":
        return _in_array(span, *operands)
    if name == "||":
        is_of_arrays = any(each.type.kind == "ARRAY" for each in operands)
        return (
            built_in("ARRAY_CONCAT", span, *operands)
            if is_of_arrays
            else concatenation(span, operands)
        )
    if "LIKE A" in name and not name.endswith("UNNEST"):
        subject, *patterns = operands
        type = common_type(patterns, "The list of patterns")
        operands = [
            subject,
            tree.Array(span, array_of(type), tuple(coerce(p, type) for p in patterns)),
        ]
    return built_in(name.removesuffix(" UNNEST"), span, *operands)


def _in_array(span: Span, subject: Expression, array: Expression) -> Expression:
    if array.type.kind not in ("ARRAY", "NULL", "UNKNOWN"):
        message = f"The operand of UNNEST must be an array, not {array.type}"
        raise QueryError(message, Code.TYPE_MISMATCH, array.span)
    elements = array.operands if isinstance(array, tree.Array) else ()
    type = comparable_type("IN UNNEST", [subject, *(elements or [of_type(array.type.element)])])
    if elements:
        array = tree.Array(array.span, array_of(type), tuple(coerce(e, type) for e in elements))
    elif array.type.element == NULL:
        array = coerce(array, array_of(type))
    elif type not in (UNKNOWN, array.type.element):
        array = tree.Cast(array.span, array_of(type), (array,))
    return Call(span, BOOL, (coerce(subject, type), array), name="IN UNNEST")


def _case(node: syntax.Case, scope: Scope) -> Expression:
    """The operands are any subject, then each test and its result, then the last result."""
    subject = [scope.value(node.subject)] if node.subject else []
    tests = [scope.value(test) for test, _ in node.branches]
    results = [scope.value(result) for _, result in node.branches]
    results.append(
        scope.value(node.otherwise) if node.otherwise else tree.Literal(node.span, NULL, value=None)
    )
    tested = comparable_type("CASE", [*subject, *tests]) if subject else BOOL
    type = common_type(results, "CASE")
    operands = [coerce(each, tested) for each in subject]
    for test, result in zip(tests, results, strict=False):
        operands += [scope.coerced(test, tested, "WHEN"), coerce(result, type)]
    return Call(node.span, type, (*operands, coerce(results[-1], type)), name="CASE")


def _subquery(node: syntax.Subquery, scope: Scope) -> Expression:
    subject = [scope.value(node.subject)] if node.subject else []
    correlated: list[Expression] = []
    query = settle_columns(
        Scope(scope.context, scope, tables=scope.tables, correlated=correlated).query(node.query)
    )
    type = BOOL
    if node.kind != "EXISTS":
        query = _as_value_table(query, node.kind)
        [row] = query.columns
        type = checked_array_of(row.type) if node.kind == "ARRAY" else row.type
    if subject:
        common = comparable_type("IN", [*subject, of_type(type)])
        retype(query.columns[0], common)
        subject, type = [coerce(subject[0], common)], BOOL
    return tree.Subquery(node.span, type, (*subject, *correlated), kind=node.kind, query=query)


def as_one_column(query: tree.Query) -> tree.Query:
    """Make a struct of the columns of SELECT AS STRUCT."""
    if query.shape != "struct":
        return query
    row = row_of([(column.name, column.value) for column in query.columns], query.span)
    return tree.Query(
        query.span, query.input, [tree.computed("", row)], "value", query.common_tables
    )


def _as_value_table(query: tree.Query, kind: str) -> tree.Query:
    query = as_one_column(query)
    listed = [column for column in query.columns if column.name != UNLISTED]
    if len(listed) > 1:
        what = {"SCALAR": "A scalar", "ARRAY": "An ARRAY", "IN": "An IN"}[kind]
        message = f"{what} subquery cannot have more than one column unless using SELECT AS STRUCT"
        raise QueryError(message, Code.COLUMN_COUNT, query.span)
    query.columns = listed or query.columns[:1]
    return query


RULES: Rules = {syntax.Operator: _operator, syntax.Case: _case, syntax.Subquery: _subquery}
