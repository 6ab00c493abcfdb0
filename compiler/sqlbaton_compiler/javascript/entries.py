"""Reads the actions that are defined in an actions.yaml or a graph.yaml."""

import json
from collections.abc import Iterator
from posixpath import basename, dirname, join, normpath
from typing import Any

from msgspec import Struct, structs

from sqlbaton_compiler.files.documents import Document, read_json, read_yaml
from sqlbaton_compiler.files.folder import MAX_PROJECT_MB, Folder, ProjectTooLarge
from sqlbaton_compiler.files.hidden import is_visible
from sqlbaton_compiler.javascript.drafts import Entry
from sqlbaton_compiler.model.errors import Diagnostic, UserError

_TYPES = {
    "incremental_table": "incremental",
    "operation": "operations",
    "data_preparation": "dataPreparation",
}


class _Item(Struct, rename="camel", forbid_unknown_fields=True):
    table: dict[str, Any] | None = None
    view: dict[str, Any] | None = None
    incremental_table: dict[str, Any] | None = None
    snapshot: dict[str, Any] | None = None
    assertion: dict[str, Any] | None = None
    operation: dict[str, Any] | None = None
    declaration: dict[str, Any] | None = None
    notebook: dict[str, Any] | None = None
    data_preparation: dict[str, Any] | None = None


class _ActionsFile(Struct, forbid_unknown_fields=True):
    actions: tuple[_Item, ...] = ()


def read_entries(project: Folder, paths: list[str], diagnostics: list[Diagnostic]) -> list[Entry]:
    """Return the actions of every actions.yaml and graph.yaml among the paths."""
    entries, characters = [], 0
    for entry in _entries(project, paths, diagnostics):
        entries.append(entry)
        characters += len(entry.sql or entry.contents or "")  # Many actions may list one file.
        if characters > MAX_PROJECT_MB << 20:
            raise ProjectTooLarge(entry.origin[0])
    return entries


def _entries(project: Folder, paths: list[str], diagnostics: list[Diagnostic]) -> Iterator[Entry]:
    for path in paths:
        try:
            if path.endswith("/actions.yaml"):
                yield from _listed_actions(project, path, diagnostics)
            elif path.endswith("/graph.yaml"):
                yield _property_graph(read_yaml(project, path), path)
        except UserError as error:
            diagnostics += error.diagnostics


def _listed_actions(project: Folder, path: str, diagnostics: list[Diagnostic]) -> Iterator[Entry]:
    document = read_yaml(project, path)
    faults_before = len(diagnostics)
    file = document.fit(_ActionsFile, diagnostics)
    for index, item in enumerate(file.actions if file else ()):
        given = {key: config for key, config in structs.asdict(item).items() if config is not None}
        if len(given) != 1 and len(diagnostics) == faults_before:
            fix = 'Start each item with one type, such as "- table:", and indent its keys under it.'
            diagnostics.append(
                document.fault(
                    ("actions", index), "This is not one action.", fix, code="invalid-action-entry"
                )
            )
        for key, config in given.items():
            entry = Entry(
                _TYPES.get(key, key), (path, document.line(("actions", index))), "", config
            )
            try:
                yield entry if key == "declaration" else _with_its_file(project, entry)
            except UserError as error:
                diagnostics += error.diagnostics


def _with_its_file(project: Folder, entry: Entry) -> Entry:
    config, written = dict(entry.config), entry.config.get("filename")
    path = normpath(join(dirname(entry.origin[0]), str(written)))
    if problem := _file_problem(project, written, path):
        raise UserError(
            Diagnostic(*problem, project.locate(*entry.origin, "filename"), code="missing-file")
        )
    config["filename"] = path
    entry = structs.replace(entry, name=basename(path).partition(".")[0], config=config)
    if entry.type == "notebook":
        config["schema"] = config.pop("location", None)
        entry.contents = json.dumps(read_json(project, path).value)
    elif entry.type == "dataPreparation":
        config |= _destination(read_yaml(project, path).value)
        entry.contents = project.read(path)
    else:
        entry.sql = project.read(path)
    return entry


def _file_problem(project: Folder, written: object, path: str) -> tuple[str, str] | None:
    if not isinstance(written, str):
        return "This action has no filename.", "Name its file, from the folder of this one."
    if written.lower().endswith(".sqlx"):
        return "A SQLX file defines its own action.", "Remove this item, or use a .sql file."
    if not is_visible(project, path):
        return f'There is no file "{path}".', "Name its file, from the folder of this one."
    return None


def _destination(preparation: Any) -> dict[str, Any]:
    """Return the table that a data preparation fills. The action takes that table's name."""
    match preparation:
        case {"nodes": list(nodes)}:
            for node in nodes:
                match node:
                    case {"destination": {"table": dict(table)}}:
                        names = {"project": "project", "dataset": "dataset", "name": "table"}
                        return {key: table.get(theirs) for key, theirs in names.items()}
    return {}


def _property_graph(document: Document, path: str) -> Entry:
    graph = document.value
    if not isinstance(graph, dict) or not graph.get("name"):
        raise UserError(
            document.fault(
                (), "This property graph has no name.", 'Add "name".', code="invalid-action-entry"
            )
        )
    config = {"name": graph["name"], "description": graph.get("description")}
    match graph.get("targetDataset") or graph.get("target_dataset"):
        case dict(place):
            config["project"] = place.get("projectId") or place.get("project_id")
            config["dataset"] = place.get("datasetId") or place.get("dataset_id")
    return Entry("propertyGraph", (path, 1), "", config, contents=json.dumps(graph, default=str))
