"""SAYN's project.yaml and settings.yaml."""

import re
from enum import Enum, auto
from typing import Any

from sqlbaton_compiler.files.documents import Part, read_yaml
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.settings.credentials import SAYN_SETTINGS, read_sayn_settings
from sqlbaton_compiler.settings.dataform_files import has_dataform_settings
from sqlbaton_compiler.settings.file_names import PROJECT_FILE, SAYN_PROJECT
from sqlbaton_compiler.settings.profiles import NamingKeys, ProfileKeys

_SAYN_ONLY_KEY = re.compile(r"\b(required_credentials|default_db)\b")
_TOP_KEY = re.compile(r"""^[{"']*+(\w++)["']? *+:""", re.MULTILINE)


class ProjectKeys(NamingKeys, kw_only=True):
    required_credentials: tuple[str, ...] = ()
    default_db: str | None = None
    parameters: dict[str, Any] | None = None
    presets: dict[str, dict[str, Any]] = {}
    groups: dict[str, dict[str, Any]] = {}


class Flavour(Enum):
    """The kind of project, which decides whether files with SAYN's names are read as SAYN's."""

    SAYN = auto()  # Has SAYN's project.yaml. All such files are read.
    SQLBATON = auto()  # Has sqlbaton.yaml. Files that look like tasks or profiles are read.
    DATAFORM = auto()  # Has neither. Only files with tasks of SAYN's types are read.


def flavour_of(project: Folder, diagnostics: list[Diagnostic]) -> Flavour:
    if _has_sayn_project(project, diagnostics):
        return Flavour.SAYN
    return Flavour.SQLBATON if project.has(PROJECT_FILE) else Flavour.DATAFORM


class SaynFiles:
    """Both files, which are optional. A Dataform project's files of these names are ignored."""

    def __init__(self, project: Folder, flavour: Flavour, diagnostics: list[Diagnostic]) -> None:
        self.keys, self.part = ProjectKeys(), Part.absent(project, SAYN_PROJECT)
        self.settings, self.settings_part = ProfileKeys(), Part.absent(project, SAYN_SETTINGS)
        if project.has(SAYN_SETTINGS) and _has_profiles(project, flavour, diagnostics):
            document = read_sayn_settings(project)
            self.settings_part = Part(document)
            self.settings = document.fit(ProfileKeys, diagnostics) or self.settings
            if len(self.settings.profiles) == 1 and self.settings.default_profile is None:
                [self.settings.default_profile] = self.settings.profiles
        if flavour is Flavour.SAYN:
            self.part = Part(read_yaml(project, SAYN_PROJECT, dates=True))
            self.keys = self.part.document.fit(ProjectKeys, diagnostics) or self.keys

    @property
    def connection(self) -> str | None:
        """The name by which tasks refer to the warehouse."""
        return self.keys.default_db or next(iter(self.keys.required_credentials), None)


def _has_sayn_project(project: Folder, diagnostics: list[Diagnostic]) -> bool:
    """Say whether project.yaml is SAYN's.

    Beside Dataform's settings, the file must have a key that only SAYN uses, or be valid for SAYN.
    """
    if not project.has(SAYN_PROJECT):
        return False
    text = _text_or_empty(project, SAYN_PROJECT)
    if not has_dataform_settings(project) or _SAYN_ONLY_KEY.search(text):
        return True
    if set(_TOP_KEY.findall(text)).isdisjoint(ProjectKeys.__struct_fields__):
        return False
    misfits: list[Diagnostic] = []
    try:
        read_yaml(project, SAYN_PROJECT, dates=True).fit(ProjectKeys, misfits)
    except UserError as error:
        misfits += error.diagnostics
    for misfit in misfits[:1]:
        message = f"This file is not read as SAYN's. {misfit.message}"
        at = Location(SAYN_PROJECT, misfit.at.line if misfit.at else None)
        diagnostics.append(Diagnostic(message, misfit.fix, at, "warning", code="file-not-read"))
    return not misfits


def _has_profiles(project: Folder, flavour: Flavour, diagnostics: list[Diagnostic]) -> bool:
    """Say whether to read settings.yaml, which needs SAYN's project.yaml or a sqlbaton.yaml."""
    if flavour is Flavour.SAYN:
        return True
    keys = set(_TOP_KEY.findall(_text_or_empty(project, SAYN_SETTINGS)))
    if keys.isdisjoint(ProfileKeys.__struct_fields__):
        return False
    if flavour is Flavour.DATAFORM:
        message = "The profiles in this file are not read."
        fix = f"If they should be, add a {PROJECT_FILE}, which may be empty."
        diagnostics.append(
            Diagnostic(message, fix, Location(SAYN_SETTINGS), "warning", code="file-not-read")
        )
    return flavour is Flavour.SQLBATON


def _text_or_empty(project: Folder, path: str) -> str:
    """Read a file and ignore any error, since the file may belong to another tool."""
    try:
        return project.read(path)
    except UserError:
        return ""
