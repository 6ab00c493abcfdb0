"""The command that shows the rows that failed an assertion."""

import shlex

from sqlbaton.engine.state.history import RunReport
from sqlbaton_compiler.sql.quoting import quote_name


def rows_command(assertion: str, run: RunReport) -> str:
    """Write the command that reads the assertion's view, in the warehouse that the run used.

    On BigQuery the command needs no project folder. The view gives the rows that fail at present.
    """
    words = ["--profile", run.profile] if run.profile and not run.commit else []
    if words or run.warehouse != "duckdb":  # A flag may have overruled the profile's warehouse.
        words += ["--warehouse", run.warehouse]
    if run.warehouse != "duckdb":
        words += ["--default-database", run.project] if run.project else []
        words += ["--default-location", run.location] if run.location else []
    words.append(f"SELECT * FROM {quote_name(assertion)}")
    return shlex.join(["sqlbaton", "query", *words, *([run.folder] if run.folder else [])])
