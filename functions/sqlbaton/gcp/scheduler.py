"""Timers, as Cloud Scheduler jobs that call the deployment's API."""

from contextlib import suppress
from datetime import timedelta

from google.api_core.exceptions import Conflict, NotFound
from google.cloud.scheduler_v1 import (
    CloudSchedulerClient,
    HttpMethod,
    HttpTarget,
    Job,
    OidcToken,
    RetryConfig,
)

from sqlbaton.engine.ports import Timer
from sqlbaton.gcp.connection import CALL_OPTIONS, connect
from sqlbaton.gcp.failures import explain_refusals
from sqlbaton.gcp.services import SCHEDULER
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured

# Stands for a misconfigured job. It equals no schedule, so the job is rewritten or removed.
DAMAGED = Timer(cron="", time_zone="")

# Five retries are the most allowed. The wait doubles each time, so retries go on for 31 minutes.
_RETRIES = RetryConfig(retry_count=5, min_backoff_duration=timedelta(minutes=1))
_MANAGED_FIELDS = ["description", "schedule", "time_zone", "http_target", "retry_config"]


class CloudScheduler:
    def __init__(
        self, project: str, region: str, prefix: str, url: str, service_account: str
    ) -> None:
        with explain_refusals(SCHEDULER):
            connection = connect(SCHEDULER)
        self._client = CloudSchedulerClient(
            credentials=connection.credentials, client_options=connection.options, transport="rest"
        )
        self._parent = f"projects/{project}/locations/{region}"
        self._stem = f"{prefix}-schedule-"
        self._description = f'Kept in step with sqlbaton.yaml by the deployment "{prefix}".'
        self._url = url
        self._token = OidcToken(service_account_email=service_account, audience=url)

    def timers(self) -> dict[str, Timer]:
        return {
            name: Timer(job.schedule, job.time_zone) if self._is_sound(job, name) else DAMAGED
            for name, job in self._jobs().items()
        }

    def paused(self) -> set[str]:
        return {name for name, job in self._jobs().items() if job.state == Job.State.PAUSED}

    def put(self, name: str, timer: Timer) -> None:
        wanted = Job(
            name=self._path(name),
            description=self._description,
            schedule=timer.cron,
            time_zone=timer.time_zone,
            http_target=self._target(name),
            retry_config=_RETRIES,
        )
        with explain_refusals(SCHEDULER):
            try:
                self._client.create_job(parent=self._parent, job=wanted, **CALL_OPTIONS)
            except Conflict:
                self._update(wanted)

    def remove(self, name: str) -> None:
        with explain_refusals(SCHEDULER), suppress(NotFound):
            if self._timer_name(self._client.get_job(name=self._path(name), **CALL_OPTIONS)):
                self._client.delete_job(name=self._path(name), **CALL_OPTIONS)

    def _jobs(self) -> dict[str, Job]:
        """Return this deployment's jobs, by the names of their timers."""
        with explain_refusals(SCHEDULER):
            jobs = self._client.list_jobs(parent=self._parent, **CALL_OPTIONS)
            return {name: job for job in jobs if (name := self._timer_name(job))}

    def _update(self, wanted: Job) -> None:
        before = self._client.get_job(name=wanted.name, **CALL_OPTIONS)
        if not self._timer_name(before):
            message = f"The Cloud Scheduler job {wanted.name} belongs to someone else."
            raise Misconfigured(
                Diagnostic(
                    message,
                    "Rename the schedule, or delete that job.",
                    code="foreign-scheduler-job",
                )
            )
        request = {"job": wanted, "update_mask": {"paths": _MANAGED_FIELDS}}
        after = self._client.update_job(request, **CALL_OPTIONS)
        # The service does not promise that an update leaves a job paused.
        if before.state == Job.State.PAUSED and after.state != Job.State.PAUSED:
            self._client.pause_job(name=wanted.name, **CALL_OPTIONS)

    def _path(self, name: str) -> str:
        return f"{self._parent}/jobs/{self._stem}{name}"

    def _target(self, name: str) -> HttpTarget:
        uri = f"{self._url.rstrip('/')}/schedules/{name}"
        return HttpTarget(uri=uri, http_method=HttpMethod.POST, oidc_token=self._token)

    def _timer_name(self, job: Job) -> str | None:
        """Return the timer's name if the job belongs to this deployment.

        The id is not enough: the jobs of a deployment named `{prefix}-schedule` start the same way.
        """
        job_id: str = job.name.rpartition("/")[2]
        name = job_id.removeprefix(self._stem)
        marked = job.description == self._description
        aimed = job.http_target.uri.endswith(f"/schedules/{name}")
        return name if name != job_id and (marked or aimed) else None

    def _is_sound(self, job: Job, name: str) -> bool:
        # Field by field, since the service adds headers of its own.
        target, wanted = job.http_target, self._target(name)
        return bool(
            target.uri == wanted.uri
            and target.http_method == wanted.http_method
            and target.oidc_token == wanted.oidc_token
            and job.retry_config.retry_count >= _RETRIES.retry_count
            and job.retry_config.min_backoff_duration >= _RETRIES.min_backoff_duration
            and job.state in (Job.State.ENABLED, Job.State.PAUSED)
        )
