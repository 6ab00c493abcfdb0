"""Checks of the Google Cloud project: that it exists, and its billing, APIs and quota."""

from sqlbaton.doctor.checks import CannotCheck, Findings, attempt, unknown, warning
from sqlbaton.doctor.requirements import APIS, LARGEST_FUNCTION_CPUS, LARGEST_FUNCTION_GIB
from sqlbaton.doctor.subject import Subject
from sqlbaton.gcp.reader import Unanswered
from sqlbaton.gcp.services import BIGQUERY
from sqlbaton_compiler.model.errors import Diagnostic, Location

# Each metric, the unit shown, how many of the metric's units make one, and how many are needed.
_QUOTAS = (
    ("run.googleapis.com/cpu_allocation", "CPUs", 1000, LARGEST_FUNCTION_CPUS),
    ("run.googleapis.com/mem_allocation", "GiB", 2**30, LARGEST_FUNCTION_GIB),
)


def check_cloud_project(subject: Subject) -> Findings:
    name = subject.project
    if not subject.given_project:
        yield f"With no --project, the deployment is assumed to be in {name}."
    try:
        project = subject.google.project(name)
    except Unanswered as failure:
        if failure.status == 404:
            yield no_such_project(name, "Check --project.")
            return
        if failure.status == 403:  # Google gives the same answer for a project that does not exist.
            problem = failure.diagnostic
            fix = f"Check that {name} is the project's id. {problem.fix}"
            raise CannotCheck(problem.message, fix) from None
        raise
    if project.lifecycle_state == "ACTIVE":
        yield f"{name} is active."
    else:
        message = f"{name} is in the state {project.lifecycle_state}."
        yield Diagnostic(
            message, f"Run `gcloud projects undelete {name}`.", code="inactive-project"
        )


def no_such_project(name: str, fix: str, at: Location | None = None) -> Diagnostic:
    return Diagnostic(f"There is no project {name}.", fix, at, code="unknown-project")


def check_billing(subject: Subject) -> Findings:
    for project in subject.paying_projects:
        yield from attempt(_billing(subject, project), project)


def _billing(subject: Subject, project: str) -> Findings:
    if subject.google.has_billing(project):
        yield f"{project} has billing."
    else:
        fix = f"Run `gcloud billing projects link {project} --billing-account ACCOUNT`."
        yield Diagnostic(f"{project} has no open billing account.", fix, code="no-billing")


def check_apis(subject: Subject) -> Findings:
    for project in subject.paying_projects:
        yield from attempt(_apis(subject, project), project)


def _apis(subject: Subject, project: str) -> Findings:
    is_home = project == subject.project
    enabled = subject.google.enabled_apis(project)
    if not (off := [api for api in (APIS if is_home else [BIGQUERY.host]) if api not in enabled]):
        yield f"{project} has the APIs that it needs."
        return
    message = f"{project} has not enabled {', '.join(off)}."
    command = f"`gcloud services enable --project {project} {' '.join(off)}`"
    try:
        will_be_enabled = is_home and not subject.is_deployed()
    except (Unanswered, CannotCheck):
        will_be_enabled = True  # The `roles` check reports why this is unknown.
    if will_be_enabled:
        yield warning(
            message, f"`make deploy` enables them, as does {command}.", code="api-disabled"
        )
    else:
        yield Diagnostic(message, f"Run {command}.", code="api-disabled")


def check_quota(subject: Subject) -> Findings:
    region = subject.settings.region
    for metric, what, units, needed in _QUOTAS:
        limit = subject.google.regional_quota(subject.project, metric, region)
        if limit is None:
            yield unknown(f"Google gives no limit on {metric} in {region}.", "Check the region.")
        elif limit < 0:
            yield f"Cloud Run has no limit on {what} in {region}."
        elif limit < needed * units:
            allowed = f"Cloud Run allows {limit / units:g} {what} in {region}"
            message = f"{allowed}, and one function needs {needed}."
            fix = (
                f"Raise {metric} under IAM & Admin > Quotas, or lower max_instances in "
                "infra/deployment.yaml."
            )
            yield Diagnostic(message, fix, code="low-quota")
        else:
            yield f"Cloud Run allows {limit / units:g} {what} in {region}."
