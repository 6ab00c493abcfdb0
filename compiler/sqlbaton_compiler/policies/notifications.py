"""Checks a project's notifications. Their names become the names of variables and secrets."""

import re

from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.notifications import Notification, variable_of
from sqlbaton_compiler.settings.project_file import ProjectFile

_NAME = re.compile(r"[A-Za-z0-9_-]{1,63}")
_MAX_NOTIFICATIONS = 50


def notifications_of(file: ProjectFile, diagnostics: list[Diagnostic]) -> dict[str, Notification]:
    """Return the valid notifications. These are sent even for a commit that has errors."""
    valid: dict[str, Notification] = {}
    for name, keys in file.keys.notifications.items():
        notification = keys or Notification()
        part = file.part.at("notifications", name)
        if not notification.events and part.at("events").written():
            continue  # Each of its events has already been reported as invalid.
        if problem := _problem(name, notification, valid):
            diagnostics.append(part.fault(*problem, code="invalid-notification"))
        else:
            valid[name] = notification
    return valid


def _problem(
    name: str, notification: Notification, earlier: dict[str, Notification]
) -> tuple[str, str] | None:
    if not _NAME.fullmatch(name):
        return "This cannot name a notification.", "Use up to 63 letters, digits, _ and -."
    if len(earlier) == _MAX_NOTIFICATIONS:
        return f"A project may have at most {_MAX_NOTIFICATIONS} notifications.", "Remove some."
    if variable_of(name) in map(variable_of, earlier):
        return f"Two notifications would read {variable_of(name)}.", "Rename one."
    if not notification.events:
        return f'"{name}" has no events.', 'List some, or leave "events" out.'
    return None
