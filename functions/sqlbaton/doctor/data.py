"""Checks what is in BigQuery: datasets and their locations, sources, Sheets and reservations."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sqlbaton.doctor.checks import CannotCheck, Findings, attempt, unknown, warning
from sqlbaton.doctor.cloud_project import no_such_project
from sqlbaton.doctor.roles import datasets_granted
from sqlbaton.doctor.subject import Subject
from sqlbaton.engine.arrival.metadata import GIVE_A_COLUMN
from sqlbaton.gcp.access import REGION_PREFIX, Dataset
from sqlbaton.gcp.failures import ALLOW_DRIVE
from sqlbaton.gcp.reader import Unanswered
from sqlbaton_compiler.model.action_sql import scripts_of
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.graph import Operation, Target
from sqlbaton_compiler.sql.references import tables_read

T = TypeVar("T")

_THREADS = 8
_DRIVE_FILE = re.compile(
    r"https://(?:docs\.google\.com/spreadsheets/(?:u/\d+/)?d/"
    r"|drive\.google\.com/(?:open\?id=|file/d/))([\w-]+)"
)


def check_datasets(subject: Subject) -> Findings:
    needs = subject.needs
    datasets = dict.fromkeys([*needs.written, *needs.read, *datasets_granted(subject)])
    in_order = f"Datasets in order for jobs in {subject.location}"
    yield from _check_each(datasets, lambda dataset: _dataset(subject, dataset), in_order)
    for region, path in needs.regions.items():
        if region.name.casefold() != (wanted := REGION_PREFIX + subject.location.casefold()):
            message = f"This reads {region.name}, and jobs run in {subject.location}."
            fix = f"Read `{wanted}`.INFORMATION_SCHEMA, or change defaultLocation."
            yield Diagnostic(message, fix, Location(path), code="wrong-location")


def _dataset(subject: Subject, dataset: Dataset) -> Findings:
    needs, location = subject.needs, subject.location
    path = needs.written.get(dataset) or needs.read.get(dataset)
    if not (found := subject.google.dataset(dataset)):
        if dataset in datasets_granted(subject):
            message = f"The settings grant on {dataset}, which does not exist."
            fix = f"Run `bq mk --dataset --location {location} {dataset.project}:{dataset.name}`."
            yield Diagnostic(message, fix, Location(subject.file.path), code="missing-dataset")
        elif path and dataset in needs.read:
            message = f"This reads {dataset}, which does not exist."
            yield Diagnostic(message, "Correct the name.", Location(path), code="missing-dataset")
        elif path and not subject.google.has_project(dataset.project):  # A run creates the dataset.
            yield no_such_project(dataset.project, "Correct the name.", Location(path))
        return
    copies = [each.location for each in found.replicas if dataset in needs.read]
    if path and location.casefold() not in map(str.casefold, [found.location, *copies]):
        message = f"{dataset} is in {found.location}, and jobs run in {location}."
        fix = f"Set defaultLocation to {found.location}, or use a dataset in {location}."
        yield Diagnostic(message, fix, Location(path), code="wrong-location")


def check_sources(subject: Subject) -> Findings:
    sources = subject.needs.sources
    yield from _check_each(sources, lambda table: _source(subject, table), "Sources in order")
    actions = subject.known_graph.actions if subject.known_graph else ()
    for action in actions:
        if isinstance(action, Operation) and not action.disabled:
            for sql in scripts_of(action):
                for file in _DRIVE_FILE.findall(sql) if "EXTERNAL" in sql.upper() else ():
                    yield from attempt(_sharing(subject, action.name, file, Location(action.file)))


def _source(subject: Subject, source: Target) -> Findings:
    """Check a table and, if it is a view, the tables behind it."""
    at = Location(subject.needs.sources[source])
    waiting, seen = [source], {source}
    while waiting:
        try:
            found = subject.google.table(table := waiting.pop())
        except Unanswered as failure:
            # An authorised view is meant to hide its tables.
            if table == source or failure.status != 403:
                raise
            continue
        if not found:
            what = "This needs" if table == source else f"The view {source} needs"
            fix = "Correct the name, or create the table before the run."
            yield Diagnostic(
                f"{what} {table}, which does not exist.", fix, at, code="missing-source"
            )
            continue
        if found.external_data_configuration.source_uris and source in subject.needs.timed:
            message = f"{table} is external, so nothing shows when {source} gets data."
            yield Diagnostic(message, GIVE_A_COLUMN, at, code="no-loaded-at")
        for file in _DRIVE_FILE.findall(" ".join(found.external_data_configuration.source_uris)):
            yield from _sharing(subject, str(table), file, at)
        behind = _tables_behind(table, found.view.query)
        yield from _hidden_datasets(subject, table, behind, at)
        waiting += sorted(behind - seen - subject.needs.made)
        seen |= behind


def _tables_behind(view: Target, query: str) -> set[Target]:
    names = (name.within(view.database) for name in tables_read(query))
    return {
        Target(*name) for name in names if name.dataset and re.fullmatch(r"[\w -]+", name.table)
    }


def _hidden_datasets(subject: Subject, view: Target, behind: set[Target], at: Location) -> Findings:
    datasets = {Dataset(each.database, each.schema) for each in behind}
    for dataset in sorted(datasets - {Dataset(view.database, view.schema)}):
        if subject.known_file and not subject.may_read(dataset, through=view):
            message = f"The view {view} reads {dataset}, which readable_data does not cover."
            fix = f'Unless the view is authorised there, add "{dataset}" to readable_data.'
            yield warning(message, fix, at, code="not-granted")


def _sharing(subject: Subject, table: str, file: str, at: Location) -> Findings:
    what, accounts = f"{table} is a file in Google Drive", subject.bigquery_accounts
    share = f"Share https://drive.google.com/open?id={file} with {' and '.join(accounts)}."
    try:
        sharings = subject.google.sharings(file)
    except Unanswered as failure:
        message = f"{what}, whose sharing cannot be read. {failure.diagnostic.message}"
        raise CannotCheck(message, f"{share} {ALLOW_DRIVE}") from None
    kinds = {each.type for each in sharings}
    if "anyone" in kinds or {each.email_address for each in sharings}.issuperset(accounts):
        return
    if not subject.is_deployed():  # The deployment's accounts do not exist yet.
        yield warning(f"{what}, to be shared after the first deploy.", share, at, code="not-shared")
    elif "group" in kinds:
        yield unknown(f"{what}, shared with a group whose members are not known.", share)
    else:
        yield Diagnostic(
            f"{what}, which is not shared with the deployment.", share, at, code="not-shared"
        )


def check_reservations(subject: Subject) -> Findings:
    def exists(name: str) -> Findings:
        if not subject.google.has_reservation(name):
            at = Location(subject.needs.reservations[name])
            fix = "Correct the name, or create the reservation."
            yield Diagnostic(
                f"There is no reservation {name}.", fix, at, code="missing-reservation"
            )

    yield from _check_each(subject.needs.reservations, exists, "Reservations found")


def _check_each(things: Iterable[T], check: Callable[[T], Findings], in_order: str) -> Findings:
    """Check many things in parallel, and count those without a finding."""
    with ThreadPoolExecutor(_THREADS) as pool:
        found = list(pool.map(lambda thing: list(attempt(check(thing), str(thing))), things))
    yield f"{in_order}: {found.count([]):,} of {len(found):,}." if found else "There are none."
    yield from (finding for findings in found for finding in findings)
