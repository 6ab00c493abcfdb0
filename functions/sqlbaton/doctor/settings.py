"""A deployment's settings file and its faults. The doctor and `make deploy` share this check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from sqlbaton.gcp import tfvars
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.files.shapes import Misfit, fit
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.options import CompileOptions

DEFAULT_FILE = "deployment.tfvars"
Ingress = Literal["ALLOW_ALL", "ALLOW_INTERNAL_AND_GCLB", "ALLOW_INTERNAL_ONLY"]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The variables of infra/variables.tf, with their defaults."""

    project_id: str = ""
    region: str = "us-central1"
    prefix: str = "sqlbaton"
    repository: str = ""
    branch: str = "main"
    folder: str = "."
    profile: str | None = None
    parameters: dict[str, str] = {}
    job_projects: tuple[str, ...] | None = None
    writable_data: tuple[str, ...] = ()
    readable_data: tuple[str, ...] = ()
    reservation_projects: tuple[str, ...] = ()
    policy_tag_projects: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    public_webhook: bool = True
    ingress: Ingress = "ALLOW_ALL"
    vpc_connector: str | None = None
    alert_emails: tuple[str, ...] = ()
    alert_channels: tuple[str, ...] = ()
    history_days: int = 90
    source_archive: str | None = None

    def compile_options(self, profile: str | None = None) -> CompileOptions:
        """Return the deployment's compile options, without this machine's parameters."""
        return CompileOptions(
            now=datetime.now(UTC),
            profile=profile or self.profile,
            warehouse="bigquery",
            environment_parameters={name: text or "''" for name, text in self.parameters.items()},
        )


REGION = r"[a-z]+(-[a-z]+)+[0-9]+"
REQUIRED = ("repository", "writable_data")
_DATA = r"[a-z][a-z0-9-]+(\.\w+)?", "Write each as PROJECT or PROJECT.DATASET."
# The pattern that a setting, or each of its items, must match in full, and the fix.
FORMS = {
    "region": (REGION, "Give one such as europe-west1."),
    "prefix": (
        r"[a-z][a-z0-9-]{1,17}[a-z0-9]",
        "Use 3 to 19 lowercase letters, digits and hyphens.",
    ),
    "repository": (
        r"https://(?!(gh[a-z]_|github_pat_|gl[a-z]+-[\w-]{20}|[^/@]*\w{32})[^/@]*@)"
        r"([\w.+%-]+@)?[^/@:\s]+(:\d+)?/[^?\s]+",
        "Give https://HOST/PATH. A password or a token belongs in the git-token secret.",
    ),
    "profile": (r"\s*\S.*", "Name a profile, or leave this out."),
    "writable_data": _DATA,
    "readable_data": _DATA,
    "operators": (
        r"(user|group|serviceAccount|domain|principal|principalSet):.*",
        "Begin each with its kind, such as user: or group:.",
    ),
    "public_webhook": ("true|false", "It must be true or false."),
    "vpc_connector": (
        r"projects/[^/\s]+/locations/[^/\s]+/connectors/[^/\s]+",
        "Write it as projects/PROJECT/locations/REGION/connectors/NAME.",
    ),
    "alert_emails": (r"[^@:,\s]+@[^@,\s]+\.[^@,\s]+", "Write each as you@example.com."),
    "alert_channels": (
        r"projects/[^/\s]+/notificationChannels/[^/\s]+",
        "Write each as projects/PROJECT/notificationChannels/ID.",
    ),
}
_MIN_HISTORY_DAYS = 7
_SWITCHES = {"true": True, "1": True, "false": False, "0": False}


class _Fault(NamedTuple):
    setting: str
    message: str
    fix: str


@dataclass(frozen=True)
class SettingsFile:
    path: str
    text: str
    settings: Settings | None  # None if there are faults, since defaults would be a guess.
    lines: dict[str, int]
    faults: list[Diagnostic]

    def locate(self, name: str) -> Location:
        """Locate a setting without the text of its line, which may hold a token."""
        return Location(self.path, self.lines.get(name))


def read_settings(path: Path, project: str | None) -> SettingsFile:
    """`project` is the Google Cloud project that the command was given, if any."""
    try:
        real = path.resolve()
        text = Folder(real.parent).read(real.name)
        values, lines = tfvars.parse(text, str(path))
    except UserError as failure:
        return SettingsFile(str(path), "", None, {}, list(failure.diagnostics))
    given = {name: _converted(name, value) for name, value in values.items()}
    settings, misfits = fit(given, Settings)
    assert settings is not None  # No field is required.
    found = [*map(_misfit_fault, misfits), *_form_faults(given)]
    found = found or list(_conflicts(settings, project))
    faults = [
        Diagnostic(message, fix, Location(str(path), lines.get(name)), code="invalid-setting")
        for name, message, fix in {each.setting: each for each in found}.values()
    ]
    fix = "Add it. See the settings in docs/deployment.md."
    faults += (
        Diagnostic(f"{name} is not set.", fix, Location(str(path)), code="missing-setting")
        for name in REQUIRED
        if name not in given
    )
    return SettingsFile(str(path), text, None if faults else settings, lines, faults)


def _converted(name: str, value: Any) -> Any:
    """Convert a value to its variable's type, where Terraform would."""
    if name == "public_webhook":
        return _SWITCHES.get(value, value) if isinstance(value, str) else value
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return _as_text(value)  # `fit` reads a whole number from its digits.


def _as_text(value: Any) -> Any:
    return str(value).lower().removesuffix(".0") if isinstance(value, int | float) else value


def _misfit_fault(misfit: Misfit) -> _Fault:
    name = str(misfit.path[0])
    if misfit.code == "unknown-key":
        return _Fault(name, misfit.message, misfit.fix)
    # The misfit's own message quotes the value, which may be a secret.
    what = f"An item of {name}" if misfit.path[1:] else name
    return _Fault(name, f"{what} cannot take this value.", misfit.fix)


def _form_faults(given: dict[str, Any]) -> Iterator[_Fault]:
    for name, value in given.items():
        if value is None and getattr(Settings(), name, None) is not None:
            yield _Fault(name, f"{name} cannot be null.", "Give it a value, or leave it out.")
        elif name in FORMS:
            pattern, fix = FORMS[name]
            texts = value if isinstance(value, list) else [value]
            if any(isinstance(text, str) and not re.fullmatch(pattern, text) for text in texts):
                yield _Fault(name, f"{name} is not in the right form.", fix)


def _conflicts(settings: Settings, project: str | None) -> Iterator[_Fault]:
    """Check ranges and combinations, once each setting has the right type and form."""
    if settings.history_days < _MIN_HISTORY_DAYS:
        fix = f"Keep runs for at least {_MIN_HISTORY_DAYS} days."
        yield _Fault("history_days", "history_days is too low.", fix)
    if not all(re.fullmatch(r"\w+", name, re.ASCII) for name in settings.parameters):
        fix = "Use letters, digits and underscores."
        yield _Fault("parameters", "A parameter's name is not in the right form.", fix)
    if project and settings.project_id not in ("", project):
        message = f"project_id is not {project}, which the command was given."
        yield _Fault("project_id", message, "Check that these settings are for that project.")
    if settings.vpc_connector and settings.vpc_connector.split("/")[3] != settings.region:
        message = f"vpc_connector is not in {settings.region}, where the functions are."
        yield _Fault("vpc_connector", message, "Use a connector there, or set region.")
    if settings.ingress != "ALLOW_ALL" and not settings.vpc_connector:
        message = "With this ingress, the API reaches the compiler only through your network."
        yield _Fault("ingress", message, "Set vpc_connector.")
