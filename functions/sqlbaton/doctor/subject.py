"""What is examined: a SQL project, a deployment's settings and a Google Cloud project."""

from contextlib import suppress
from dataclasses import dataclass

from sqlbaton.doctor.checks import CannotCheck
from sqlbaton.doctor.requirements import BIGQUERY_FUNCTIONS
from sqlbaton.doctor.settings import Settings, SettingsFile
from sqlbaton.gcp.access import PUBLIC_PROJECTS, Dataset, Needs
from sqlbaton.gcp.lookups import Lookups
from sqlbaton.gcp.reader import Unanswered
from sqlbaton_compiler.model.graph import Graph, Target


@dataclass(frozen=True)
class Subject:
    """Any part may be missing. Asking for a missing part ends the check as "could not check"."""

    google: Lookups
    known_graph: Graph | None  # None if the folder holds no project, or the settings have errors.
    known_needs: Needs | None  # None also if the project does not compile.
    known_file: SettingsFile | None
    given_project: str

    @property
    def project(self) -> str:
        project = self.given_project or (self.known_graph and self.known_graph.project)
        if not project:
            raise CannotCheck("The Google Cloud project is not known.", "Give --project.")
        return project

    @property
    def needs(self) -> Needs:
        self.require_valid_settings()
        if not self.known_needs:
            raise CannotCheck("There is no SQL project that compiles.")
        return self.known_needs

    @property
    def file(self) -> SettingsFile:
        if not self.known_file:
            raise CannotCheck("There are no deployment settings.")
        self.require_valid_settings()
        return self.known_file

    @property
    def settings(self) -> Settings:
        """The file's settings or, without a file, the defaults."""
        self.require_valid_settings()
        return (self.known_file and self.known_file.settings) or Settings()

    def require_valid_settings(self) -> None:
        if self.known_file and self.known_file.faults:
            raise CannotCheck("The settings have errors.")

    @property
    def location(self) -> str:
        return (self.known_graph and self.known_graph.location) or "US"

    @property
    def job_projects(self) -> tuple[str, ...]:
        """The projects in which the settings let jobs run."""
        given = self.settings.job_projects
        return (self.project,) if given is None else given

    @property
    def paying_projects(self) -> list[str]:
        """The deployment's project, and the one that runs the SQL project's jobs."""
        jobs = self.known_needs.job_project if self.known_needs else ""
        return list(dict.fromkeys(filter(None, [self.project, jobs])))

    @property
    def bigquery_accounts(self) -> list[str]:
        return [self.account(f"{self.settings.prefix}-{name}") for name in BIGQUERY_FUNCTIONS]

    def may_read(self, dataset: Dataset, through: Target | None = None) -> bool:
        """Whether the deployment is known to be able to read a dataset, perhaps through a view."""
        settings = self.settings
        if dataset.is_within({*settings.writable_data, *settings.readable_data, *PUBLIC_PROJECTS}):
            return True
        with suppress(Unanswered, CannotCheck):
            if not (found := self.google.dataset(dataset)):
                return False
            members = {
                m for a in found.access for m in (a.user_by_email, a.special_group, a.iam_member)
            }
            return (
                found.type == "PUBLIC"
                or bool(members & {"allAuthenticatedUsers", "allUsers"})
                or any(through and each.authorises(through) for each in found.access)
                or members.issuperset(self.bigquery_accounts)
            )
        return False

    def account(self, name: str) -> str:
        return f"{name}@{self.project}.iam.gserviceaccount.com"

    def roles_of(self, account: str, project: str) -> set[str]:
        bindings = self.google.bindings(project)
        return {each.role for each in bindings if f"serviceAccount:{account}" in each.members}

    def is_deployed(self) -> bool:
        """Every deployment grants its compiler a role on its own project."""
        return bool(self.roles_of(self.account(f"{self.settings.prefix}-compiler"), self.project))
