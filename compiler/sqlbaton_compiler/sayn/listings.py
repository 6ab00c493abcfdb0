"""Finds a project's tasks: those listed in tasks/*.yaml, and those that groups generate."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from msgspec import Struct

from sqlbaton_compiler.files.documents import Part, read_yaml
from sqlbaton_compiler.javascript.unread import unread_tasks
from sqlbaton_compiler.jinja.presets import Keys, Presets, written_in
from sqlbaton_compiler.jinja.templates import TASK, Templates
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.sayn.keys import KEYS_OF_TYPE
from sqlbaton_compiler.sayn.python_code import PythonCode
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.settings.sayn_files import Flavour

SQL_FOLDER = "sql"


class _TaskFile(Struct, forbid_unknown_fields=True):
    presets: dict[str, dict[str, Any]] = {}
    tasks: dict[str, dict[str, Any]] = {}
    tests: dict[str, dict[str, Any]] = {}


class Listing(NamedTuple):
    """A task with its preset applied, and nothing rendered yet."""

    name: str
    group: str
    keys: Keys
    found: dict[str, str]  # Keys taken from a file's name or code. They are not rendered.


class TaskFiles:
    def __init__(
        self,
        configuration: Configuration,
        presets: Presets,
        templates: Templates,
        python: PythonCode,
        diagnostics: list[Diagnostic],
    ) -> None:
        self._configuration = configuration
        self._project = configuration.project
        self._presets = presets
        self._templates = templates
        self._python = python
        self._diagnostics = diagnostics
        # Tasks with errors. Naming one as a parent adds no second error.
        self.broken: set[str] = set()

    def listings(self) -> list[Listing]:
        by_name: dict[str, Listing] = {}
        every = [*self._of_files(), *self._of_groups()]
        for listing in sorted(every, key=_is_test):
            # In SAYN, a test may share its name with a task.
            if _is_test(listing) and listing.name in by_name:
                listing = listing._replace(name=f"{listing.name}_test")
            if (first := by_name.setdefault(listing.name, listing)) is not listing:
                where = first.found.get("file_name") or first.keys.locate()
                message = f'The task "{listing.name}" is defined twice: here, and in {where}.'
                self._diagnostics.append(
                    Diagnostic(message, "Rename one.", listing.keys.locate(), code="duplicate-task")
                )
        return list(by_name.values())

    def _of_files(self) -> Iterator[Listing]:
        flavour = self._configuration.flavour
        expects_tasks = flavour is not Flavour.DATAFORM
        if not (expects_tasks or self._project.holds("tasks")):
            return
        if flavour is Flavour.SAYN:
            self._diagnostics += unread_tasks(self._project)
        for path in self._project.files("tasks", recursive=False):
            if not path.endswith(".yaml"):
                continue
            try:
                file = Part(read_yaml(self._project, path, dates=True))
            except UserError as error:
                self._diagnostics += error.diagnostics if expects_tasks else ()
                continue
            if _holds_tasks(file.document.value, flavour):
                yield from self._of_file(file)

    def _of_file(self, file: Part) -> Iterator[Listing]:
        written, group = file.document.value, PurePosixPath(file.document.path).stem
        # SAYN's manual also lists tasks at the top, with no `tasks:` above them.
        bare = {name: keys for name, keys in _mapping(written).items() if _is_bare(name, keys)}
        rest = {k: v for k, v in written.items() if k not in bare} if bare else written
        sections = file.document.with_value(rest).fit(_TaskFile, self._diagnostics) or _TaskFile()
        presets = Presets(written_in(sections.presets, file), self._presets)
        self._diagnostics += presets.faults()
        for part, tasks, found in (
            (file, bare, {}),
            (file.at("tasks"), sections.tasks, {}),
            (file.at("tests"), sections.tests, {"type": "test"}),
        ):
            for name, values in tasks.items():
                try:
                    keys = presets.applied_to(Keys.written(values, part.at(name)))
                    yield Listing(name, group, keys, found)
                except UserError as error:
                    self._diagnostics += error.diagnostics
                    self.broken.add(name)

    def _of_groups(self) -> Iterator[Listing]:
        sayn = self._configuration.sayn
        for group, values in sayn.keys.groups.items():
            try:
                keys = self._presets.applied_to(Keys.written(values, sayn.part.at("groups", group)))
                yield from self._of_group(group, keys)
            except UserError as error:
                self._diagnostics += error.diagnostics

    def _of_group(self, group: str, keys: Keys) -> Iterator[Listing]:
        key = "module" if keys.values.get("type") == "python" else "file_name"
        at, written = keys.locate((key,)), keys.values.pop(key, None)
        if not isinstance(written, str):
            fix = 'Give "file_name", such as "*.sql", or with "type: python" a "module".'
            raise UserError(
                Diagnostic(f'The group "{group}" has no {key}.', fix, at, code="invalid-group")
            )
        text = self._templates.render(written, {TASK: {"group": group}}, lambda _: at).text
        if key == "module":
            names = self._python.decorated_in(text, at)
            found = [(name, {"class": f"{text}.{name}"}) for name in names]
        else:
            found = [(PurePosixPath(path).stem, {key: path}) for path in self._sql_files(text)]
        if not found:
            fix = f"Name files in {SQL_FOLDER}/, or a module in python/ with @task functions."
            message = f'"{text}" gives the group "{group}" no task.'
            raise UserError(Diagnostic(message, fix, at, code="empty-group"))
        yield from (Listing(name, group, keys, given) for name, given in found)

    def _sql_files(self, pattern: str) -> list[str]:
        folder = self._project.root / SQL_FOLDER
        inside = {path.partition("/")[2] for path in self._project.files(SQL_FOLDER)}
        if pattern.startswith("/") or ".." in pattern.split("/"):
            return []
        try:
            return sorted(inside & {p.relative_to(folder).as_posix() for p in folder.glob(pattern)})
        except (ValueError, IndexError, NotImplementedError):
            return []


def _is_test(listing: Listing) -> bool:
    return (listing.keys.values | listing.found).get("type") == "test"


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_task(keys: Any) -> bool:
    return any(isinstance(_mapping(keys).get(key), str) for key in ("type", "preset"))


def _is_bare(name: str, keys: Any) -> bool:
    return name not in _TaskFile.__struct_fields__ and _is_task(keys)


def _holds_tasks(file: Any, flavour: Flavour) -> bool:
    """Say whether a file in tasks/ lists tasks. Outside SAYN projects it may be unrelated."""
    if flavour is Flavour.SAYN:
        return True
    of_any_type = flavour is Flavour.SQLBATON
    sections = (_mapping(file), *(_mapping(_mapping(file).get(k)) for k in ("tasks", "tests")))
    tasks = [keys for section in sections for keys in section.values() if _is_task(keys)]
    return any(of_any_type or "preset" in keys or keys["type"] in KEYS_OF_TYPE for keys in tasks)
