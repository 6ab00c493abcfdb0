"""Imports into a project's folder: checks the configurations against it, and writes the files."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sqlbaton.gcp import tfvars
from sqlbaton.importer.conversion import Conversion, Keys, convert
from sqlbaton.importer.resources import Hosted
from sqlbaton_compiler.files import yaml_syntax
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import compile_project
from sqlbaton_compiler.settings.file_names import PROJECT_FILE
from sqlbaton_compiler.settings.project_file import ProjectFile

_OWN_KEY = re.compile(r'^( {4})?"([a-z_]+)":', re.MULTILINE)
_TO_MERGE = f"# Nothing reads this file. Add its entries to {PROJECT_FILE}, and delete it.\n"


class File(Struct):
    path: str
    status: Literal["new", "unchanged"]
    text: str


def converted(hosted: Hosted, root: Path, now: datetime, notes: list[Diagnostic]) -> Conversion:
    problems: list[Diagnostic] = []
    existing = ProjectFile(Folder(root), problems)
    if problems:
        raise UserError(*problems)
    written = existing.part.document.value or {}
    graphs: dict[str, Graph | None] = {}

    def compile_with(profile: Keys) -> Graph | None:
        ours = {"default_profile": "imported", "profiles": {"imported": profile}, "schedules": {}}
        text = yaml_syntax.dump(written | ours)
        if text not in graphs:
            options = CompileOptions(now=now, profile="imported")
            graph = compile_project(root, options, unsaved={PROJECT_FILE: text})
            graphs[text] = None if graph.errors else graph
            if graph.errors and (note := _unchecked(graph.errors[0])) not in notes:
                notes.append(note)
        return graphs[text]

    return convert(hosted, existing.keys, compile_with, now, notes)


def files_of(conversion: Conversion, root: Path, out: Path, notes: list[Diagnostic]) -> list[File]:
    """Choose a path for each file: one that is free, or that already holds the same text."""
    files = []
    keys = {"profiles": conversion.profiles, "schedules": conversion.schedules}
    if entries := {key: value for key, value in keys.items() if value}:
        text = _as_yaml(entries)
        if os.path.lexists(root / PROJECT_FILE):
            files.append(_first_usable(_TO_MERGE + text, _beside(out / PROJECT_FILE)))
            message = f"The project has a {PROJECT_FILE}, which is left as it is."
            fix = f"Add to it the entries of {files[0].path}."
            notes.append(Diagnostic(message, fix, severity="warning", code="merge-by-hand"))
        else:
            files.append(_first_usable(text, _at_or_beside(out / PROJECT_FILE)))
    names: set[str] = set()
    for profile, settings in conversion.deployments.items():
        name = "deployment" if len(conversion.deployments) == 1 else f"deployment.{profile}"
        while name.casefold() in names:  # To some file systems, Prod and prod are one name.
            name += "_"
        names.add(name.casefold())
        files.append(_first_usable(tfvars.dump(settings), _at_or_beside(out / f"{name}.tfvars")))
    return files


def write(file: File) -> None:
    if file.status == "new":
        (path := Path(file.path)).parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as stream:
            stream.write(file.text)


def _as_yaml(entries: Keys) -> str:
    """Quote all text except SQLBaton's own keys, so that none is read as a number or a date."""
    return _OWN_KEY.sub(r"\1\2:", yaml_syntax.dump(entries))


def _unchecked(error: Diagnostic) -> Diagnostic:
    message = (
        "The project does not compile, so selectors and data settings are not checked. "
        + (f"{error.at}: " if error.at else "")
        + error.message
    )
    fix = "Import again in a checkout of the repository in which `sqlbaton compile` passes."
    return Diagnostic(message, fix, severity="warning", code="not-checked")


def _first_usable(text: str, paths: Iterator[Path]) -> File:
    while os.path.lexists(path := next(paths)):
        if path.is_file() and path.read_bytes() == text.encode():
            return File(str(path), "unchanged", text)
    return File(str(path), "new", text)


def _at_or_beside(path: Path) -> Iterator[Path]:
    yield path
    yield from _beside(path)


def _beside(path: Path) -> Iterator[Path]:
    yield path.with_stem(f"{path.stem}.imported")
    yield from (path.with_stem(f"{path.stem}.imported-{number}") for number in count(2))
