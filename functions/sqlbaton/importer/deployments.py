"""Works out the settings of the deployment that replaces a release configuration."""

import re
from collections.abc import Iterator
from hashlib import sha256
from urllib.parse import urlsplit

from sqlbaton.gcp.access import needs_of
from sqlbaton.importer.notes import note
from sqlbaton.importer.resources import Hosted, Release, Remote, Repository
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Graph

Settings = dict[str, str | list[str]]

_MAX_PREFIX = 19
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?([^/@:]+):(?!//)/?(.+)")  # git@github.com:acme/sql.git


def repository_address(hosted: Hosted, notes: list[Diagnostic]) -> str:
    """Return the remote's HTTPS address without any login or query, or "" if it is unknown."""
    by_hand = "Add `repository` to the deployment's settings: the HTTPS address of a git host."
    if not (repository := next(iter(hosted.all(Repository)), None)):
        message = "The saved files lack the repository itself, so its git remote is not known."
        notes.append(Diagnostic(message, by_hand, severity="warning", code="no-remote"))
        return ""
    url = repository.git_remote_settings.url.strip()
    short = _SCP_LIKE.fullmatch(url)
    try:
        parts = urlsplit(f"ssh://{short[1]}/{short[2]}" if short else url)
    except ValueError:
        parts = urlsplit("")
    if not parts.hostname:
        notes.append(note(repository, "it has no git remote.", by_hand, code="no-remote"))
        return ""
    if parts.scheme == "https":
        return f"https://{parts.netloc.rpartition('@')[2]}{parts.path}"
    address = f"https://{parts.hostname}{parts.path}"
    message = f"its remote is reached by {parts.scheme.upper()}, and a deployment uses HTTPS."
    notes.append(note(repository, message, f"Check that {address} is right.", code="no-equivalent"))
    return address


def settings_of(
    hosted: Hosted,
    release: Release,
    profile: str,
    address: str,
    graph: Graph | None,
    notes: list[Diagnostic],
) -> Settings:
    remote = next((each.git_remote_settings for each in hosted.all(Repository)), Remote())
    default_branch = remote.default_branch or "main"
    branch = release.git_commitish.removeprefix("refs/heads/") or default_branch
    notes += _release_notes(release, branch, default_branch)
    settings = {
        "repository": address,
        # Even a commit is kept as the branch, so that nothing newer is released until the user
        # chooses a branch.
        "branch": branch,
        "folder": release.code_compilation_config.pipeline_config.path,
        "profile": profile,
        "region": hosted.home.location if hosted.home else "",
        "prefix": _prefix(profile) if len(hosted.all(Release)) > 1 else "",
    }
    given: Settings = {name: value for name, value in settings.items() if value}
    if graph:
        return given | needs_of(graph).settings()
    config = release.code_compilation_config
    if not config.default_database:
        return given
    written = "_".join(filter(None, (config.default_database, config.database_suffix)))
    return given | {"job_projects": [config.default_database], "writable_data": [written]}


def _release_notes(release: Release, branch: str, default_branch: str) -> Iterator[Diagnostic]:
    pin = "hold the deployment at a commit with `sqlbaton releases pin COMMIT`."
    if re.fullmatch(r"[0-9a-f]{7,40}|refs/.*", branch):
        message = f'gitCommitish "{branch}" is a commit or a tag, and a deployment needs a branch.'
        yield note(release, message, f"Set `branch`, and {pin}", code="no-equivalent")
    elif branch != default_branch:
        message = f'gitCommitish "{branch}" is assumed to be a branch that matches this checkout.'
        yield note(
            release, message, f"If it is a tag, set `branch`, and {pin}", code="assumed-branch"
        )
    if release.disabled or not release.cron_schedule:
        state = "is disabled" if release.disabled else "has no cronSchedule"
        message = f"it {state}, so Dataform releases only by hand. SQLBaton releases each push."
        yield note(release, message, f"To release by hand, {pin}", code="no-equivalent")
    else:
        when = f'"{release.cron_schedule}" in {release.time_zone or "UTC"}'
        message = f"its cronSchedule, {when}, has no equivalent. SQLBaton releases each push."
        yield note(release, message, "", code="no-equivalent")


def _prefix(profile: str) -> str:
    """Make a short, lowercase prefix, since deployments in one project need different ones."""
    whole = f"sqlbaton-{profile}"
    if len(whole) <= _MAX_PREFIX and re.fullmatch(r"[a-z0-9-]*[a-z0-9]", whole):
        return whole
    plain = re.sub(r"[^a-z0-9]+", "-", whole.lower())[: _MAX_PREFIX - 5].rstrip("-")
    return f"{plain}-{sha256(profile.encode()).hexdigest()[:4]}"
