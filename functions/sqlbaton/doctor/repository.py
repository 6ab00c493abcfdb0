"""Checks that the branch can be read and compiled. No stored secret is read."""

import os
import re

from sqlbaton.doctor.checks import CannotCheck, Findings, attempt, unknown, warning
from sqlbaton.doctor.subject import Subject
from sqlbaton.gcp.access import needs_of
from sqlbaton.git.repository import Repository
from sqlbaton.git.source import Source, checked_out
from sqlbaton.service.sandbox import Limits, compile_in_child
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.npm import packages
from sqlbaton_compiler.settings.file_names import MAIN_SETTINGS, PROJECT_FILE

_TOKEN_VARIABLE = "SQLBATON_GIT_TOKEN"
# A token is never sent over the network unencrypted, and an address with a password is not tried.
_MAY_BE_TRIED = re.compile(r"(https://([^/:@]+@)?[\w.-]+|http://127\.0\.0\.1)(:\d{1,5})?/[^?\s]*")


def check_repository(subject: Subject) -> Findings:
    at, settings = subject.file.locate("repository"), subject.settings
    if not _MAY_BE_TRIED.fullmatch(settings.repository):
        raise CannotCheck("The settings give no address to try.")
    try:
        yield from _read_with_least_access(subject)
    except UserError as failure:
        for each in failure.diagnostics:
            if each.code == "repository-unreadable":  # The deployment's network may still reach it.
                yield unknown(each.message, each.fix)
            else:
                yield Diagnostic(each.message, each.fix, at, code=each.code)


def _read_with_least_access(subject: Subject) -> Findings:
    try:
        yield from _read(subject, None)
        return
    except UserError as failure:
        if failure.diagnostics[0].code != "repository-refused":
            raise
    yield from attempt(_stored_token(subject))
    if not (token := os.environ.get(_TOKEN_VARIABLE, "").strip()):
        fix = f"Set {_TOKEN_VARIABLE} to the token, or see the release with --remote."
        raise CannotCheck("The repository is private, or its address is wrong.", fix)
    yield from _read(subject, token)


def _read(subject: Subject, token: str | None) -> Findings:
    settings = subject.settings
    repository = Repository(settings.repository, settings.branch, settings.folder, lambda: token)
    commit = repository.head()
    source = repository.source(commit)
    yield f'The branch "{settings.branch}" is at {commit[:12]}.'
    if not any(name in source.files for name in (*MAIN_SETTINGS, PROJECT_FILE)):
        message = f'The branch has no project in the folder "{settings.folder}".'
        fix = "Set folder to the one that holds workflow_settings.yaml."
        yield Diagnostic(message, fix, subject.file.locate("folder"), code="not-a-project")
    else:
        yield from _compile(subject, source)


def _compile(subject: Subject, source: Source) -> Findings:
    """Compile as a deployment does, with no environment variables, since others can push code."""
    with checked_out(source) as root:
        try:
            packages.install(root, {})
        except UserError as failure:
            reason = failure.diagnostics[0].message
            message = f"The branch's packages cannot be installed here: {reason}"
            raise CannotCheck(message, "See the release with --remote.") from None
        try:
            graph = compile_in_child(root, subject.settings.compile_options(), Limits())
        except UserError as failure:
            for each in failure.diagnostics:
                message = f"The branch does not compile: {each.message}"
                yield Diagnostic(message, each.fix, each.at, code="branch-does-not-compile")
            return
    yield f"It compiles. Actions: {len(graph.actions):,}."
    if (
        subject.known_needs
        and subject.known_graph
        and _checked_facts(graph) != _checked_facts(subject.known_graph)
    ):
        message = "The branch needs other data or schedules than those that were checked."
        fix = "Push your changes, or run the doctor on a checkout of the branch."
        yield warning(message, fix, code="branch-differs")


def _checked_facts(graph: Graph) -> list[object]:
    """Return what the other checks use from a graph, without the files that it comes from."""
    needs = needs_of(graph)
    data = set(needs.written), set(needs.read), set(needs.sources), set(needs.regions)
    others = set(needs.reservations), set(needs.policy_tags)
    return [graph.project, graph.location, graph.schedules, *data, *others]


def _stored_token(subject: Subject) -> Findings:
    secret = f"{subject.settings.prefix}-git-token"
    fix = f"Run `gcloud secrets versions add {secret} --project {subject.project} --data-file -`."
    if not subject.is_deployed():
        message = f"After the first deploy, the secret {secret} needs a token."
        yield warning(message, fix, code="no-git-token")
    elif subject.google.secret_state(subject.project, secret) == "ENABLED":
        yield f"The secret {secret} has a version."
    else:
        yield Diagnostic(
            f"The secret {secret} has no enabled latest version.", fix, code="no-git-token"
        )
