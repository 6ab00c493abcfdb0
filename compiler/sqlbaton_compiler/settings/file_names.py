"""The names of the settings files, which a command can know without loading a YAML reader."""

import os
from pathlib import Path

WORKFLOW_SETTINGS = "workflow_settings.yaml"
DATAFORM_JSON = "dataform.json"
SAYN_PROJECT = "project.yaml"
PROJECT_FILE = "sqlbaton.yaml"

# Any one of these makes a folder a Dataform or SAYN project, with or without PROJECT_FILE.
MAIN_SETTINGS = (WORKFLOW_SETTINGS, DATAFORM_JSON, SAYN_PROJECT)


def holds_project(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (*MAIN_SETTINGS, PROJECT_FILE))
