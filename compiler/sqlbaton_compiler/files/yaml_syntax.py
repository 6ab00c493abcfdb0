"""YAML 1.2, as Dataform reads it. In PyYAML's default, 1.1, `no` is false and `010` is eight."""

import re
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

import yaml
from yaml.composer import Composer

from sqlbaton_compiler.files.shapes import KeyPath

MAX_VALUES = 2_000_000  # With aliases expanded.
_CHARACTERS_PER_VALUE = 10  # A long text counts as several values.

_TAG = "tag:yaml.org,2002:"
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]{1,100}|0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}",
    "float": r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
_TIMESTAMP = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-9]{2}[-+:.0-9Z]*)?$"


class BadYaml(Exception):
    def __init__(self, problem: str, line: int, fix: str = "") -> None:
        super().__init__(problem)
        self.line = line
        self.fix = fix


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser with Python's composer, since the C composer crashes on deep nesting."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)

    def construct_int(self, node: yaml.ScalarNode) -> int:
        return int(node.value, 0 if node.value[:2] in ("0x", "0o") else 10)


for _name, _pattern in _PLAIN_SCALARS.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(_TAG + "int", _Loader.construct_int)


class _DatingLoader(_Loader):
    """Also reads dates and timestamps, as SAYN does."""

    def construct_date(self, node: yaml.ScalarNode) -> date | str:
        try:
            return (datetime if len(node.value) > 10 else date).fromisoformat(node.value)
        except ValueError:
            return str(node.value)


_DatingLoader.add_implicit_resolver(_TAG + "timestamp", re.compile(_TIMESTAMP), None)
_DatingLoader.add_constructor(_TAG + "timestamp", _DatingLoader.construct_date)


class _Dumper(yaml.SafeDumper):
    """Quotes all text, so that every version of YAML reads it alike."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar(_TAG + "str", data, style='"')


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def parse(text: str, *, dates: bool = False) -> tuple[Any, yaml.Node | None]:
    """Return the value of a file, and its tree for `line_of`."""
    loader = (_DatingLoader if dates else _Loader)(text)
    try:
        node = loader.get_single_node()
        if node is None:
            return None, None
        _check(node)
        return loader.construct_document(node), node
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadYaml(str(error.problem), line) from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        # PyYAML raises the built-in errors for a value that does not suit its explicit tag.
        raise BadYaml(str(error).partition("\n")[0], 1) from error


def line_of(node: yaml.Node | None, path: KeyPath) -> int:
    """Return the line of the key or item at a path, or of as much of the path as exists."""
    line = 1
    for step in path:
        if isinstance(node, yaml.MappingNode):
            marker, node = _pairs_by_key(node).get(str(step), (None, None))
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and node.value:
            marker = node = node.value[min(step, len(node.value) - 1)]
        else:
            break
        line = marker.start_mark.line + 1 if marker else line
    return line


@lru_cache(8)  # A file may have thousands of tasks, and the line of each is looked up.
def _pairs_by_key(node: yaml.MappingNode) -> dict[str, tuple[Any, Any]]:
    return {key.value: (key, value) for key, value in reversed(node.value)}


def _check(root: yaml.Node) -> None:
    """Refuse repeated keys, which PyYAML would drop, and aliases that expand to too much."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value) // _CHARACTERS_PER_VALUE
        if isinstance(node, yaml.SequenceNode):
            return 1 + sum(map(size, node.value))
        seen = set()
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise BadYaml("a key must be text", line)
            if key.value in seen:
                raise BadYaml(f'the key "{key.value}" is given twice', line, "Keep one.")
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"  # As in JSON and JavaScript, every key is text.
        return 1 + sum(size(key) - 1 + size(value) for key, value in node.value)

    if size(root) > MAX_VALUES:
        raise BadYaml(f"it holds more than {MAX_VALUES:,} values", 1, "Use fewer nested aliases.")
