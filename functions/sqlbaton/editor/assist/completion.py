"""What could be typed at the cursor."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlbaton.editor.assist import columns, keys
from sqlbaton.editor.assist.cursor import Cursor
from sqlbaton.editor.assist.regions import code_of
from sqlbaton.editor.assist.suggestions import Suggestion
from sqlbaton_compiler.model.graph import Action, Assertion, is_table, type_of

_MAX_SUGGESTIONS = 1000
_LONGEST_CALL = 500
_CONTEXT = ("ref", "resolve", "self", "name", "schema", "database", "when", "incremental")
_WORD = re.compile(r"[\w$]*\Z")
_NAME_IN_TEXT = re.compile(r"[\w.*-]*\Z")
_QUOTED = r"""["'`]([^"'`\n]*+)["'`]"""
_IN_REF = re.compile(
    rf"""\b(?:ref|resolve|src)\(\s*+\[?\s*+(?:{_QUOTED}\s*+,\s*+){{0,2}}(?P<quote>["'`]?)(?P<typed>[\w.*-]*+)\Z"""
)
_IN_REF_OBJECT = re.compile(
    r"""\b(?:ref|resolve)\(\s*+\{[^{}]*?\b(\w++)["']?\s*+:\s*+["'`][\w.*-]*+\Z"""
)
_PART_OF_KEY = {
    "schema": "schema",
    "dataset": "schema",
    "database": "database",
    "project": "database",
}
_IN_LABEL = re.compile(
    r"""(?:^[ \t]*+input\s++|\.(?:input|dataset|dependencies)\(\[?)["'][\w.*-]*+\Z""", re.MULTILINE
)
_MEMBER = re.compile(r"([\w$]++)\s*+\.\s*+\Z")
_TAKE_ACTIONS = {"dependencies", "dependencyTargets", "dataset"}
_TAKE_COLUMNS = {"uniqueKey", "uniqueKeys", "nonNull", "clusterBy", "partitionBy", "rowConditions"}
_TAKE_SELECTORS = {"actions", "exclude", "idempotent", "audit_before_publish", "parents"}


class Suggestions(NamedTuple):
    start: int  # A suggestion replaces the text from here to the cursor.
    found: list[Suggestion]
    is_whole: bool = True


def suggestions_at(cursor: Cursor) -> Suggestions:
    start, found = _candidates(cursor)
    distinct = list({(each.kind, each.text or each.label): each for each in found}.values())
    if len(distinct) <= _MAX_SUGGESTIONS:
        return Suggestions(start, distinct)
    typed = cursor.text[start : cursor.offset].lower()  # The editor asks again after each letter.
    fitting = [each for each in distinct if typed in each.label.lower()]
    return Suggestions(start, fitting[:_MAX_SUGGESTIONS], is_whole=False)


def _candidates(cursor: Cursor) -> tuple[int, Iterable[Suggestion]]:
    language, offset = cursor.region.language, cursor.offset
    recent = cursor.text[max(0, offset - _LONGEST_CALL) : offset]
    word, name = (offset - _length(pattern, recent) for pattern in (_WORD, _NAME_IN_TEXT))
    if call := _IN_REF.search(recent):
        if call["quote"] or not call["typed"]:
            return name, _refs(cursor, dataset=call[1], quote=call["quote"])
    elif keyed := _IN_REF_OBJECT.search(recent):
        return name, _parts_of_names(cursor, keyed[1])
    elif _IN_LABEL.search(recent):
        return name, map(_suggest_action, _referable_actions(cursor))
    if language == "yaml":
        return name, _in_yaml(cursor)
    if language == "sql":
        return word, columns.suggestions(cursor, word)
    if language == "javascript":
        return word, _in_javascript(cursor, word)
    return _in_config(cursor, word, name)


def _length(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.search(text)
    return len(found[0]) if found else 0


def _referable_actions(cursor: Cursor) -> list[Action]:
    actions = cursor.snapshot.graph.actions
    own_file = cursor.path if cursor.path.endswith(".sqlx") else None
    return [
        a for a in actions if a.file != own_file and not (isinstance(a, Assertion) and a.parent)
    ]


def _suggest_action(action: Action, text: str = "") -> Suggestion:
    detail = f"{type_of(action)} {action.name}"
    return Suggestion(action.canonical_target.name, "action", detail, action.description, text)


def _parts_of_names(cursor: Cursor, key: str) -> Iterable[Suggestion]:
    """Suggest the values of a key in a reference such as `ref({schema: …, name: …})`."""
    if key not in _PART_OF_KEY:
        return map(_suggest_action, _referable_actions(cursor)) if key == "name" else ()
    parts = {
        getattr(each.canonical_target, _PART_OF_KEY[key]) for each in _referable_actions(cursor)
    }
    return (Suggestion(part, "value") for part in sorted(filter(None, parts)))


def _refs(cursor: Cursor, dataset: str | None, quote: str) -> Iterator[Suggestion]:
    """Suggest tables for `ref`. A name that is in several datasets gets its dataset too."""
    namesakes = Counter(each.canonical_target.name for each in cursor.snapshot.graph.actions)
    mark = quote or '"'
    for action in filter(is_table, _referable_actions(cursor)):
        target = action.canonical_target
        if dataset in (None, target.schema):
            is_ambiguous = dataset is None and namesakes[target.name] > 1
            text = f"{target.schema}{mark}, {mark}" * is_ambiguous + target.name
            yield _suggest_action(action, text if quote else f"{mark}{text}{mark}")


def _in_javascript(cursor: Cursor, word: int) -> Iterable[Suggestion]:
    includes, before = cursor.includes, cursor.text[max(0, word - _LONGEST_CALL) : word]
    names = includes.names(cursor.path, code_of(cursor.path, cursor.text))
    context = [Suggestion(name, "function") for name in _CONTEXT]
    if before.endswith(('"', "'")):
        return []
    if not (owner := _MEMBER.search(before)):
        modules = [Suggestion(name, "include", export.path) for name, export in names.items()]
        is_in_sql = cursor.path.endswith(".sqlx") and cursor.region.language != "config"
        return [] if before.endswith(".") else context * is_in_sql + modules
    if (export := names.get(owner[1])) and not export.member:
        return [Suggestion(name, "function", export.path) for name in includes.members(export.path)]
    return context if owner[1] == "ctx" else []


def _in_config(cursor: Cursor, word: int, name: int) -> tuple[int, Iterable[Suggestion]]:
    start = cursor.region.start
    before = cursor.text[start:word]
    is_quoted = _is_in_string(before)
    path, is_key = keys.slot_in_config(before)
    if is_key and path[-1:] == ("columns",):
        return word, columns.own_columns(cursor, path[1:-1:2])
    if is_key:
        return word, (Suggestion(key, "key") for key in keys.config_keys(path, cursor.text[start:]))
    if path == ("type",):
        types = keys.ACTION_TYPES
        return word, (Suggestion(t, "value", text=t if is_quoted else f'"{t}"') for t in types)
    if not is_quoted:
        return word, _in_javascript(cursor, word)
    if path[0] in _TAKE_ACTIONS:
        return name, _parts_of_names(cursor, path[-1] if path[1:] else "name")
    if path == ("tags",):
        tags = {tag for action in cursor.snapshot.graph.actions for tag in action.tags}
        return name, (Suggestion(tag, "value") for tag in sorted(tags))
    return word, columns.own_columns(cursor, ()) if path[-1] in _TAKE_COLUMNS else ()


def _is_in_string(before: str) -> bool:
    line = re.sub(r""""[^"]*"|'[^']*'|`[^`]*`""", "", before.rpartition("\n")[2])
    return any(quote in line for quote in "\"'`")


def _in_yaml(cursor: Cursor) -> Iterable[Suggestion]:
    path, is_key = keys.slot_in_yaml(cursor.text[: cursor.offset])
    if path and path[-1] in _TAKE_SELECTORS and not cursor.path.endswith("/actions.yaml"):
        return map(_suggest_action, _referable_actions(cursor))
    if is_key:
        return (Suggestion(key, "key") for key in keys.file_keys(cursor.path, path))
    return (Suggestion(value, "value") for value in keys.file_values(cursor.path, path))
