"""Writes the SQL condition that two values of any type are the same."""

from sqlbaton.engine.ports import Column
from sqlbaton_compiler.sql.quoting import quote_name


def same_value(stored: str, new: str, column: Column, is_one_type: bool) -> str:
    """Return a condition that is never NULL. NULL is the same as NULL, and NaN as NaN.

    Unless the two values have `is_one_type`, only the fields that `column` lists are compared.
    """
    if column.fields and not column.repeated:
        fields = (
            same_value(f"{stored}.{name}", f"{new}.{name}", field, is_one_type)
            for field in column.fields
            for name in [quote_name(field.name)]
        )
        return " AND ".join([f"({stored} IS NULL) = ({new} IS NULL)", *fields])
    if column.repeated or column.type in ("JSON", "GEOGRAPHY"):  # No operator compares these.
        one, other = (_unambiguous(value, column, is_one_type) for value in (stored, new))
        return f"TO_JSON_STRING({one}) IS NOT DISTINCT FROM TO_JSON_STRING({other})"
    type, _, limits = column.type.removesuffix(")").partition("(")
    if type.endswith("NUMERIC") and limits:  # Storing a value rounds it to the column's scale.
        new = f"ROUND({new}, {limits.partition(',')[2].strip() or 0})"
    return f"{stored} IS NOT DISTINCT FROM {new}"


def _unambiguous(value: str, column: Column, is_one_type: bool, depth: int = 0) -> str:
    """Reshape a value so that two values have the same JSON text only when they are equal."""
    if column.repeated and not (column.fields and (_holds_json(column) or not is_one_type)):
        return f"IFNULL({value}, [])"  # BigQuery stores a NULL array as an empty one.
    item = f"sqlbaton_item_{depth}" if column.repeated else value
    parts = [item] * (column.type == "JSON") + [
        _unambiguous(f"{item}.{quote_name(field.name)}", field, is_one_type, depth + 1)
        for field in column.fields
    ]
    if not parts:
        return value
    # SQL's NULL and JSON's null have the same JSON text, so a flag tells them apart.
    fields = (f"{part} AS f{at}" for at, part in enumerate([f"{item} IS NULL", *parts]))
    struct = f"STRUCT({', '.join(fields)})"
    if not column.repeated:
        return struct
    items = f"UNNEST({value}) AS {item} WITH OFFSET AS sqlbaton_offset"
    return f"ARRAY(SELECT {struct} FROM {items} ORDER BY sqlbaton_offset)"


def _holds_json(column: Column) -> bool:
    return column.type == "JSON" or any(map(_holds_json, column.fields))
