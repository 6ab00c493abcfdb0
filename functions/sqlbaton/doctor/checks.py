"""How a check reports: it yields text for what is fine, and a diagnostic for each problem."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from sqlbaton.gcp.reader import NO_CREDENTIALS, Unanswered
from sqlbaton_compiler.model.errors import Diagnostic, Location

NOT_CHECKED = "not-checked"
Status = Literal["ok", "warning", "unknown", "error"]
Findings = Iterator[str | Diagnostic]


class Outcome(Struct):
    name: str
    status: Status
    seen: list[str]
    findings: list[Diagnostic]


class CannotCheck(Exception):
    """An input of the check is missing. The arguments are the reason and the fix."""


def warning(message: str, fix: str, at: Location | None = None, *, code: str) -> Diagnostic:
    return Diagnostic(message, fix, at, "warning", code)


def unknown(message: str, fix: str = "") -> Diagnostic:
    return warning(message, fix, code=NOT_CHECKED)


def no_schedule_fires() -> Diagnostic:
    message = "No schedule fires on this deployment, as each is for another profile."
    fix = "If one should, set the deployment's profile to that schedule's."
    return warning(message, fix, code="no-schedule-fires")


def attempt(findings: Iterable[str | Diagnostic], subject: str = "") -> Findings:
    """Yield the findings. If Google does not answer or an input is missing, yield "unknown"."""
    try:
        yield from findings
    except CannotCheck as reason:
        yield unknown(*reason.args)
    except Unanswered as failure:
        problem = failure.diagnostic
        if problem.code == NO_CREDENTIALS:
            yield unknown("There are no usable Google credentials.")
        else:
            about = f"{subject}: " if subject and failure.status else ""
            yield unknown(about + problem.message, problem.fix)


def outcome_of(name: str, check: Callable[[], Iterable[str | Diagnostic]]) -> Outcome:
    found = dict.fromkeys(attempt(check()))
    findings = [each for each in found if isinstance(each, Diagnostic)]
    worst_first: tuple[Status, ...] = ("error", "unknown", "warning")
    statuses = set(map(status_of, findings))
    status: Status = next((each for each in worst_first if each in statuses), "ok")
    return Outcome(name, status, [each for each in found if isinstance(each, str)], findings)


def status_of(finding: Diagnostic) -> Status:
    return "unknown" if finding.code == NOT_CHECKED else finding.severity
