"""Checks of the files alone: the SQL project, the settings, and whether the two agree."""

from collections.abc import Iterator
from contextlib import suppress

from sqlbaton.doctor.checks import CannotCheck, Findings, no_schedule_fires, unknown, warning
from sqlbaton.doctor.settings import DEFAULT_FILE
from sqlbaton.doctor.subject import Subject
from sqlbaton.gcp import tfvars
from sqlbaton.gcp.access import PUBLIC_PROJECTS, project_of
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError
from sqlbaton_compiler.model.graph import Action, Declaration, Foreign, Graph
from sqlbaton_compiler.model.selectors import Selector


def check_project(subject: Subject) -> Findings:
    subject.require_valid_settings()
    if not (graph := subject.known_graph):
        raise CannotCheck("The folder holds no SQL project.", "Name the project's folder.")
    yield from graph.diagnostics
    if not graph.errors:
        profile = f'the profile "{graph.profile}"' if graph.profile else "no profile"
        yield f"It compiles with {profile}. Actions: {len(graph.actions):,}."
        yield from _schedule_faults(graph)


def _schedule_faults(graph: Graph) -> Iterator[Diagnostic]:
    selector = Selector(graph.actions)
    actions = {action.name: action for action in graph.actions}
    schedules = graph.schedules.values()
    if schedules and not any(each.belongs_to(graph.profile) for each in schedules):
        yield no_schedule_fires()
    for name, schedule in graph.schedules.items():
        if not schedule.belongs_to(graph.profile) or schedule.parameters:
            continue
        with suppress(UsageError):  # The compile has reported it.
            chosen = [actions[each] for each in selector.select(schedule.actions, schedule.exclude)]
            if foreign := [a.name for a in chosen if isinstance(a, Foreign) and not a.disabled]:
                message = f'The schedule "{name}" selects what only Dataform can run.'
                fix = f"Add to its exclude: {', '.join(sorted(foreign))}."
                yield Diagnostic(message, fix, code="schedule-cannot-run")
            elif schedule.actions and all(map(_never_runs, chosen)):
                message = f'The schedule "{name}" selects nothing that runs.'
                yield Diagnostic(
                    message, "Change its actions or its exclude.", code="schedule-cannot-run"
                )


def _never_runs(action: Action) -> bool:
    return isinstance(action, Declaration) and not action.freshness


def check_settings(subject: Subject) -> Findings:
    if not (file := subject.known_file):
        needed = subject.known_needs.settings() if subject.known_needs else {"writable_data": []}
        text = tfvars.dump({"repository": "https://HOST/PATH", **needed}).rstrip()
        message = f"There is no {DEFAULT_FILE}, so the defaults are used."
        yield unknown(message, f"Give --settings FILE, or write one that begins:\n{text}")
        return
    yield from file.faults
    if settings := file.settings:
        yield f"Read {file.path}."
        if not settings.operators:
            message = "No operators are set, so only those with wider roles can call the API."
            fix = 'Set operators = ["user:you@example.com"].'
            yield warning(message, fix, file.locate("operators"), code="no-operators")
        if not (settings.alert_emails or settings.alert_channels):
            message, fix = "Nobody would get an alert.", "Set alert_emails or alert_channels."
            yield warning(message, fix, file.locate("alert_emails"), code="no-alerts")


def check_access(subject: Subject) -> Findings:
    """Check that the settings grant everything that the SQL project uses."""
    needs, file, settings = subject.needs, subject.file, subject.settings

    def lacking(message: str, item: str, setting: str, at: Location) -> Diagnostic:
        fix = f"Add {tfvars.literal(item)} to {setting} in {file.path}, and deploy."
        return Diagnostic(
            f"{message}, which {setting} does not cover.", fix, at, code="not-granted"
        )

    if needs.job_project not in subject.job_projects:
        at = file.locate("job_projects")
        yield lacking(f"Jobs run in {needs.job_project}", needs.job_project, "job_projects", at)
    for dataset, path in needs.written.items():
        if not dataset.is_within(settings.writable_data):
            yield lacking(
                f"This writes in {dataset}", str(dataset), "writable_data", Location(path)
            )
    for dataset, path in needs.read.items():
        if not subject.may_read(dataset):
            yield lacking(f"This reads {dataset}", str(dataset), "readable_data", Location(path))
    named = {*subject.job_projects, *settings.writable_data, *settings.readable_data}
    for region, path in needs.regions.items():
        if region.project not in named:
            message = (
                f"This reads the INFORMATION_SCHEMA of {region.project}, which no setting grants."
            )
            fix = f"Grant {' and '.join(subject.bigquery_accounts)} the role that the view needs."
            yield warning(message, fix, Location(path), code="not-granted")
    for used, setting in (
        (needs.reservations, "reservation_projects"),
        (needs.policy_tags, "policy_tag_projects"),
    ):
        for name, path in used.items():
            if project_of(name) not in getattr(settings, setting):
                yield lacking(f"This uses {name}", project_of(name), setting, Location(path))
    for setting in ("writable_data", "readable_data"):
        for data in getattr(settings, setting):
            if data.partition(".")[0] in PUBLIC_PROJECTS:
                message = f"{data} is public, and the deployer cannot grant on it."
                yield Diagnostic(
                    message, "Remove it.", file.locate(setting), code="invalid-setting"
                )
    yield f"Datasets written: {len(needs.written):,}. Only read: {len(needs.read):,}."
