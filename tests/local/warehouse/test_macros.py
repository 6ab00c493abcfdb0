"""The resolver's types are trusted everywhere, so each macro must give the type that it expects."""

from sqlbaton.googlesql.errors import Span
from sqlbaton.googlesql.functions import T, function_named
from sqlbaton.googlesql.resolver.coercion import of_type
from sqlbaton.googlesql.resolver.overloads import resolve_call
from sqlbaton.googlesql.types import DATE, STRING, array_of, range_of
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.database import Database
from sqlbaton.local.warehouse.sql_types import duckdb_type
from sqlbaton.local.warehouse.writer.macros import Match, declarations, expand, macros
from sqlbaton.local.warehouse.writer.values import Value

CLAUSES = {"distinct": "", "nulls": "", "over": "OVER ()"}
# ERROR has no result, GROUPING needs a GROUP BY, and aggregates.py finishes TOP TOTALS.
TYPED_ELSEWHERE = {"ERROR", "GROUPING", "TOP TOTALS"}
# The writer gives these other arguments than the user does.
REARRANGED = ("STRING_AGG", "NORMALIZE", "REGEXP_EXTRACT", "REGEXP_SUBSTR", "+")


def calls():
    for name in sorted(declarations().keys() - TYPED_ELSEWHERE):
        for macro in macros(name):
            arguments = [(each, argument(name, each.type)) for each in macro.parameters]
            yield (
                name,
                [value.type for _, value in arguments],
                expand(Match(macro, arguments), CLAUSES),
            )


def argument(function, type):
    if type.element.kind in ("T", "ANY", "TYPED"):
        free = (
            range_of(DATE)
            if function.startswith("RANGE_") and type == T and "BUCKET" not in function
            else STRING
        )
        type = array_of(free) if type.kind == "ARRAY" else free
    # DuckDB would fold a call on a plain NULL to a NULL of no type.
    return Value(f"(CASE WHEN random() > 2 THEN NULL::{duckdb_type(type)} END)", type)


def test_every_macro_gives_the_type_that_it_declares(tmp_path):
    database = Database(tmp_path / "warehouse.duckdb", tmp_path)
    connection = Connection(database, record=None)
    wrong = []
    for name, _, result in calls():
        both = f"SELECT {result.sql} AS given, NULL::{duckdb_type(result.type)} AS declared"
        (_, given), (_, declared) = connection.columns_of(both)
        if str(given) != str(declared):
            wrong.append(f"{name} gives {given}, not {declared}")
    database.close()

    assert wrong == []


def test_every_macro_declares_the_type_of_bigquerys_signature():
    for name, types, result in calls():
        if (function := function_named(name)) and not name.startswith(REARRANGED):
            call = resolve_call(function, Span(0, 0), [*map(of_type, types)], {})
            assert (name, call.type) == (name, result.type)
