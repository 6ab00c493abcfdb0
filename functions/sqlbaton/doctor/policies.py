"""Checks the organisation policies that would refuse a part of a deployment."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sqlbaton.doctor.checks import Findings, attempt, unknown, warning
from sqlbaton.doctor.requirements import APIS
from sqlbaton.doctor.settings import Settings
from sqlbaton.doctor.subject import Subject
from sqlbaton.gcp.lookups import Rule
from sqlbaton.gcp.services import BIGQUERY
from sqlbaton_compiler.model.errors import Diagnostic

_RUN_INGRESS = {
    "ALLOW_ALL": "all",
    "ALLOW_INTERNAL_AND_GCLB": "internal-and-cloud-load-balancing",
    "ALLOW_INTERNAL_ONLY": "internal",
}
_ENCRYPTED_APIS = tuple(
    f"{name}.googleapis.com"
    for name in ("artifactregistry", "cloudfunctions", "pubsub", "run", "secretmanager", "storage")
)
_NEEDS_KEYS = "gcp.restrictNonCmekServices"
_NO_CONNECTOR = "functions without a VPC connector"


class Requirement(NamedTuple):
    """A constraint must allow these values or, if there are none, must be off."""

    constraint: str
    values: Sequence[str]
    what: str = ""  # What the constraint refuses when it is on.
    fix: str = ""
    severity: Literal["error", "warning"] = "error"


def check_policies(subject: Subject) -> Findings:
    if not subject.google.project(subject.project).parent:
        yield f"{subject.project} is in no organisation."
        return
    requirements = list(_requirements(subject.settings))
    found: dict[str, list[str | Diagnostic]] = {}
    # For each constraint, only the first requirement that fails is reported.
    for requirement in requirements:
        name = requirement.constraint
        found[name] = found.get(name) or list(attempt(_faults(subject, requirement)))
    findings = [each for faults in found.values() for each in faults]
    written = subject.known_needs.written if subject.known_needs else ()
    for project in dict.fromkeys([*subject.paying_projects, *(each.project for each in written)]):
        findings += attempt(_bigquery_keys(subject, project), project)
    yield from findings or [f"None of {len(found)} constraints stands in the way."]


def _bigquery_keys(subject: Subject, project: str) -> Findings:
    """A default key satisfies this constraint, so it need not stop a run."""
    if allows(subject.google.policy_rules(project, _NEEDS_KEYS), BIGQUERY.host) is False:
        message = f"{_NEEDS_KEYS} refuses BigQuery tables and results in {project} without a key."
        fix = "Give the project a default Cloud KMS key for BigQuery, unless it has one."
        yield warning(message, fix, code="refused-by-policy")


def _requirements(settings: Settings) -> Iterator[Requirement]:
    ingress = [settings.ingress, *["ALLOW_INTERNAL_ONLY"] * (not settings.public_webhook)]
    fix = "Set ingress to what it allows, with a vpc_connector"
    yield Requirement("cloudfunctions.allowedIngressSettings", ingress, fix=fix)
    yield Requirement("run.allowedIngress", [_RUN_INGRESS[each] for each in ingress], fix=fix)
    yield Requirement(
        "gcp.resourceLocations", [settings.region], fix="Set region to one that it allows"
    )
    yield Requirement("gcp.restrictServiceUsage", APIS)
    yield Requirement(_NEEDS_KEYS, _ENCRYPTED_APIS)
    yield Requirement("iam.disableServiceAccountCreation", (), "new service accounts")
    if settings.public_webhook:
        fix = "Set public_webhook = false, so that a push is found within five minutes"
        yield Requirement("run.managed.requireInvokerIam", (), "a public webhook", fix, "warning")
    # With a connector, the Terraform module sends all traffic through it.
    yield Requirement("run.allowedVPCEgress", ["all-traffic"])
    if settings.vpc_connector:
        yield Requirement("cloudfunctions.allowedVpcConnectorEgressSettings", ["ALL_TRAFFIC"])
    else:
        yield Requirement(
            "cloudfunctions.requireVPCConnector", (), _NO_CONNECTOR, "Set vpc_connector"
        )
        yield Requirement("run.allowedVPCEgress", (), _NO_CONNECTOR, "Set vpc_connector")


def _faults(subject: Subject, requirement: Requirement) -> Findings:
    rules = subject.google.policy_rules(subject.project, requirement.constraint)
    verdicts = {value: allows(rules, value) for value in requirement.values}
    if not requirement.values:
        is_on = any(rule.enforce or rule.deny_all or rule.values.allowed_values for rule in rules)
        verdicts = {requirement.what: not is_on}
    if refused := [value for value, verdict in verdicts.items() if verdict is False]:
        message = f"{requirement.constraint} refuses {', '.join(refused)}."
        ask = f"{requirement.fix}, or ask" if requirement.fix else "Ask"
        fix = f"{ask} an administrator of the organisation to exempt {subject.project}."
        yield Diagnostic(message, fix, None, requirement.severity, code="refused-by-policy")
    elif unsure := [value for value, verdict in verdicts.items() if verdict is None]:
        message = (
            f"{requirement.constraint} names groups of values, which may hold {', '.join(unsure)}."
        )
        command = f"gcloud org-policies describe {requirement.constraint} --effective"
        yield unknown(message, f"See `{command} --project {subject.project}`.")


def allows(rules: Sequence[Rule], value: str) -> bool | None:
    """Say whether a list constraint allows a value, or None if that depends on a value group."""
    allowed = [each for rule in rules for each in rule.values.allowed_values]
    denied = [each for rule in rules for each in rule.values.denied_values]
    is_denied = any(rule.deny_all for rule in rules) or _contains(denied, value)
    is_allowed = not allowed or any(rule.allow_all for rule in rules) or _contains(allowed, value)
    if is_denied or is_allowed is False:
        return False
    return None if None in (is_denied, is_allowed) else True


def _contains(listed: Sequence[str], value: str) -> bool | None:
    if {value, f"is:{value}", f"in:{value}-locations"}.intersection(listed):
        return True
    return None if any(each.startswith("in:") for each in listed) else False
