"""Renders a task and checks its keys."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from posixpath import join, normpath
from typing import Any

from sqlbaton_compiler.actions.configs import ConfigError, listed
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.files.hidden import is_visible
from sqlbaton_compiler.files.shapes import KeyPath, fit
from sqlbaton_compiler.jinja.templates import TASK, Templates
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError, did_you_mean
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sayn.keys import (
    KEYS_OF_TYPE,
    PythonKeys,
    SqlKeys,
    TaskKeys,
    check,
    with_config,
)
from sqlbaton_compiler.sayn.listings import SQL_FOLDER, Listing
from sqlbaton_compiler.sayn.python_code import PythonCode
from sqlbaton_compiler.settings.naming import BadName, Naming, Use

_READ_BEFORE_SQL = ("type", "file_name", "preset", "parameters")
_EDGES = {"src": "sources", "out": "outputs"}


@dataclass
class Task:
    name: str
    group: str
    at: Location
    file: str
    parameters: dict[str, Any]
    uses: list[Use]
    keys: TaskKeys = field(default_factory=lambda: TaskKeys(type="dummy"))
    sql: str | None = None
    table: Target | None = None  # The destination, before suffixes and prefixes.
    extra_keys: dict[str, Any] = field(default_factory=dict)  # For a Python class's `config`.


class TaskReader:
    """Reads one task. Any step may raise UserError."""

    def __init__(
        self, listing: Listing, project: Folder, templates: Templates, naming: Naming
    ) -> None:
        self._listing = listing
        self._project = project
        self._templates = templates
        self._naming = naming
        # Keys from the task's SQL or code, which override the listed keys.
        self._config: dict[str, Any] = {}
        names, uses = {"name": listing.name, "group": listing.group}, list[Use]()
        parameters = listing.keys.parameters(templates, names, uses)
        self._scope = parameters | {TASK: names}
        self._written = listing.keys.properties(templates, self._scope, uses) | listing.found
        at = listing.keys.locate()
        self._task = Task(listing.name, listing.group, at, at.file, parameters, uses)

    def read(self, python: PythonCode) -> Task:
        task, shape = self._task, self._shape()
        computed = self._read_code(python) if shape is PythonKeys else []
        if "file_name" in shape.__struct_fields__:
            self._read_sql()
        keys, misfits = fit(with_config(self._written, self._config), shape, ["preset"])
        if misfits or not keys:
            faults = (
                Diagnostic(each.message, each.fix, self._locate(each.path), code=each.code)
                for each in misfits
            )
            raise UserError(*faults)
        task.keys = keys
        try:
            check(keys, self._naming.connection)
        except ConfigError as error:
            raise UserError(
                Diagnostic(str(error), error.fix, self._locate((error.key,)), code="invalid-config")
            ) from error
        if errors := [found for each in computed if (found := _non_literal_error(keys, *each))]:
            raise UserError(*errors)
        for name in listed(keys.sources):
            self._add(Use("src", name), ("sources",))
        for name in listed(keys.outputs):
            self._add(Use("out", name), ("outputs",))
        if isinstance(keys, SqlKeys) and keys.table:
            task.table = self._table(Use("out", keys.table.rstrip(".")), ("destination",))
        return task

    def _shape(self) -> type[TaskKeys]:
        type, name = self._written.get("type"), self._task.name
        if isinstance(type, str) and type in KEYS_OF_TYPE:
            return KEYS_OF_TYPE[type]
        advice = "Use sql, autosql, python or dummy."
        if type == "copy":
            message = f'"{name}" is a copy task, and SQLBaton moves no data between databases.'
            fix = "Load the table with a Python task or another tool, and remove this task."
        elif type is None:
            message, fix = f'The task "{name}" has no type.', advice
        else:
            message = f'"{type}" is not a type of task.'
            fix = did_you_mean(str(type), KEYS_OF_TYPE, advice)
        raise UserError(Diagnostic(message, fix, self._locate(("type",)), code="invalid-task-type"))

    def _read_sql(self) -> None:
        if not isinstance(written := self._written.get("file_name"), str):
            return  # The check of the keys reports this.
        path = normpath(join(SQL_FOLDER, written))
        if not is_visible(self._project, path):
            known = (each.partition("/")[2] for each in self._project.files(SQL_FOLDER))
            fix = did_you_mean(written, known, f"Name a file in {SQL_FOLDER}/.")
            at = self._locate(("file_name",))
            raise UserError(Diagnostic(f'There is no file "{path}".', fix, at, code="missing-file"))
        rendered = self._templates.render(
            self._project.read(path),
            self._scope,
            lambda line: self._project.locate(path, line),
            takes_config=True,
        )
        self._task.file, self._task.sql = path, rendered.text
        self._task.uses += rendered.uses
        self._config = rendered.config
        if early := next((key for key in _READ_BEFORE_SQL if key in self._config), None):
            message = f'"{early}" is needed before this file is read, so config(…) cannot set it.'
            at = self._locate((early,))
            raise UserError(Diagnostic(message, "Move it to the task.", at, code="invalid-config"))

    def _read_code(self, python: PythonCode) -> list[tuple[str, Location]]:
        known = PythonKeys.__struct_encode_fields__
        self._task.extra_keys = {k: v for k, v in self._written.items() if k not in known}
        self._written = {key: value for key, value in self._written.items() if key in known}
        if not isinstance(dotted := self._written.get("class"), str):
            return []
        reading = python.read(dotted, self._locate(("class",)))
        self._refuse_misspelt_keys(self._project.read(reading.file))
        self._task.file, self._config = reading.file, reading.config
        for use, at in reading.uses:
            self._add(use, at)
        return reading.computed

    def _refuse_misspelt_keys(self, code: str) -> None:
        """Refuse an extra key that resembles a known key and that the code never mentions.

        Extra keys go to the class's `config`, so `parent` for `parents` would silently lose an
        edge.
        """
        known = [*PythonKeys.__struct_encode_fields__, "parameters", "preset"]
        for key in self._task.extra_keys:
            close = get_close_matches(key.lower(), known, 1, 0.8)
            if close and not re.search(rf"\b{re.escape(key)}\b", code):
                message, fix = f'Unknown key "{key}".', f'Did you mean "{close[0]}"?'
                raise UserError(Diagnostic(message, fix, self._locate((key,)), code="unknown-key"))

    def _add(self, use: Use, where: KeyPath | Location) -> None:
        self._table(use, where)
        self._task.uses.append(use)

    def _table(self, use: Use, where: KeyPath | Location) -> Target | None:
        try:
            return self._naming.canonical(use)
        except BadName as error:
            at = where if isinstance(where, Location) else self._locate(where)
            raise UserError(Diagnostic(str(error), error.fix, at, code="invalid-name")) from error

    def _locate(self, path: KeyPath) -> Location:
        if path and path[0] in self._config:
            return self._project.locate(self._task.file, 1, str(path[0]))
        return self._listing.keys.locate(path)


def _non_literal_error(keys: TaskKeys, what: str, at: Location) -> Diagnostic | None:
    """Return the error for a computed value, unless the task lists its dependencies itself."""
    key = _EDGES.get(what, what)
    if key not in _EDGES.values():
        message = f'The "{key}" of @task must be a literal, since a compile never runs this code.'
        return Diagnostic(message, "Write it out.", at, code="not-a-literal")
    if keys.parents is not None or (what in _EDGES and getattr(keys, key)):
        return None
    message = f'This "{what}" is not a literal, so the order of tasks cannot be known from it.'
    fix = f'Write the name out, or give the task "parents", and list its tables under "{key}".'
    return Diagnostic(message, fix, at, code="not-a-literal")
