"""Follows a chain of runs, to find the run that a resume continues."""

from msgspec import structs

from sqlbaton.engine.state import keys
from sqlbaton.engine.state.history import History
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Plan, RunRequest
from sqlbaton_compiler.model.errors import NotFound, UsageError


def last_attempt(ledger: Ledger, run: str) -> Plan:
    """Find the newest run of a run's chain. Only that run knows everything that has landed."""
    try:
        plan = History(ledger).plan(run)
    except NotFound as error:
        raise UsageError("resume", error.as_prose(), code="unknown-run") from None
    if plan.request.dry_run:
        raise UsageError(
            "resume", f"Run {plan.run} was a dry run.", "Name a real one.", code="cannot-resume"
        )
    # Go back one run first, in case this run lost the race to resume its predecessor.
    if plan.request.resume and (earlier := ledger.get(keys.plan(plan.request.resume))):
        plan = earlier
    while successor := ledger.get(keys.successor(plan.run)):
        plan = ledger.require(keys.plan(successor.run))
    return plan


def resumable(ledger: Ledger, run: str) -> Plan:
    plan = last_attempt(ledger, run)
    if ledger.get(keys.summary(plan.run)) is None:
        raise UsageError(
            "resume",
            f"Run {plan.run} has not ended.",
            "Wait for it, or cancel it.",
            code="cannot-resume",
        )
    return plan


def refuse_beside_resume(request: RunRequest) -> None:
    for field in ("actions", "exclude", "full_refresh", "defer", "clone", "parameters", "now"):
        if request.resume and getattr(request, field):
            message = f"A resumed run keeps the earlier run's {field}."
            raise UsageError(
                field, message, "Leave it out, or start a new run.", code="resume-mismatch"
            )


def request_to_resume(earlier: Plan, request: RunRequest) -> RunRequest:
    """Repeat the earlier run's request, with the few settings that a resume may change."""
    return structs.replace(
        earlier.request,
        resume=earlier.run,
        dry_run=request.dry_run,
        skip_unchanged=earlier.request.skip_unchanged or request.skip_unchanged,
        take_over=earlier.request.take_over or request.take_over,
        concurrency=request.concurrency,
        job_labels=earlier.request.job_labels | request.job_labels,
    )


def chain_of(ledger: Ledger, run: str) -> list[Plan]:
    """List a run and all the earlier runs of its chain, oldest first."""
    chain = [ledger.require(keys.plan(run))]
    while earlier := chain[0].request.resume:
        if (plan := ledger.get(keys.plan(earlier))) is None:
            message = f"Run {run} resumed run {earlier}, whose records have expired."
            raise UsageError("resume", message, "Start a new run.", code="run-expired")
        chain.insert(0, plan)
    return chain


def records_to_resume(ledger: Ledger, run: str) -> list[str]:
    """List the keys of every record that a resume of the run reads."""
    prefixes = {
        prefix
        for plan in chain_of(ledger, run)
        for prefix in (
            keys.records_of(plan.run),
            keys.tasks_of(plan.run),
            f"releases/{plan.release}/",
        )
    }
    return [key for prefix in prefixes for key in ledger.store.keys(prefix)]
