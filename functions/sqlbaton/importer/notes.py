"""Tells the user what was not carried over, and what to do instead."""

from collections.abc import Iterator

from sqlbaton.importer.resources import Entry, Release, Repository, Resource, Workflow, id_of
from sqlbaton_compiler.model.errors import Diagnostic

_TITLES = {
    Repository: "Repository",
    Release: "Release configuration",
    Workflow: "Workflow configuration",
}
_OWN_ACCOUNTS = (
    "SQL runs as the deployment's accounts, its output bigquery_accounts. Give them any access "
    "that the data settings do not."
)
_GIT_TOKEN = "Store a token that can read the repository in the deployment's git-token secret."
_ONLY_IN_DATAFORM = "It matters only in Dataform."
# Advice for each field that has no equivalent, by the last part of its path.
_INSTEAD = {
    "accountConnector": _GIT_TOKEN,
    "authenticationTokenSecretVersion": _GIT_TOKEN,
    "containingFolder": _ONLY_IN_DATAFORM,
    "defaultNotebookRuntimeOptions": "Only Dataform runs notebooks.",
    "displayName": _ONLY_IN_DATAFORM,
    "endUserAuthConfig": _OWN_ACCOUNTS,
    "gitRepositoryLink": _GIT_TOKEN,
    "kmsKeyName": "A deployment keeps releases and runs under Google's own keys.",
    "labels": "To label BigQuery jobs, give a schedule job_labels.",
    "npmrcEnvironmentVariablesSecretVersion": (
        "Store the token in the deployment's npm-token secret, and call it ${NPM_TOKEN} in .npmrc."
    ),
    "pipelineType": "The folder is taken to hold a Dataform project.",
    "serviceAccount": _OWN_ACCOUNTS,
    "setAuthenticatedUserAdmin": _ONLY_IN_DATAFORM,
    "sshAuthenticationConfig": _GIT_TOKEN,
    "workspaceCompilationOverrides": "For development, add a profile or pass --schema-suffix.",
}


def note(resource: Resource, message: str, fix: str, *, code: str) -> Diagnostic:
    title = f'{_TITLES[type(resource)]} "{id_of(resource.name)}"'
    return Diagnostic(f"{title}: {message}", fix, severity="warning", code=code)


def left_over_notes(entry: Entry) -> Iterator[Diagnostic]:
    """Warn of each field that was not imported. Values are left out, as they may be secret."""
    for path in dict.fromkeys(entry.left_over):
        if instead := _INSTEAD.get(path.rpartition(".")[2]):
            yield note(entry.resource, f"{path} has no equivalent.", instead, code="no-equivalent")
        else:
            message = f"{path} is not a field that SQLBaton knows, and is not imported."
            fix = "Look up in Dataform's reference whether it matters to you."
            yield note(entry.resource, message, fix, code="unknown-field")
