"""Follows names in JavaScript to the files of includes/, by their text and without running them."""

import re
from collections.abc import Iterator, Mapping
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple

from sqlbaton.editor.assist.regions import code_of

_NAME = r"[A-Za-z_$][\w$]*+"
_REQUIRE = r"""require\(\s*+["'`](?P<request>[^"'`\n]++)["'`]\s*+\)"""
_USE = re.compile(
    rf"""(?:(?<![\w$.])|(?<=\.\.\.))(?:{_REQUIRE}|(?P<name>{_NAME}))(?:\s*+\.\s*+(?P<member>{_NAME}))?
       | "(?:[^"\\\n$]|\\.)*+" | '(?:[^'\\\n$]|\\.)*+'""",
    re.VERBOSE,
)
_BINDING = re.compile(
    rf"\b(?:const|let|var)\s++(?P<target>{_NAME}|\{{[^{{}}]*+\}})\s*+=\s*+"
    rf"(?:{_REQUIRE}|(?P<name>{_NAME}))(?:\.(?P<member>{_NAME}))?(?=[ \t]*+(?:[;\n]|$))"
)
_TAKEN = re.compile(rf"({_NAME})(?:\s*+:\s*+({_NAME}))?")
_EXPORTS = re.compile(r"\bmodule\.exports\s*+=\s*+\{")
_EXPORTED = re.compile(rf"\bexports\.({_NAME})\s*+=")
_KEY = re.compile(rf"""\s*+["']?({_NAME})""")
_BRACKET = re.compile(r"""[][(){},]|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`""")


class Export(NamedTuple):
    """An include file or, if `member` is set, one of the file's exports."""

    path: str
    member: str = ""


class Use(NamedTuple):
    export: Export
    start: int
    end: int


class Includes:
    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = files
        scripts = (path for path in files if path.startswith("includes/") and path.count("/") == 1)
        self.globals = {basename(path).partition(".")[0]: Export(path) for path in scripts}

    def uses(self, path: str, text: str) -> Iterator[Use]:
        code = code_of(path, text)
        names = self.names(path, code)
        for found in _USE.finditer(code):
            group = "request" if found["request"] else "name"
            is_key = group == "name" and not found["member"] and _is_key(code, found)
            if found[group] and not is_key and (export := self._resolve(found, path, names)):
                yield Use(export, *found.span(group))
                if found["member"] and not export.member:
                    yield Use(Export(export.path, found["member"]), *found.span("member"))
        yield from (Use(Export(path, name), *span) for name, span in self.members(path).items())

    def names(self, path: str, code: str) -> dict[str, Export]:
        """Return the includes' global names, and a file's variables for includes and exports."""
        names = dict(self.globals)
        for found in _BINDING.finditer(code):
            if not (export := self._resolve(found, path, names)):
                continue
            export = Export(export.path, export.member or found["member"] or "")
            if not found["target"].startswith("{"):
                names[found["target"]] = export
            elif not export.member:
                for member, alias in _TAKEN.findall(found["target"]):
                    names[alias or member] = Export(export.path, member)
        return names

    def members(self, path: str) -> dict[str, tuple[int, int]]:
        """Return where each of a file's exports is defined."""
        code = code_of(path, self.files.get(path, "")) if path.endswith(".js") else ""
        members = {found[1]: found.span(1) for found in _EXPORTED.finditer(code)}
        if exports := _EXPORTS.search(code):
            keys = (_KEY.match(code, start) for start in _entries(code, exports.end()))
            members |= {key[1]: key.span(1) for key in keys if key}
        for name in members:
            declared = rf"^(?:function\b\*?|const|let|var|class)\s++({re.escape(name)})(?![\w$])"
            if found := re.search(declared, code, re.MULTILINE):
                members[name] = found.span(1)
        return members

    def _resolve(
        self, found: re.Match[str], path: str, names: Mapping[str, Export]
    ) -> Export | None:
        if not (request := found["request"]):
            return names.get(found["name"])
        bases = [join(dirname(path), request)] * request.startswith(".") + [request.lstrip("/")]
        paths = (normpath(base + ending) for base in bases for ending in ("", ".js", "/index.js"))
        return next((Export(each) for each in paths if each in self.files), None)


def _is_key(code: str, found: re.Match[str]) -> bool:
    return code.startswith(":", found.end())


def _entries(code: str, start: int) -> Iterator[int]:
    """Yield where each entry of an object starts, from just inside its brace."""
    depth = 0
    yield start
    for token in _BRACKET.finditer(code, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            return
        if token[0] == "," and not depth:
            yield token.end()
