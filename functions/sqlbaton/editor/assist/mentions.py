"""Where a file names an action: in calls such as `ref`, in `dependencies`, or in a unit test."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlbaton.editor.assist.regions import code_of

_TEXT = r"""(?:"[^"\n]*+"|'[^'\n]*+'|`[^`$\n]*+`)"""
_TEXTS = rf"{_TEXT}(?:\s*+,\s*+{_TEXT}){{0,2}}"
_OBJECT = r"\{[^{}]*+\}"
_CALL = re.compile(rf"\b(?:ref|resolve|src|out)\(\s*+\[?\s*+({_TEXTS}|{_OBJECT})")
_ONE = re.compile(rf"\.(?:input|dataset)\(\s*+({_TEXT}|{_OBJECT})")
_LIST = re.compile(
    rf"""\b(?:dependencies|dependencyTargets)["']?\s*+[:(]\s*+(\[[^][]*+\]|{_TEXT}|{_OBJECT})"""
)
_ITEM = re.compile(f"{_TEXT}|{_OBJECT}")
_KEYED = re.compile(rf"""(\w++)["']?\s*+:\s*+({_TEXT})""")
_INPUT = re.compile(rf"^[ \t]*+input\s*+({_TEXTS})\s*+\{{", re.MULTILINE)
_SUBJECT = re.compile(rf"\bdataset\s*+:\s*+({_TEXT}|{_OBJECT})")
_IS_TEST = re.compile(r"""\btype\s*+:\s*+["']test["']""")
# In YAML, any value may be a name, alone or as a selector.
_VALUE = re.compile(r"""(?<![\w./-])(?<!tag:)(?<!group:)[\w.-]++(?![:/*])""")


class Mention(NamedTuple):
    """A reference to an action. `start` and `end` span the last part, without its quotes."""

    parts: tuple[str, ...]
    start: int
    end: int
    lead: int  # Where the call or the reference starts.


def mentions_in(path: str, text: str) -> Iterator[Mention]:
    code = code_of(path, text)
    written = [*_CALL.finditer(code), *_ONE.finditer(code)]
    if path.endswith(".sqlx") and _IS_TEST.search(code):
        written += [*_SUBJECT.finditer(code), *_INPUT.finditer(text)]
    spans = [(found.start(), *found.span(1)) for found in written]
    for listed in _LIST.finditer(code):
        spans += ((item.start(), *item.span()) for item in _ITEM.finditer(code, *listed.span(1)))
    for lead, start, end in sorted(spans):
        if mention := _mention(text, lead, start, end):
            yield mention
    if path.endswith((".yaml", ".yml")):
        values = (found for found in _VALUE.finditer(text) if not _is_comment(text, found.start()))
        yield from (Mention((found[0],), *found.span(), found.start()) for found in values)


def _mention(text: str, lead: int, start: int, end: int) -> Mention | None:
    if text[start] != "{":
        spans = [item.span() for item in _ITEM.finditer(text, start, end)]
        parts = tuple(text[first + 1 : last - 1] for first, last in spans)
        return Mention(parts, spans[-1][0] + 1, spans[-1][1] - 1, lead)
    keys = {found[1]: found for found in _KEYED.finditer(text, start, end)}
    if "name" not in keys:
        return None

    def value(*spellings: str) -> str:
        return next((keys[key][2][1:-1] for key in spellings if key in keys), "")

    parts = value("database", "project"), value("schema", "dataset"), value("name")
    first, last = keys["name"].span(2)
    return Mention(parts, first + 1, last - 1, lead)


def _is_comment(text: str, offset: int) -> bool:
    return "#" in text[text.rfind("\n", 0, offset) + 1 : offset]
