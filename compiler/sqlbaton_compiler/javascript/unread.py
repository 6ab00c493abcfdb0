"""Warns of files and folders that look like part of a project but are not read."""

from collections.abc import Iterator, Sequence

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.javascript.drafts import Entry
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.settings.file_names import DATAFORM_JSON

_SCRIPTS = (".sqlx", ".js")
_LOOKALIKES = {
    "definitions": ("Definitions", "definition", "DEFINITIONS"),
    "includes": ("Includes", "INCLUDES"),
}


def unread_definitions(
    project: Folder, paths: Sequence[str], entries: Sequence[Entry]
) -> Iterator[Diagnostic]:
    """`paths` are the files in definitions/."""
    is_old = project.has(DATAFORM_JSON)  # Dataform 1 also compiled .sql files and models/.
    if is_old and project.has("models"):
        yield _unread("models", "If it holds actions, move them into definitions/.")
    for folder, lookalikes in _LOOKALIKES.items():
        for name in () if project.has(folder) else filter(project.has, lookalikes):
            yield _unread(name, f"Name it {folder}.")
    listed = {str(entry.config.get("filename")) for entry in entries}
    for path in paths:
        if path.endswith((*_SCRIPTS, "/actions.yaml")) or path in listed:
            continue
        if path.lower().endswith(("/actions.yaml", "/actions.yml")):
            yield _unread(path, "If it lists actions, name it actions.yaml.")
        elif path.lower().endswith(_SCRIPTS) or (is_old and path.endswith(".sql")):
            fix = "If it should be, end its name in .sqlx or .js, or list it in an actions.yaml."
            yield _unread(path, fix)


def unread_tasks(project: Folder) -> Iterator[Diagnostic]:
    for path in project.files("tasks"):
        is_read = path.endswith(".yaml") and path.count("/") == 1
        if path.lower().endswith((".yaml", ".yml")) and not is_read:
            yield _unread(path, "If it holds tasks, put it in tasks/ itself, as NAME.yaml.")


def _unread(path: str, fix: str) -> Diagnostic:
    return Diagnostic("This is not compiled.", fix, Location(path), "warning", code="file-not-read")
