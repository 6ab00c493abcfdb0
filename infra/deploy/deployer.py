"""What a project needs before Cloud Build can deploy to it. Each step does only what is missing."""

from collections.abc import Callable
from pathlib import Path

import yaml
from msgspec import Struct

from infra.deploy.project import Named, Project
from infra.deploy.tools import Failed

_TABLE = yaml.safe_load((Path(__file__).parents[1] / "deployment.yaml").read_text("utf-8"))
_ROLES: list[str] = _TABLE["deployer"]["roles"]

# Google says that a change of access typically takes two minutes, and may take seven or more.
_IAM_SECONDS = 120
_RETRY_SECONDS = 15
_TRIES = 28
# An object in the state bucket, so that a repeat after an interruption waits too.
_WAIT_OWED = "deployer/wait-owed"


class _Account(Struct):
    email: str


class _Service(Struct):
    config: Named


class _Binding(Struct):
    role: str
    members: list[str] = []
    condition: object = None


class _Policy(Struct):
    bindings: list[_Binding] = []


class Deployer:
    def __init__(self, project: Project, sleep: Callable[[float], object]) -> None:
        self.email = project.account(_TABLE["deployer"]["account"])
        self._member = f"serviceAccount:{self.email}"
        self._project = project
        self._sleep = sleep

    def prepare(self, region: str) -> None:
        self._enable_apis()
        self._make_state_bucket(region)
        if not self.exists():
            print(f"Creating {self.email}.")
            self._project.gcloud("iam", "service-accounts", "create", self.email.partition("@")[0])
        if missing := self._missing_roles():
            print(f"Granting it {len(missing)} roles.")
            self._project.store(_WAIT_OWED)
            for role in missing:
                self._grant(role)
        if self._project.objects(self._project.url(_WAIT_OWED)):
            self._wait_for_roles()

    def exists(self) -> bool:
        accounts = self._project.read(list[_Account], "iam", "service-accounts", "list")
        return _Account(self.email) in accounts

    def remove(self) -> None:
        # The roles first, or the policy would go on listing the deleted account.
        for role in sorted(self._roles()):
            self._change_policy("remove-iam-policy-binding", role)
        self._project.gcloud("iam", "service-accounts", "delete", self.email)

    def _enable_apis(self) -> None:
        services = self._project.read(list[_Service], "services", "list", "--enabled")
        wanted = {f"{api}.googleapis.com" for api in (*_TABLE["apis"], "serviceusage")}
        if missing := sorted(wanted - {service.config.name for service in services}):
            print(f"Enabling {len(missing)} APIs.")
            self._project.gcloud("services", "enable", *missing)
        self._project.gcloud(
            "beta", "services", "identity", "create", "--service=pubsub.googleapis.com"
        )

    def _make_state_bucket(self, region: str) -> None:
        url = f"gs://{self._project.state_bucket}"
        if not self._project.has_state_bucket():
            print(f"Creating {url} in {region}.")
            private = ("--uniform-bucket-level-access", "--public-access-prevention")
            self._project.gcloud(
                "storage", "buckets", "create", url, f"--location={region}", *private
            )
        self._project.gcloud("storage", "buckets", "update", url, "--versioning")

    def _roles(self) -> set[str]:
        policy = self._project.read(_Policy, "projects", "get-iam-policy", self._project.name)
        return {
            each.role
            for each in policy.bindings
            if self._member in each.members and not each.condition
        }

    def _missing_roles(self) -> list[str]:
        return sorted(set(_ROLES) - self._roles())

    def _grant(self, role: str) -> None:
        for tries_left in reversed(range(_TRIES)):
            try:
                self._change_policy("add-iam-policy-binding", role)
                return
            except Failed as failure:
                # For a minute or more, IAM reports that a new account does not exist.
                if not tries_left or "does not exist" not in str(failure):
                    raise
                self._sleep(_RETRY_SECONDS)

    def _wait_for_roles(self) -> None:
        print(f"Waiting {_IAM_SECONDS} seconds for the roles to take effect.", flush=True)
        self._sleep(_IAM_SECONDS)
        if missing := self._missing_roles():
            raise SystemExit(
                f"{self.email} lost {', '.join(missing)} again. If another tool manages this "
                "project's access, grant the roles there."
            )
        self._project.gcloud("storage", "rm", self._project.url(_WAIT_OWED))

    def _change_policy(self, change: str, role: str) -> None:
        binding = (f"--member={self._member}", f"--role={role}", "--condition=None")
        self._project.gcloud("projects", change, self._project.name, *binding)
