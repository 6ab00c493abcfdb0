"""Read-only lookups of Google Cloud projects, their policies and their data."""

from dataclasses import replace
from typing import TypeVar

from msgspec import Struct

from sqlbaton.gcp import services
from sqlbaton.gcp.access import Dataset
from sqlbaton.gcp.reader import Page, Reader, Unanswered, segment
from sqlbaton_compiler.model.graph import Target

T = TypeVar("T")

# A refusal's fix names these roles. A lookup needs a weaker role than a deployment does.
_BIGQUERY = replace(services.BIGQUERY, roles="roles/bigquery.metadataViewer on the dataset")
_SECRETS = replace(services.SECRET_MANAGER, roles="roles/secretmanager.viewer on the secret")


class _Reply(Struct, frozen=True, rename="camel"):
    pass


class Project(_Reply, frozen=True):
    project_number: str
    lifecycle_state: str = ""
    parent: dict[str, str] = {}  # Empty outside an organisation.


class _Billing(_Reply, frozen=True):
    billing_enabled: bool = False


class _Named(_Reply, frozen=True):
    name: str = ""
    state: str = ""


class _Services(Page):
    services: list[_Named] = []


class Binding(_Reply, frozen=True):
    role: str = ""
    members: tuple[str, ...] = ()


class _IamPolicy(_Reply, frozen=True):
    bindings: tuple[Binding, ...] = ()


class _Permissions(_Reply, frozen=True):
    permissions: tuple[str, ...] = ()


class Values(_Reply, frozen=True):
    allowed_values: tuple[str, ...] = ()
    denied_values: tuple[str, ...] = ()


class Rule(_Reply, frozen=True):
    enforce: bool = False
    allow_all: bool = False
    deny_all: bool = False
    values: Values = Values()


class _Spec(_Reply, frozen=True):
    rules: tuple[Rule, ...] = ()


class _OrgPolicy(_Reply, frozen=True):
    spec: _Spec = _Spec()


class _Bucket(_Reply, frozen=True):
    effective_limit: int = 0
    dimensions: dict[str, str] = {}


class _Limit(_Reply, frozen=True):
    unit: str = ""
    quota_buckets: tuple[_Bucket, ...] = ()


class _Metric(_Reply, frozen=True):
    consumer_quota_limits: tuple[_Limit, ...] = ()


class _Place(_Reply, frozen=True):
    project_id: str = ""
    dataset_id: str = ""
    table_id: str = ""


class _AuthorisedDataset(_Reply, frozen=True):
    dataset: _Place = _Place()


class Access(_Reply, frozen=True):
    role: str = ""
    user_by_email: str = ""
    special_group: str = ""
    iam_member: str = ""
    view: _Place = _Place()
    dataset: _AuthorisedDataset = _AuthorisedDataset()

    def authorises(self, view: Target) -> bool:
        dataset = view.database, view.schema
        return self.view == _Place(*dataset, view.name) or self.dataset.dataset == _Place(*dataset)


class _Replica(_Reply, frozen=True):
    location: str = ""


class DatasetInfo(_Reply, frozen=True):
    location: str
    type: str = ""
    access: tuple[Access, ...] = ()
    replicas: tuple[_Replica, ...] = ()


class _External(_Reply, frozen=True):
    source_uris: tuple[str, ...] = ()


class _View(_Reply, frozen=True):
    query: str = ""


class TableInfo(_Reply, frozen=True):
    external_data_configuration: _External = _External()
    view: _View = _View()


class Sharing(_Reply, frozen=True):
    type: str = ""
    email_address: str = ""


class _Sharings(Page):
    permissions: list[Sharing] = []


