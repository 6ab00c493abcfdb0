"""The files that a project's JavaScript may `require`, ready for V8. See runtime/modules.js."""

import json
from collections.abc import Collection, Iterator
from copy import copy
from itertools import chain
from posixpath import splitext

import msgspec

from sqlbaton_compiler.files.documents import read_json, read_yaml
from sqlbaton_compiler.files.folder import Folder, ProjectTooLarge
from sqlbaton_compiler.javascript.drafts import Source
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.time_limit import OutOfTime
from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.sqlx.js_lexer import lost_backslashes
from sqlbaton_compiler.sqlx.rendering import SqlxParameters
from sqlbaton_compiler.sqlx.script import translate

_SCRIPTS = (".js", ".cjs")
_ENDINGS = (".sqlx", *_SCRIPTS, ".json", ".yaml", ".yml", ".ipynb", ".sql", ".md")
_MAX_REMARKS_PER_FILE = 5


class Sources:
    """Modules by their path from the project's root. A file's errors count only if it is used."""

    def __init__(
        self, project: Folder, parameters: SqlxParameters, earlier: "Sources | None" = None
    ) -> None:
        """A SQLX file that `earlier` has read with the same text is not translated again."""
        self._project = project
        self._earlier = earlier._reusable if earlier else {}
        self._reusable: dict[str, tuple[str, Source]] = {}  # SQLX that depends only on its text.
        self.parameters = parameters
        self.by_path: dict[str, Source] = {}
        self.texts: dict[str, str] = {}  # SQLX and JavaScript files, as written.
        self.faults: dict[str, tuple[Diagnostic, ...]] = {}
        self.warnings: list[Diagnostic] = []

    def reread(
        self, paths: Collection[str], project: Folder, parameters: SqlxParameters
    ) -> "Sources":
        """Return a copy in which those files have been read again from `project`."""
        new = copy(self)
        new._project, new.parameters, new._earlier = project, parameters, {}
        new._reusable, new.by_path = dict(self._reusable), dict(self.by_path)
        new.texts = dict(self.texts)
        new.faults = {path: faults for path, faults in self.faults.items() if path not in paths}
        new.warnings = [each for each in self.warnings if not (each.at and each.at.file in paths)]
        new.add_project_files(sorted(paths))
        return new

    def add_project_files(self, paths: list[str]) -> None:
        self._add(self._project, paths, "")

    def add_package(self, package: Folder, place: str) -> None:
        self._add(package, package.files(), f"{place}/")

    def all_text(self) -> Iterator[str]:
        """Yield all the code, SQL and data that the modules hold."""
        for path, source in self.by_path.items():
            if not path.endswith(".md"):
                yield source.text
            for block in source.plain_sql or ():
                yield from chain.from_iterable(block)

    def _add(self, folder: Folder, paths: list[str], prefix: str) -> None:
        for path in paths:
            if not path.endswith(_ENDINGS):
                continue
            name = prefix + path
            try:
                self.by_path[name] = self._read(folder, path, name)
            except OutOfTime as stop:
                stop.file = name
                raise
            except ProjectTooLarge:
                raise ProjectTooLarge(name) from None
            except UserError as error:
                self.by_path[name] = Source(name, "unreadable", str(error))
                self.faults[name] = tuple(
                    _with_prefix(each, path, prefix) for each in error.diagnostics
                )

    def _read(self, folder: Folder, path: str, name: str) -> Source:
        if path.endswith(".sqlx"):
            return self._translate(folder, path, name)
        if not path.endswith(_SCRIPTS):
            return Source(name, "json", json.dumps(_exports(folder, path), default=str))
        script = folder.read(path)
        if name.startswith(("definitions/", "includes/")):
            self.texts[name] = script
            offsets = lost_backslashes(script)
            self._warn(path, script, [lexer.backslash_remark(script, at) for at in offsets])
        return Source(name, "script", f"//{script}" if script.startswith("#!") else script)

    def _translate(self, folder: Folder, path: str, name: str) -> Source:
        text = self.texts[name] = folder.read(path)
        is_own = folder is self._project
        is_plain = not is_own or self.parameters.is_plain(text)
        if is_plain and (earlier := self._earlier.get(name)) and earlier[0] == text:
            self._reusable[name] = earlier
            return earlier[1]
        try:
            parsed = lexer.parse(text) if is_plain else self.parameters.parse(path, text)
        except lexer.SqlxError as error:
            at = _place(folder, path, text, error.offset)
            raise UserError(Diagnostic(str(error), error.fix, at, code="sqlx-syntax")) from error
        if parsed.remarks and is_own:
            self._warn(path, text, parsed.remarks)
        source = Source(name, "script", *translate(parsed))
        if is_plain and not parsed.remarks:
            self._reusable[name] = text, source
        return source

    def _warn(self, path: str, text: str, remarks: list[lexer.Remark]) -> None:
        by_line: dict[int | None, Diagnostic] = {}
        for remark in remarks[:_MAX_REMARKS_PER_FILE]:
            at = _place(self._project, path, text, remark.offset)
            by_line.setdefault(
                at.line, Diagnostic(remark.message, remark.fix, at, "warning", code=remark.code)
            )
        self.warnings += by_line.values()


def _exports(folder: Folder, path: str) -> object:
    """Return what Dataform gives for `require` of a file that is not code."""
    match splitext(path)[1]:
        case ".json":
            return read_json(folder, path).value
        case ".ipynb":
            return {"asJson": read_json(folder, path).value}
        case ".sql":
            return {"query": folder.read(path)}
        case ".md":
            return {"contents": folder.read(path)}
        case _:
            return {"asJson": read_yaml(folder, path).value}


def _place(folder: Folder, path: str, text: str, offset: int) -> Location:
    line = folder.locate(path, text.count("\n", 0, offset) + 1)
    return msgspec.structs.replace(line, column=offset - text.rfind("\n", 0, offset))


def _with_prefix(fault: Diagnostic, path: str, prefix: str) -> Diagnostic:
    at = fault.at or Location(path)
    at = msgspec.structs.replace(at, file=prefix + at.file)
    return msgspec.structs.replace(fault, at=at)
