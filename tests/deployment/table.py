"""The tables of infra/deployment.yaml, and what they let each function do."""

import json
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import yaml

ROOT = Path(__file__).parents[2]
TABLE = yaml.safe_load((ROOT / "infra" / "deployment.yaml").read_text())
FUNCTIONS = TABLE["functions"]
ROLES = TABLE["roles"]

# What Google's predefined data role gives, where a user grants it by `writable_data`.
DATA_ACCESS = (
    "bigquery.datasets.create",
    "bigquery.datasets.get",
    "bigquery.routines.get",
    "bigquery.tables.get",
    "bigquery.tables.getIamPolicy",
    "bigquery.tables.update",
)

# The permission that each REST method needs, by Google's reference, and on which resource.
_METHODS = {
    r"GET /download/storage/v1/b/[^/]+/o/(.+)": "storage.objects.get",
    r"POST /upload/storage/v1/b/[^/]+/o": "storage.objects.create",
    r"DELETE /storage/v1/b/[^/]+/o/(.+)": "storage.objects.delete",
    r"GET /storage/v1/b/[^/]+/o": "storage.objects.list",
    r"POST /v1/.+/topics/\w+-(.+):publish": "pubsub.topics.publish",
    r"GET /v1/.+/secrets/\w+-(.+)/versions/latest:access": "secretmanager.versions.access",
    r"GET /v1/.+/jobs": "cloudscheduler.jobs.list",
    r"POST /v1/.+/jobs": "cloudscheduler.jobs.create",
    r"GET /v1/.+/jobs/[^/]+": "cloudscheduler.jobs.get",
    r"PATCH /v1/.+/jobs/[^/]+": "cloudscheduler.jobs.update",
    r"DELETE /v1/.+/jobs/[^/]+": "cloudscheduler.jobs.delete",
    r"POST /v1/.+/jobs/[^/]+:pause": "cloudscheduler.jobs.pause",
    r"POST /bigquery/.+/jobs": "bigquery.jobs.create",
    r"GET /bigquery/.+/(?:jobs|queries)/[^/]+": "bigquery.jobs.create",  # One's own job.
    r"POST /bigquery/.+/jobs/[^/]+/cancel": "bigquery.jobs.create",
    r"GET /bigquery/.+/jobs": "bigquery.jobs.list",
    r"POST /bigquery/.+/datasets": "bigquery.datasets.create",
    r"GET /bigquery/.+/datasets/[^/]+": "bigquery.datasets.get",
    r"GET /bigquery/.+/tables/[^/]+": "bigquery.tables.get",
    r"POST /bigquery/.+/tables/[^/]+:getIamPolicy": "bigquery.tables.getIamPolicy",
    r"GET /bigquery/.+/routines/[^/]+": "bigquery.routines.get",
    r"PATCH /bigquery/.+/tables/[^/]+": "bigquery.tables.update",
}
# Data Editor may not list row access policies. The worker then finds them in another way.
_MAY_BE_REFUSED = r"GET /bigquery/.+/tables/[^/]+/rowAccessPolicies"


class Access(NamedTuple):
    """A permission on a resource or, in a grant, on every resource with that prefix."""

    permission: str
    resource: str = ""

    def covers(self, use):
        return self.permission == use.permission and use.resource.startswith(self.resource)


def granted(name):
    function = FUNCTIONS[name]
    reads = function.get("reads", [])
    permissions = {
        "list": [""] * bool(reads),
        "read": reads,
        "write": function.get("writes", []),
        "schedules": [""] * ("schedules" in function),
        "jobs": [""] * function.get("bigquery", False),
        "reservations": [""] * function.get("bigquery", False),
        "tagging": [],  # These two only with policy_tag_projects.
        "taxonomies": [],
    }
    secrets = [*function.get("secrets", {}).values(), *filter(None, [function.get("addresses")])]
    return {
        *(Access(p, on) for role in ROLES for p in ROLES[role] for on in permissions[role]),
        *(Access(permission) for permission in DATA_ACCESS if function.get("bigquery")),
        *(Access("pubsub.topics.publish", topic) for topic in function.get("publishes", [])),
        *(Access("run.routes.invoke", callee) for callee in function.get("calls", [])),
        *(Access("secretmanager.versions.access", s) for s in secrets),
    }


def needed_for(request):
    """Return the access that Google would ask of a request that a function sent."""
    line = f"{request.method} {unquote(urlsplit(request.target).path)}"
    if re.fullmatch(_MAY_BE_REFUSED, line):
        return set()
    for pattern, permission in _METHODS.items():
        if found := re.fullmatch(pattern, line):
            return _with_body(Access(permission, *found.groups()), request)
    raise AssertionError(f"No permission is known for {line}")


def _with_body(access, request):
    if access.permission == "storage.objects.create":
        name = re.search(rb'"name": "([^"]+)"', request.body)[1].decode()
        replaces = request.query["ifGenerationMatch"] != "0"
        return {
            access._replace(resource=name),
            *[Access("storage.objects.delete", name)] * replaces,
        }
    is_insert = request.matches(r"POST /bigquery/.+/jobs\?")
    if is_insert and json.loads(request.body)["configuration"].get("reservation"):
        return {access, Access("bigquery.reservations.use")}
    return {access}
