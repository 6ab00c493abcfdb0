"""The resolver's entry point, for one statement or expression at a time."""

from collections.abc import Mapping, Sequence

from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Catalog, Parameter, Routine, TableColumn
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.resolver import (
    calls,
    changes,
    date_parts,
    expressions,
    operators,
    outputs,
    queries,
    routines,
    table_functions,
)
from sqlbaton.googlesql.resolver.coercion import settle
from sqlbaton.googlesql.resolver.scopes import Context, Scope
from sqlbaton.googlesql.types import INT64, STRING, TIMESTAMP, UNKNOWN, Type, array_of, struct_of

_RULES = {**expressions.RULES, **operators.RULES, **date_parts.RULES, **calls.RULES}

STACK_FRAME = struct_of(
    [("line", INT64), ("column", INT64), ("filename", STRING), ("location", STRING)]
)
ERROR = struct_of(
    [
        ("message", STRING),
        ("statement_text", STRING),
        ("formatted_stack_trace", STRING),
        ("stack_trace", array_of(STACK_FRAME)),
    ]
)
SYSTEM_VARIABLES = {
    **dict.fromkeys(("@@current_job_id", "@@last_job_id", "@@project_id", "@@session_id"), STRING),
    **dict.fromkeys(("@@dataset_id", "@@dataset_project_id", "@@location", "@@time_zone"), STRING),
    **dict.fromkeys(("@@query_label", "@@reservation"), STRING),
    "@@row_count": INT64,
    "@@script": struct_of(
        [
            ("job_id", STRING),
            ("creation_time", TIMESTAMP),
            *(
                (name, INT64)
                for name in ("bytes_billed", "bytes_processed", "num_child_jobs", "slot_ms")
            ),
        ]
    ),
}


class Resolver:
    """No method raises a QueryError. Each adds what it finds wrong to `errors`."""

    def __init__(self, catalog: Catalog, variables: Mapping[str, Type] | None = None) -> None:
        """`variables` is keyed by name in lower case, including a parameter's @."""
        self.scope = Scope(Context(catalog, variables or {}, _RULES, queries.resolve))
        self.errors = self.scope.context.errors

    def expression(
        self, node: syntax.Node, type: Type | None = None, place: str = "The value"
    ) -> tree.Expression:
        return self.scope.typed(node, type, place) if type else settle(self.scope.value(node))

    def type(self, node: syntax.TypeName) -> Type:
        return expressions.type_of(node, self.scope)

    def result(self, node: syntax.Query) -> tree.Query:
        """A query whose rows go to the client, or to a FOR loop."""
        return outputs.as_result(queries.outermost(node, self.scope))

    def table(self, node: syntax.Query, listed: Sequence[TableColumn] = ()) -> tree.Query:
        """The query of a table or a view. A listed column of unknown type takes the query's."""
        query = queries.outermost(node, self.scope)
        try:
            return outputs.as_table(query, listed)
        except QueryError as error:
            self.errors.append(error)
            return table_functions.unknown_query(node.span)

    def change(self, node: statements.Change) -> tree.Insert | tree.Change:
        return changes.resolve(node, self.scope)

    def routine(self, node: statements.CreateRoutine) -> Routine:
        """What a catalog keeps of a routine."""
        libraries = node.options.get("library")
        listed = (
            libraries.elements if isinstance(libraries, syntax.Array) else filter(None, [libraries])
        )
        return Routine(
            name=str(node.head.path),
            kind=node.head.kind,
            parameters=tuple(
                Parameter(p.name.text, self.type(p.type) if p.type else None, p.mode)
                for p in node.parameters
            ),
            body=node.body.sql if node.body else "",
            returns=self.type(node.returns) if node.returns else None,
            language=node.language,
            is_deterministic=node.is_deterministic,
            libraries=tuple(str(getattr(each, "value", "")) for each in listed),
        )

    def function_body(self, routine: Routine, body: syntax.Node) -> tree.Node | None:
        """Check a function as it is created. An argument of ANY TYPE is unknown until a call."""
        if routine.language != "SQL" or routine.kind not in ("FUNCTION", "TABLE FUNCTION"):
            return None
        locals, tables = {}, {}
        for each in routine.parameters:
            key = each.name.lower()
            if each.mode != "TABLE":
                locals[key] = tree.Column(each.name, each.type or UNKNOWN, body.span)
                continue
            listed = each.type.fields if each.type else [(UNLISTED, UNKNOWN)]
            columns = [tree.Column(name, type, body.span) for name, type in listed]
            query = tree.Query(body.span, tree.OneRow(body.span), [])
            tables[key] = tree.CommonTable(each.name, body.span, query, columns=columns)
        scope = self.scope.but(locals=locals, tables=tables)
        try:
            if isinstance(body, syntax.Query):
                return table_functions.result_of(routine, body, scope)
            return routines.result_of(routine, body, scope)
        except QueryError as error:
            return scope.report(error.at(body.span))