class Lookups:
    """Each method raises Unanswered if Google refuses. None means that the thing does not exist."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def project(self, project: str) -> Project:
        return self._reader.get(services.RESOURCE_MANAGER, _v1(project), Project)

    def has_project(self, project: str) -> bool:
        return self._find(services.RESOURCE_MANAGER, _v1(project), Project) is not None

    def has_billing(self, project: str) -> bool:
        path = f"{_v1(project)}/billingInfo"
        return self._reader.get(services.BILLING, path, _Billing).billing_enabled

    def enabled_apis(self, project: str) -> set[str]:
        path = f"{_v1(self.project(project).project_number)}/services"
        query = {"filter": "state:ENABLED", "pageSize": "200"}
        pages = self._reader.pages(services.SERVICE_USAGE, path, _Services, **query)
        return {each.name.rpartition("/")[2] for page in pages for each in page.services}

    def bindings(self, project: str) -> tuple[Binding, ...]:
        """List the project's own grants, and none that it inherits."""
        body = {"options": {"requestedPolicyVersion": 3}}
        service, path = services.RESOURCE_MANAGER, _v1(project)
        return self._reader.ask(service, path, "getIamPolicy", body, _IamPolicy).bindings

    def held_permissions(self, project: str, wanted: list[str]) -> tuple[str, ...]:
        body = {"permissions": wanted}
        service, path = services.RESOURCE_MANAGER, _v1(project)
        return self._reader.ask(service, path, "testIamPermissions", body, _Permissions).permissions

    def policy_rules(self, project: str, constraint: str) -> tuple[Rule, ...]:
        path = f"v2/projects/{segment(project)}/policies/{constraint}:getEffectivePolicy"
        return self._reader.get(services.ORG_POLICY, path, _OrgPolicy).spec.rules

    def regional_quota(self, project: str, metric: str, region: str) -> int | None:
        """Give the limit on a metric such as run.googleapis.com/cpu_allocation; -1 is no limit."""
        number, api = segment(self.project(project).project_number), metric.partition("/")[0]
        path = f"v1beta1/projects/{number}/services/{api}/consumerQuotaMetrics/{segment(metric)}"
        found = self._reader.get(services.SERVICE_USAGE, path, _Metric)
        buckets = [  # They come from the least specific to the most.
            bucket
            for limit in found.consumer_quota_limits
            for bucket in limit.quota_buckets
            if "{region}" in limit.unit and bucket.dimensions in ({}, {"region": region})
        ]
        return buckets[-1].effective_limit if buckets else None

    def secret_state(self, project: str, secret: str) -> str | None:
        """Give the state of the latest version, without reading its value."""
        path = f"{_v1(project)}/secrets/{segment(secret)}/versions/latest"
        version = self._find(_SECRETS, path, _Named)
        return version.state if version else None

    def dataset(self, dataset: Dataset) -> DatasetInfo | None:
        path = _dataset_path(*dataset)
        return self._find(_BIGQUERY, path, DatasetInfo, accessPolicyVersion="3")

    def table(self, table: Target) -> TableInfo | None:
        path = f"{_dataset_path(table.database, table.schema)}/tables/{segment(table.name)}"
        fields = "type,externalDataConfiguration(sourceUris),view(query)"
        return self._find(_BIGQUERY, path, TableInfo, fields=fields)

    def has_reservation(self, name: str) -> bool:
        path = "/".join(map(segment, ["v1", *name.split("/")]))
        return self._find(services.RESERVATIONS, path, _Reply) is not None

    def sharings(self, file: str) -> list[Sharing]:
        """List the permissions of a file in Google Drive."""
        path = f"drive/v3/files/{segment(file)}/permissions"
        query = {"fields": "nextPageToken,permissions(type,emailAddress)"}
        query["supportsAllDrives"] = "true"
        pages = self._reader.pages(services.DRIVE, path, _Sharings, **query)
        return [each for page in pages for each in page.permissions]

    def _find(self, service: services.Service, path: str, kind: type[T], **query: str) -> T | None:
        try:
            return self._reader.get(service, path, kind, **query)
        except Unanswered as failure:
            if failure.status != 404:
                raise
            return None


def _v1(project: str) -> str:
    return f"v1/projects/{segment(project)}"


def _dataset_path(project: str, dataset: str) -> str:
    return f"bigquery/v2/projects/{segment(project)}/datasets/{segment(dataset)}"
