"""What the deployment assumes about IAM, Storage, Scheduler, Logging and its runtime."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from secrets import token_hex
from typing import Any

import requests

from infra.live.verdicts import NotChecked, Untrue, eventually, expect
from sqlbaton.engine.messages import Status
from sqlbaton.engine.state.history import Page, RunReport
from sqlbaton.gcp.api_client import Client
from sqlbaton.gcp.connection import connect
from sqlbaton.gcp.services import SCHEDULER, Service
from sqlbaton.gcp.storage import CloudStore
from sqlbaton.service.api import StartRun
from sqlbaton.service.status import ReleaseStatus
from sqlbaton_compiler.model.errors import Misconfigured, NotFound

LOGGING = Service(
    "Cloud Logging", "logging.googleapis.com", "LOGGING_EMULATOR_HOST", "roles/logging.viewer"
)


@dataclass(frozen=True)
class Site:
    """A deployment, and what its owner lets the checks run on it."""

    project: str
    region: str
    prefix: str
    bucket: str
    urls: dict[str, str]
    api: Client
    actions: tuple[str, ...]
    schedule: str | None
    patience_seconds: float

    def job(self, name: str) -> str:
        return f"/v1/projects/{self.project}/locations/{self.region}/jobs/{self.prefix}-{name}"


def only_the_webhook_is_public(site: Site) -> str:
    """IAM turns strangers away from every function but the webhook."""
    statuses = {
        name: requests.get(f"{url}/nothing", timeout=60).status_code
        for name, url in site.urls.items()
        if name != "webhook"
    }
    return expect(set(statuses.values()) <= {401, 403}, statuses)


def unsigned_push(site: Site) -> str:
    """The webhook is allowed its secret, and refuses an unsigned push."""
    status = requests.post(f"{site.urls['webhook']}/hooks/git", json={}, timeout=60).status_code
    if status == HTTPStatus.FORBIDDEN:
        raise NotChecked("The webhook is not public.")
    return expect(status == HTTPStatus.UNAUTHORIZED, f"It answered {status}.")


def released(site: Site) -> str:
    """The runtime can fetch and compile, and the API is at its predicted address."""
    status = site.api.call("GET", "/releases/current", ReleaseStatus)
    return expect(status.commit, f"Commit {status.commit} is in use.")


def absent_object(site: Site) -> None:
    """Under an IAM condition, a missing object is reported as missing, and not as forbidden."""
    try:
        site.api.call("GET", f"/runs/missing-{token_hex(8)}", RunReport)
    except NotFound:
        return
    raise Untrue("A run was found.")


def preconditions(site: Site) -> None:
    """Storage creates an object once, and deletes it only at its generation."""
    store, key = CloudStore(site.bucket), f"runs/check-{token_hex(8)}/object"
    writes = [store.write(key, data) for data in (b"first", b"second")]
    stored = store.read(key)
    if writes != [True, False] or stored is None or stored.data != b"first":
        raise Untrue(f"The writes gave {writes}, and left {stored}.")
    store.delete(key, stored.generation + 1)
    expect(store.read(key), "A delete ignored its condition.")
    store.delete(key, stored.generation)
    expect(store.read(key) is None, "The object outlived its delete.")


def missing_bucket(site: Site) -> None:
    """A missing bucket ("bucket does not exist") is not taken for an empty one."""
    try:
        CloudStore(f"{site.bucket[:30]}-{token_hex(16)}").read("anything")
    except Misconfigured:
        return
    raise Untrue("It passed for an empty bucket.")


def timers(site: Site) -> None:
    """The tick and the poll have fired, and were answered."""
    for name in ("tick", "poll"):
        job = _call(SCHEDULER, "GET", site.job(name))
        expect(job.get("lastAttemptTime") and not job.get("status", {}).get("code"), job)


def whole_run(site: Site) -> str:
    """A run goes through every function, under its role, and its key starts it once."""
    if not site.actions:
        raise NotChecked("Give --actions.")
    body, key = StartRun(actions=site.actions), token_hex(16)
    runs = {site.api.call("POST", "/runs", RunReport, body, key).id for _ in range(2)}
    expect(len(runs) == 1, runs)
    run = runs.pop()

    def ended() -> RunReport | None:
        report = site.api.call("GET", f"/runs/{run}", RunReport)
        return None if report.status is Status.RUNNING else report

    status = eventually(ended, site.patience_seconds, f"run {run}").status
    return expect(status is Status.SUCCEEDED, f"Run {run} {status}.")


def forced_firing(site: Site) -> str:
    """A forced Scheduler job starts a run of its own, and not that of another firing."""
    if not site.schedule:
        raise NotChecked("Give --schedule.")

    def runs() -> set[str]:
        page = site.api.call("GET", "/runs", Page)
        return {run.id for run in page.runs if run.schedule == site.schedule}

    earlier = runs()
    _call(SCHEDULER, "POST", f"{site.job(f'schedule-{site.schedule}')}:run", {})
    started = eventually(lambda: runs() - earlier, site.patience_seconds, "a new run")
    return f"It started {started.pop()}."


def structured_logs(site: Site) -> str:
    """Cloud Logging reads the severity, the labels and the operation of our lines."""
    since = datetime.now(UTC) - timedelta(days=7)
    query = {
        "resourceNames": [f"projects/{site.project}"],
        "filter": f'resource.labels.service_name="{site.prefix}-api"'
        f' jsonPayload.event="run.started" timestamp>"{since.isoformat()}"',
        "orderBy": "timestamp desc",
        "pageSize": 1,
    }
    if not site.api.call("GET", "/runs", Page).runs:
        raise NotChecked("There are no runs yet.")
    entry = eventually(
        lambda: _call(LOGGING, "POST", "/v2/entries:list", query).get("entries"),
        site.patience_seconds,
        "an entry of the last week",
        pause_seconds=2,  # Logging allows 60 such calls a minute.
    )[0]
    run = entry["jsonPayload"]["run"]
    seen = [entry.get("severity"), entry["labels"].get("run"), entry["operation"].get("id")]
    return expect(seen == ["INFO", run, run], seen)


def _call(service: Service, method: str, path: str, body: object = None) -> Any:
    connection = connect(service)
    with connection.session() as session:
        response = session.request(method, connection.endpoint + path, json=body)
    expect(response.ok, response.text)
    return response.json()


CHECKS = (
    only_the_webhook_is_public,
    unsigned_push,
    released,
    absent_object,
    preconditions,
    missing_bucket,
    timers,
    whole_run,
    forced_firing,
    structured_logs,
)
