"""The commands and flags of Dataform's command line that SQLBaton refuses, and why."""

import click

_CREDENTIALS = (
    "SQLBaton keeps no credentials in a project. Run `gcloud auth application-default login`,"
    " or name a key file in GOOGLE_APPLICATION_CREDENTIALS."
)
REFUSED = {
    "init-creds": _CREDENTIALS,
    "install": "Each compile fetches the packages that package.json names.",
    "--action-retry-limit": (
        "A job that fails with a transient error is tried up to four times, if that is safe."
        " List other scripts that may be repeated under `idempotent` in sqlbaton.yaml."
    ),
    "--credentials": _CREDENTIALS,
    "--emit-lineage": (
        "No OpenLineage events are sent. `sqlbaton lineage` traces a column through a project."
    ),
    "--iceberg": (
        "The starter project has no Iceberg settings. Run `init` without it, then add"
        " defaultIcebergConfig to workflow_settings.yaml."
    ),
    "--jit-timeout": "Only Dataform's service runs just-in-time actions.",
    "--job-prefix": "SQLBaton chooses job ids so that no write happens twice. Use --job-labels.",
    "--version": "It goes before the command: `sqlbaton --version`.",
}


def refuse_if_unsupported(word: str, context: click.Context) -> None:
    if reason := REFUSED.get(word):
        raise click.UsageError(f"SQLBaton does not take Dataform's {word}. {reason}", context)
