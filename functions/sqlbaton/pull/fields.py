"""Operations on a schema as the API gives it: a list of fields, which may be nested.

A field is *guarded* if it has a policy tag, a data policy or a governance tag.
"""

from collections.abc import Iterator, Sequence

from sqlbaton.gcp.bigquery_tables import Field, as_column

_GUARDS = ("policyTags", "dataPolicies", "dataPolicyList", "dataGovernanceTagsInfo")


def is_guarded(field: Field) -> bool:
    """A guard that was removed may remain as an empty list, or as an object of empty lists."""
    guards = (field.get(key) for key in _GUARDS)
    return any(any(each.values()) if isinstance(each, dict) else each for each in guards)


def contains_guard(field: Field) -> bool:
    return is_guarded(field) or any(map(contains_guard, field.get("fields") or ()))


def for_sample(fields: Sequence[Field], is_wildcard: bool) -> list[Field]:
    """Relax REQUIRED where a sample may lack values: in guarded fields, and in a wildcard."""

    def relaxed(field: Field) -> Field:
        if field.get("mode") == "REQUIRED" and (is_wildcard or contains_guard(field)):
            field = field | {"mode": "NULLABLE"}
        inner = for_sample(field.get("fields") or (), is_wildcard)
        return field | {"fields": inner} if inner else field

    return list(map(relaxed, fields))


def with_metadata(fields: Sequence[Field], others: Sequence[Field]) -> list[Field]:
    """Copy missing guards and descriptions from the same fields of another schema."""
    twins = _by_name(others)

    def completed(field: Field) -> Field:
        twin = twins.get(field["name"].casefold(), {"name": ""})
        if is_guarded(twin) and not is_guarded(field):
            field = field | {key: twin[key] for key in _GUARDS if key in twin}
        if twin.get("description") and not field.get("description"):
            field = field | {"description": twin["description"]}
        inner = with_metadata(field.get("fields") or (), twin.get("fields") or ())
        return field | {"fields": inner} if inner else field

    return list(map(completed, fields))


def readable(stored: Sequence[Field], sample: Sequence[Field]) -> list[Field]:
    """Keep the stored fields that have the same type in the sample, and a guard in neither."""
    twins, kept = _by_name(sample), []
    for field in stored:
        twin = twins.get(field["name"].casefold())
        if not twin or is_guarded(field) or is_guarded(twin) or _type(field) != _type(twin):
            continue
        if not field.get("fields"):
            kept.append(field)
        elif inner := readable(field["fields"], twin["fields"]):
            kept.append(field | {"fields": inner})
    return kept


def selected_paths(kept: Sequence[Field], stored: Sequence[Field]) -> Iterator[str]:
    """Yield the shortest paths that select exactly the kept fields."""
    whole = _by_name(stored)
    for field in kept:
        name = field["name"]
        if field == (all_of_it := whole[name.casefold()]):
            yield name
        else:
            yield from (
                f"{name}.{at}" for at in selected_paths(field["fields"], all_of_it["fields"])
            )


def left_out(kept: Sequence[Field], sample: Sequence[Field]) -> Iterator[str]:
    """Yield the paths of the sample's fields that were not kept."""
    twins = _by_name(kept)
    for field in sample:
        name = field["name"]
        if twin := twins.get(name.casefold()):
            inner = left_out(twin.get("fields") or (), field.get("fields") or ())
            yield from (f"{name}.{path}" for path in inner)
        else:
            yield name


def changed_fields(old: Sequence[Field], new: Sequence[Field]) -> list[str]:
    """List the fields that were dropped, retyped, made required or guarded."""
    held = readable(old, old)
    newly_required = set(_required(new)) - set(_required(old))
    return sorted({*left_out(readable(held, new), held), *newly_required})


def _required(fields: Sequence[Field]) -> Iterator[str]:
    for field in fields:
        yield from [field["name"]] * (field.get("mode") == "REQUIRED")
        yield from (f"{field['name']}.{path}" for path in _required(field.get("fields") or ()))


def _type(field: Field) -> tuple[str, bool]:
    column = as_column(field)
    return column.type, column.repeated


def _by_name(fields: Sequence[Field]) -> dict[str, Field]:
    return {field["name"].casefold(): field for field in fields}
