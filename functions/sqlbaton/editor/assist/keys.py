"""Finds the keys allowed at a place in a config or a settings file, from the compiler's types."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from msgspec import inspect

from sqlbaton_compiler.actions.configs import CONFIG_OF_TYPE, Config, RelationConfig
from sqlbaton_compiler.settings.dataform_files import WorkflowSettings
from sqlbaton_compiler.settings.file_names import PROJECT_FILE, SAYN_PROJECT, WORKFLOW_SETTINGS
from sqlbaton_compiler.settings.project_file import FileKeys
from sqlbaton_compiler.settings.sayn_files import ProjectKeys
from sqlbaton_compiler.sqlx.js_lexer import structure

ACTION_TYPES = [*CONFIG_OF_TYPE, "assertion", "declaration", "test"]
_NAMING = ("type", "name", "schema", "database", "dependencies")
_IN_BIGQUERY = (
    "partitionBy",
    "clusterBy",
    "partitionExpirationDays",
    "requirePartitionFilter",
    "updatePartitionFilter",
    "labels",
    "additionalOptions",
    "iceberg",
)
_FILES: dict[str, type] = {
    PROJECT_FILE: FileKeys,
    WORKFLOW_SETTINGS: WorkflowSettings,
    SAYN_PROJECT: ProjectKeys,
}
_TYPE = re.compile(r"""\btype["']?\s*:\s*["'`](\w+)""")
_YAML_KEY = re.compile(r"([ -]*)([\w.-]+):")


class Slot(NamedTuple):
    """A place in a config: a new key under `path`, or the value of the last key in `path`."""

    path: tuple[str, ...]
    is_key: bool


def slot_in_config(before: str) -> Slot:
    """`before` is the config's code up to the cursor."""
    levels: list[list[str]] = [["{", ""]]  # Each open bracket, and the key that is being filled.
    for token in structure(before):
        text, level = token[0], levels[-1]
        if text in ("{", "[", "("):
            levels.append([text, ""])
        elif text in ("}", "]", ")") and len(levels) > 1:
            levels.pop()
        elif text == ",":
            level[1] = ""
        elif level == ["{", ""] and before[token.end() :].lstrip().startswith(":"):
            level[1] = text.strip("\"'")
    return Slot(tuple(key for _, key in levels if key), levels[-1] == ["{", ""])


def slot_in_yaml(before: str) -> Slot:
    *above, line = before.split("\n")
    own = _YAML_KEY.match(line)
    path = [own[2]] if own else []
    indent = len(line) - len(line.lstrip(" -"))
    for found in filter(None, map(_YAML_KEY.match, reversed(above))):
        if len(found[1]) < indent:
            path.insert(0, found[2])
            indent = len(found[1])
    return Slot(tuple(path), not own)


def config_keys(path: Sequence[str], config: str) -> list[str]:
    """Return the keys of the config's type, or of every type if the config has none yet."""
    if path and path[0] == "bigquery":
        return config_keys(path[1:], config) if path[1:] else list(_IN_BIGQUERY)
    written = _TYPE.search(config)
    shapes = [CONFIG_OF_TYPE.get(written[1], Config)] if written else CONFIG_OF_TYPE.values()
    keys = [key for shape in shapes for key in _keys(shape, path)]
    if not path:
        keys += _NAMING
        keys += ["bigquery"] * any(issubclass(shape, RelationConfig) for shape in shapes)
        keys += ["dataset"] * (not written or written[1] == "test")
    return list(dict.fromkeys(keys))


def file_keys(file: str, path: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(_keys(_FILES[file], path))) if file in _FILES else []


def file_values(file: str, path: Sequence[str]) -> list[str]:
    """Return the values of a key that has only a few."""
    types = _types_at(_info(_FILES[file]), path) if file in _FILES else ()
    return [str(value) for t in types if isinstance(t, inspect.LiteralType) for value in t.values]


def _keys(shape: type, path: Sequence[str]) -> Iterator[str]:
    for found in _types_at(_info(shape), path):
        for field in found.fields if isinstance(found, inspect.StructType) else ():
            if not isinstance(field.type, inspect.AnyType):  # The compiler ignores such keys.
                yield field.encode_name


def _types_at(info: inspect.Type, path: Sequence[str]) -> Iterator[inspect.Type]:
    match info:
        case inspect.UnionType(types=types):
            yield from (found for each in types for found in _types_at(each, path))
        case inspect.Metadata(type=inner) | inspect.CollectionType(item_type=inner):
            yield from _types_at(inner, path)
        case _ if not path:
            yield info
        case inspect.DictType(value_type=inner):
            yield from _types_at(inner, path[1:])
        case inspect.StructType(fields=fields):
            for field in (field for field in fields if field.encode_name == path[0]):
                yield from _types_at(field.type, path[1:])


@cache
def _info(shape: Any) -> inspect.Type:
    return inspect.type_info(shape)
