"""A project's YAML and JSON files: their values, and the line that each value is on."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.files.shapes import KeyPath, fit
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.time_limit import working_on

T = TypeVar("T")


@dataclass(frozen=True)
class Document:
    """A parsed file. An empty one has the value None."""

    value: Any
    folder: Folder
    path: str
    line: Callable[[KeyPath], int | None]

    def with_value(self, value: Any) -> "Document":
        return replace(self, value=value)

    def fit(self, shape: type[T], diagnostics: list[Diagnostic]) -> T | None:
        """Return as much of the file as fits a shape, and report the rest."""
        with working_on(self.path):
            fitted, misfits = fit({} if self.value is None else self.value, shape)
            diagnostics += [
                self.fault(misfit.path, misfit.message, misfit.fix, code=misfit.code)
                for misfit in misfits
            ]
        return fitted

    def fault(
        self,
        keys: KeyPath,
        message: str,
        fix: str,
        severity: Literal["error", "warning"] = "error",
        *,
        code: str = "invalid-value",
    ) -> Diagnostic:
        return Diagnostic(message, fix, self.locate(keys), severity, code=code)

    def locate(self, keys: KeyPath) -> Location:
        return self.folder.locate(self.path, self.line(keys))


class Part(NamedTuple):
    """A place in a document, at which errors about the value there are reported."""

    document: Document
    path: KeyPath = ()

    @classmethod
    def absent(cls, folder: Folder, path: str) -> "Part":
        return cls(Document(None, folder, path, lambda _: 1))

    def at(self, *keys: str | int) -> "Part":
        return Part(self.document, (*self.path, *keys))

    def written(self) -> Any:
        """Return the value as the file has it, before defaults. The keys must be in the file."""
        value = self.document.value
        for key in self.path:
            value = value[key]
        return value

    def locate(self) -> Location:
        return self.document.locate(self.path)

    def fault(
        self,
        message: str,
        fix: str,
        severity: Literal["error", "warning"] = "error",
        *,
        code: str = "invalid-value",
    ) -> Diagnostic:
        return self.document.fault(self.path, message, fix, severity, code=code)


def read_json(folder: Folder, path: str) -> Document:
    try:
        value = json.loads(folder.read(path), parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        fix = "JSON takes double quotes, no comments and no comma after a last item."
        at = folder.locate(path, error.lineno)
        raise UserError(
            Diagnostic(f"This is not JSON: {error.msg}.", fix, at, code="invalid-json")
        ) from error
    except (RecursionError, ValueError) as error:
        raise _too_deep(path) from error
    return Document(value, folder, path, lambda keys: folder.locate(path, 1, *map(str, keys)).line)


def read_yaml(folder: Folder, path: str, *, dates: bool = False) -> Document:
    from sqlbaton_compiler.files import yaml_syntax

    try:
        with working_on(path):
            value, node = yaml_syntax.parse(folder.read(path), dates=dates)
    except yaml_syntax.BadYaml as error:
        fix = "Use plain spaces, not tabs or no-break ones, and quote text that holds : # * or {."
        at = folder.locate(path, error.line)
        raise UserError(
            Diagnostic(f"This is not YAML: {error}.", error.fix or fix, at, code="invalid-yaml")
        ) from error
    except RecursionError as error:
        raise _too_deep(path) from error
    return Document(value, folder, path, lambda keys: yaml_syntax.line_of(node, keys))


def _too_deep(path: str) -> UserError:
    message = "This file nests too deeply, or holds too long a number."
    return UserError(Diagnostic(message, "Simplify it.", Location(path), code="file-too-complex"))
