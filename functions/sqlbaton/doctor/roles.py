"""Checks the roles of the person who deploys, the deployer account and the deployed accounts."""

from collections import defaultdict
from collections.abc import Iterator

from sqlbaton.doctor.checks import Findings, attempt, warning
from sqlbaton.doctor.requirements import DEPLOYER, DEPLOYER_ROLES
from sqlbaton.doctor.subject import Subject
from sqlbaton.gcp.access import PUBLIC_PROJECTS, Dataset
from sqlbaton_compiler.model.errors import Diagnostic

_GRANTS = "roles/resourcemanager.projectIamAdmin"
_MAKES_ROLES = "roles/iam.roleAdmin"
_OWNS_DATASET = {"roles/owner", "roles/bigquery.admin", "roles/bigquery.dataOwner"}
# The permissions that the person who runs the first `make deploy` needs.
TO_PREPARE = [
    "cloudbuild.builds.create",
    "iam.serviceAccounts.actAs",
    "iam.serviceAccounts.create",
    "resourcemanager.projects.setIamPolicy",
    "serviceusage.services.enable",
    "storage.buckets.create",
]
_UNSEEN = "A grant through a group, a folder or the organisation also works, but is not seen."


def check_roles(subject: Subject) -> Findings:
    yield from attempt(_deployer_at_home(subject), subject.project)
    for project, roles in _needed_elsewhere(subject).items():
        yield from attempt(_deployer_elsewhere(subject, project, roles), project)
    for dataset in datasets_granted(subject):
        if dataset.project != subject.project:
            yield from attempt(_deployer_on_dataset(subject, dataset), str(dataset))


def _deployer_at_home(subject: Subject) -> Findings:
    project = subject.project
    held = subject.roles_of(subject.account(DEPLOYER), project)
    missing = [role for role in DEPLOYER_ROLES if role not in held]
    if not missing or "roles/owner" in held:
        yield "The deployer has its roles."
        return
    state = f"lacks {', '.join(missing)}" if held else "has no roles yet"
    yours = subject.google.held_permissions(project, TO_PREPARE)
    if lacking := [permission for permission in TO_PREPARE if permission not in yours]:
        message = f"The deployer {state}, and to prepare it you lack {', '.join(lacking)}."
        yield Diagnostic(
            message, f"Have an owner of {project} run `make deploy`.", code="missing-role"
        )
    else:
        yield f"The deployer {state}. You may prepare it, as `make deploy` does."


def _needed_elsewhere(subject: Subject) -> dict[str, set[str]]:
    settings = subject.settings
    with_roles = [*subject.job_projects, *settings.reservation_projects]
    if settings.policy_tag_projects:
        with_roles += settings.policy_tag_projects
        with_roles += (data.partition(".")[0] for data in settings.writable_data)
    needed: dict[str, set[str]] = defaultdict(set)
    for project in with_roles:
        needed[project] |= {_GRANTS, _MAKES_ROLES}
    for data in (*settings.writable_data, *settings.readable_data):
        if "." not in data:
            needed[data].add(_GRANTS)
    return {p: roles for p, roles in needed.items() if p not in {subject.project, *PUBLIC_PROJECTS}}


def _deployer_elsewhere(subject: Subject, project: str, roles: set[str]) -> Findings:
    deployer = subject.account(DEPLOYER)
    held = subject.roles_of(deployer, project)
    for role in [] if "roles/owner" in held else sorted(roles - held):
        fix = (
            f"Run `gcloud projects add-iam-policy-binding {project} --condition None "
            f"--member serviceAccount:{deployer} --role {role}`. {_UNSEEN}"
        )
        yield warning(f"{project} does not grant the deployer {role}.", fix, code="missing-role")


def _deployer_on_dataset(subject: Subject, dataset: Dataset) -> Findings:
    deployer = subject.account(DEPLOYER)
    if not subject.google.dataset(dataset) or "OWNER" in _roles_on(subject, deployer, dataset):
        return
    if not subject.roles_of(deployer, dataset.project) & _OWNS_DATASET:
        fix = f"Share it with {deployer} as roles/bigquery.dataOwner. {_UNSEEN}"
        yield warning(f"The deployer does not own {dataset}.", fix, code="missing-role")


def check_grants(subject: Subject) -> Findings:
    """Find grants that are in the settings but not in force, as after an edit with no deploy."""
    path = subject.file.path
    if not subject.is_deployed():
        yield f'{subject.project} has no deployment "{subject.settings.prefix}" yet.'
        return
    found = [
        each
        for place, role in _grants(subject)
        for each in attempt(_missing_grant(subject, place, role), str(place))
    ]
    yield from found or [f"The deployment holds what {path} grants."]


def _grants(subject: Subject) -> Iterator[tuple[str | Dataset, str]]:
    """List the grants that infra/bigquery.tf makes to each account that runs SQL."""
    settings = subject.settings
    for name, projects in (
        ("jobs", subject.job_projects),
        ("reservations", settings.reservation_projects),
        ("taxonomies", settings.policy_tag_projects),
    ):
        role = f"{settings.prefix}_{name}".replace("-", "_")
        yield from ((project, f"projects/{project}/roles/{role}") for project in projects)
    for data in dict.fromkeys([*settings.writable_data, *settings.readable_data]):
        project, _, dataset = data.partition(".")
        is_writable = data in settings.writable_data
        if dataset:
            yield Dataset(project, dataset), "WRITER" if is_writable else "READER"
        else:
            yield project, f"roles/bigquery.data{'Editor' if is_writable else 'Viewer'}"


def _missing_grant(subject: Subject, place: str | Dataset, role: str) -> Findings:
    def roles_of(account: str) -> set[str]:
        if isinstance(place, Dataset):
            return _roles_on(subject, account, place)
        return subject.roles_of(account, place)

    if lacking := [each for each in subject.bigquery_accounts if role not in roles_of(each)]:
        message = f"{place} does not grant {role} to {' or '.join(lacking)}."
        yield Diagnostic(message, "Run `make deploy` with these settings.", code="not-applied")


def _roles_on(subject: Subject, account: str, dataset: Dataset) -> set[str]:
    found = subject.google.dataset(dataset)
    return {each.role for each in (found.access if found else ()) if each.user_by_email == account}


def datasets_granted(subject: Subject) -> list[Dataset]:
    """List the datasets that the settings name one by one."""
    data = dict.fromkeys([*subject.settings.writable_data, *subject.settings.readable_data])
    return [Dataset(*each.split(".", 1)) for each in data if "." in each]
