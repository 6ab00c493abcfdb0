"""Terraform's states in a project's state bucket, and which deployment each belongs to."""

from collections.abc import Mapping
from typing import Any

from msgspec import DecodeError, Struct, json

from infra.deploy.plans import removable
from infra.deploy.project import Project

_FILE = "/default.tfstate"


class _Instance(Struct):
    attributes: dict[str, Any] = {}


class _Resource(Struct):
    mode: str
    type: str
    name: str
    module: str = ""
    instances: list[_Instance] = []

    @property
    def address(self) -> str:
        return ".".join(filter(None, (self.module, self.type, self.name)))


class _Output(Struct):
    value: Any


class State(Struct):
    resources: list[_Resource] = []
    outputs: dict[str, _Output] = {}

    @property
    def addresses(self) -> list[str]:
        return [
            each.address for each in self.resources if each.mode == "managed" and each.instances
        ]

    @property
    def is_ours(self) -> bool:
        """Whether infra/ is the root module. Users' own configurations may share the bucket."""
        return "google_project_service.api" in self.addresses

    @property
    def is_running(self) -> bool:
        """Whether it holds more than a destroy leaves."""
        return bool(self.prefix and removable(self.addresses))

    @property
    def prefix(self) -> str | None:
        labels = self._bucket().get("labels") or {}
        return labels.get("sqlbaton") if self.is_ours else None

    @property
    def region(self) -> str:
        return str(self._bucket().get("location", "")).lower()

    def _bucket(self) -> dict[str, Any]:
        for resource in self.resources:
            if resource.address == "google_storage_bucket.state" and resource.instances:
                return resource.instances[0].attributes
        return {}


def read_states(project: Project) -> dict[str, State]:
    """Give each state by its folder in the bucket."""
    folders = [
        url.removeprefix(project.url()).removesuffix(_FILE)
        for url in project.objects(project.url(f"**{_FILE}"))
    ]
    return {folder: read_state(project, folder) for folder in folders}


def read_state(project: Project, folder: str) -> State:
    url = project.url(folder + _FILE)
    try:
        return json.decode(project.gcloud("storage", "cat", url), type=State)
    except DecodeError as error:
        raise SystemExit(f"{url} is damaged: {error}. Restore an earlier version of it.") from None


def folder_of(prefix: str, states: Mapping[str, State], advice: str) -> str:
    """Find a deployment's state, which a build that was submitted by hand may have put anywhere.

    The advice is for when the folder named `prefix` holds something else.
    """
    for folder, state in states.items():
        if state.prefix == prefix:
            return folder
    state = states.get(prefix, State())
    if state.prefix or (state.addresses and not state.is_ours):
        owner = f'the deployment "{state.prefix}"' if state.prefix else "another configuration"
        raise SystemExit(f'The state "{prefix}" belongs to {owner}. {advice}')
    return prefix
