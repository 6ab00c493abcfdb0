"""Gathers what there is to examine, and runs the checks."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from sqlbaton.doctor import cloud_project, data, files, policies, repository, roles
from sqlbaton.doctor.checks import Findings, Outcome, outcome_of, unknown
from sqlbaton.doctor.settings import Settings, read_settings
from sqlbaton.doctor.subject import Subject
from sqlbaton.gcp.access import needs_of
from sqlbaton.gcp.lookups import Lookups
from sqlbaton.gcp.reader import Reader
from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.project import compile_project

CHECKS: dict[str, Callable[[Subject], Findings]] = {
    "project": files.check_project,
    "settings": files.check_settings,
    "access": files.check_access,
    "cloud-project": cloud_project.check_cloud_project,
    "billing": cloud_project.check_billing,
    "apis": cloud_project.check_apis,
    "policies": policies.check_policies,
    "quota": cloud_project.check_quota,
    "roles": roles.check_roles,
    "grants": roles.check_grants,
    "repository": repository.check_repository,
    "datasets": data.check_datasets,
    "sources": data.check_sources,
    "reservations": data.check_reservations,
}


def examine(
    root: Path | None, settings_path: Path | None, project: str | None, profile: str | None
) -> list[Outcome]:
    """`root` is the SQL project's folder, if there is one."""
    if project and not re.fullmatch(r"[a-z][a-z0-9-]+", project):
        fix = "Give the id, such as acme-data, and not the project's name or number."
        raise UsageError("project", "This is not a project's id.", fix, code="invalid-project")
    file = read_settings(settings_path, project) if settings_path else None
    is_valid = not (file and file.faults)
    settings = (file and file.settings) or Settings()
    if file and is_valid and profile not in (None, settings.profile):
        message = f"A deployment compiles with the profile that {file.path} gives."
        raise UsageError("profile", message, "Leave out --profile.", code="profile-from-settings")
    graph = compile_project(root, settings.compile_options(profile)) if root and is_valid else None
    project = project or settings.project_id
    needs = needs_of(graph, project) if graph and not graph.errors else None
    with ThreadPoolExecutor(len(CHECKS)) as pool, Reader() as reader:
        subject = Subject(Lookups(reader), graph, needs, file, project)
        checks = (partial(check, subject) for check in CHECKS.values())
        outcomes = list(pool.map(outcome_of, CHECKS, checks))
    if problem := reader.credentials_problem:
        # With a settings file this is an error, since a pass without Google would mislead.
        finding = problem if file else unknown(problem.message, problem.fix)
        outcomes.append(outcome_of("credentials", lambda: [finding]))
    return outcomes
