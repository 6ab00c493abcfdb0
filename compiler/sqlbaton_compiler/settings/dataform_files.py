"""Dataform's settings: workflow_settings.yaml, or the older dataform.json."""

from typing import Any, Literal

from msgspec import field, structs

from sqlbaton_compiler.files.documents import read_json, read_yaml
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import DataformSettings, Settings
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.file_names import DATAFORM_JSON, WORKFLOW_SETTINGS

_OVERRIDE_WITH_FLAG = {
    "database_suffix": "{override}_{flag}",
    "schema_suffix": "{override}_{flag}",
    "table_prefix": "{flag}_{override}",
}


class _CommonKeys(DataformSettings, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Keys that both files have. Keys of type Any are accepted and ignored."""

    include_tests_in_compiled_graph: Any = None
    dataform_core_version: Any = None


class WorkflowSettings(_CommonKeys, frozen=True, kw_only=True):
    default_database: str = field(default="", name="defaultProject")
    default_schema: str = field(default="", name="defaultDataset")
    assertion_schema: str = field(default="", name="defaultAssertionDataset")
    database_suffix: str = field(default="", name="projectSuffix")
    schema_suffix: str = field(default="", name="datasetSuffix")
    table_prefix: str = field(default="", name="namePrefix")
    extension: None = None
    lineage: Any = None


class _DataformJson(_CommonKeys, frozen=True, kw_only=True):
    warehouse: Literal["bigquery"] = "bigquery"
    gcloud_project_id: str = ""  # What the first versions called defaultDatabase.
    concurrent_actions_limit: Any = None
    concurrent_query_limit: Any = None
    idempotent_action_retries: Any = None
    lineage_enabled: Any = None
    use_run_cache: Any = None
    use_single_query_per_action: Any = None


def has_dataform_settings(project: Folder) -> bool:
    return project.has(WORKFLOW_SETTINGS) or project.has(DATAFORM_JSON)


def written_settings(project: Folder, diagnostics: list[Diagnostic]) -> Settings:
    """Return the settings as the file has them. Raise UserError if it cannot be used."""
    written = structs.asdict(_read_file(project, diagnostics))
    values = {key: written[key] for key in Settings.__struct_fields__ if key in written}
    values["default_database"] = values["default_database"] or written.get("gcloud_project_id", "")
    values["warehouse"] = "bigquery"
    return Settings(**values)


def overridden(settings: Settings, options: CompileOptions) -> Settings:
    """Apply the command's flags to the settings."""
    # JavaScript always sees "bigquery" as the warehouse.
    given = structs.asdict(options) | {"warehouse": None}
    values = {key: given[key] for key in Settings.__struct_fields__ if type(given.get(key)) is str}
    # An override replaces any prefix and suffix, so a flag's value is added to the override.
    for flag, joined in _OVERRIDE_WITH_FLAG.items():
        key = f"{flag.partition('_')[0]}_override"
        if given[flag] and (override := getattr(settings, key)):
            values[key] = joined.format(flag=given[flag], override=override)
    disabled = settings.disable_assertions or options.disable_assertions
    return structs.replace(settings, **values, disable_assertions=disabled)


def _read_file(project: Folder, diagnostics: list[Diagnostic]) -> _CommonKeys:
    written: _CommonKeys | None
    if project.has(WORKFLOW_SETTINGS):
        if project.has(DATAFORM_JSON):
            message = f"The project has both {WORKFLOW_SETTINGS} and {DATAFORM_JSON}."
            fix = f"Move what you need into {WORKFLOW_SETTINGS}, and delete {DATAFORM_JSON}."
            diagnostics.append(
                Diagnostic(message, fix, Location(DATAFORM_JSON), code="conflicting-settings")
            )
        written = read_yaml(project, WORKFLOW_SETTINGS).fit(WorkflowSettings, diagnostics)
    elif project.has(DATAFORM_JSON):
        written = read_json(project, DATAFORM_JSON).fit(_DataformJson, diagnostics)
    elif project.has(misspelt := WORKFLOW_SETTINGS.replace(".yaml", ".yml")):
        fix = f"Name it {WORKFLOW_SETTINGS}."
        raise UserError(
            Diagnostic("This file is not read.", fix, Location(misspelt), code="file-not-read")
        )
    else:
        message = f"This folder is not a project: it has no {WORKFLOW_SETTINGS} or {DATAFORM_JSON}."
        fix = "Name the project's folder, or start one with `sqlbaton init`."
        raise UserError(Diagnostic(message, fix, Location(WORKFLOW_SETTINGS), code="not-a-project"))
    if written is None:
        raise UserError
    return written
