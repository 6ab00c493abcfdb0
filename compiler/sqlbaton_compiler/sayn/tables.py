"""Converts a SAYN task's table settings to a Dataform config."""

from typing import Any

from sqlbaton_compiler.actions.configs import listed
from sqlbaton_compiler.sayn.keys import Column, ColumnTest, SqlKeys, TableProperties
from sqlbaton_compiler.sql.quoting import quote_name, quote_text


def config_of_table(keys: SqlKeys) -> dict[str, Any]:
    columns = [column for column in keys.columns if isinstance(column, Column)]
    properties = keys.table_properties or TableProperties()
    return {
        "columns": {column.name: column.description for column in columns if column.description},
        "assertions": _assertions(columns),
        "uniqueKey": keys.delete_key,
        "partitionBy": properties.partition,
        "clusterBy": listed(properties.cluster),
    }


def _assertions(columns: list[Column]) -> dict[str, list[Any]] | None:
    checks: dict[str, list[Any]] = {}
    for column in columns:
        for written in column.tests:
            test = written if isinstance(written, ColumnTest) else ColumnTest(name=written)
            if test.execute and test.name == "unique":
                checks.setdefault("uniqueKeys", []).append([column.name])
            elif test.execute and test.name == "not_null":
                checks.setdefault("nonNull", []).append(column.name)
            if test.execute and test.allowed_values:
                values = ", ".join(
                    quote_text(each) if isinstance(each, str) else str(each)
                    for each in test.allowed_values
                )
                condition = f"{quote_name(column.name)} IN ({values})"
                checks.setdefault("rowConditions", []).append(condition)
    return checks or None
