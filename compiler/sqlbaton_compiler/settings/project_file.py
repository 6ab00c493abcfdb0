"""Reads sqlbaton.yaml, which holds the settings that Dataform's own files lack."""

from typing import Any

from msgspec import Struct, structs

from sqlbaton_compiler.files.documents import Document, Part, read_yaml
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.graph import Requirement
from sqlbaton_compiler.model.notifications import Notification
from sqlbaton_compiler.model.schedules import Schedule
from sqlbaton_compiler.settings.file_names import PROJECT_FILE
from sqlbaton_compiler.settings.policy_keys import Budgets, ReservationEntry, SourceKeys
from sqlbaton_compiler.settings.profiles import ProfileKeys


class Lint(Struct, forbid_unknown_fields=True):
    disable: tuple[str, ...] = ()


class Check(Struct, forbid_unknown_fields=True):
    """Selectors of the actions that `sqlbaton check` should ignore."""

    ignore: tuple[str, ...] = ()


class Release(Struct, forbid_unknown_fields=True):
    """What a commit must pass before it is released."""

    require: tuple[Requirement, ...] = ()


class NullKeys(Struct, forbid_unknown_fields=True):
    """Selectors of the tables that override the default handling of rows with a NULL key."""

    insert: tuple[str, ...] = ()
    replace: tuple[str, ...] = ()  # Only for SAYN's delete_key.


class ScheduleKeys(Schedule, frozen=True):
    """A schedule as the file has it, where parameters are YAML values and not yet text."""

    parameters: dict[str, Any] = {}


class FileKeys(ProfileKeys, kw_only=True):
    """The file's keys. A field added here is checked and located automatically."""

    name: str = ""
    parameters: dict[str, Any] | None = None
    run_parameters: dict[str, Any] = {}
    presets: dict[str, dict[str, Any]] = {}
    reservations: tuple[ReservationEntry, ...] | None = None
    budgets: Budgets | None = None
    sources: dict[str, SourceKeys] = {}
    schedules: dict[str, ScheduleKeys] = {}
    notifications: dict[str, Notification | None] = {}
    idempotent: tuple[str, ...] = ()
    audit_before_publish: tuple[str, ...] = ()
    null_keys: NullKeys | None = None
    lint: Lint | None = None
    check: Check | None = None
    release: Release | None = None


class ProjectFile:
    """sqlbaton.yaml, which may be absent. Raises UserError if the file cannot be parsed."""

    def __init__(self, project: Folder, diagnostics: list[Diagnostic]) -> None:
        self.is_present = project.has(PROJECT_FILE)
        self.part = Part.absent(project, PROJECT_FILE)
        if self.is_present:
            document = read_yaml(project, PROJECT_FILE, dates=True)
            self.part = Part(_without_addresses(document, diagnostics))
        elif project.has("sqlbaton.yml"):
            fix, at = f"Name it {PROJECT_FILE}.", Location("sqlbaton.yml")
            diagnostics.append(Diagnostic("This file is not read.", fix, at, code="file-not-read"))
        self.keys = self.part.document.fit(FileKeys, diagnostics) or FileKeys()


def _without_addresses(document: Document, diagnostics: list[Diagnostic]) -> Document:
    """Report and remove notification addresses, so that no other error can quote one."""
    written = document.value.get("notifications") if isinstance(document.value, dict) else None
    if "://" not in repr(written):
        return document
    entries = written if isinstance(written, dict) else {}
    safe = {name: keys for name, keys in entries.items() if "://" not in repr((name, keys))}
    first = [name for name in entries if name not in safe][:1]
    at = structs.replace(document.locate(("notifications", *first)), source_line=None)
    fix = (
        "Put the address in the secret PREFIX-notify-NAME or, for `serve`, in"
        " SQLBATON_NOTIFY_NAME. If this file was pushed, replace the address too."
    )
    message = "A notification's address is a secret, and does not belong in the project."
    diagnostics.append(Diagnostic(message, fix, at, code="address-in-project"))
    return document.with_value(document.value | {"notifications": safe})
