"""Why a job fails, in the user's words rather than DuckDB's."""

import re

from sqlbaton.googlesql.errors import QueryError, Span


class LocalError(QueryError):
    """An error that BigQuery might not give, so a script's exception handler may not catch it."""

    def __init__(self, message: str, span: Span | None = None, code: str = "sql-failed") -> None:
        super().__init__(message, code, span)


class Unsupported(LocalError):
    """A feature that runs on BigQuery alone."""

    def __init__(self, feature: str, span: Span | None = None) -> None:
        advice = "Run this with --warehouse bigquery."
        super().__init__(
            f"The local warehouse does not support {feature}. {advice}", span, "unsupported"
        )
        self.feature = feature


class Stopped(Exception):
    """The job was cancelled."""


# The first pattern that matches DuckDB's message gives BigQuery's.
_SHARED_WITH_BIGQUERY = (
    (r"Could not convert string [\"']sqlbaton:(.*):sqlbaton[\"']", r"\1"),
    (r"executing the UDF: QueryError: (.*?)(?:\n\nAt:|\Z)", r"\1"),
    (r"executing the UDF: OverflowError", "A date, a time or a number is out of range."),
    (r"Division by zero", "division by zero"),
    (r"Overflow in \w+ of \w+(?:\(\d+\))? \((.*?)\)", r"Arithmetic overflow: \1"),
    (r"Overflow (?:in|on) ([\w ]+)", r"Arithmetic overflow in \1"),
    (r"with value (\S+) can't be cast .* INT64", r"INT64 out of range: \1"),
    (r"Could not cast value (\S+) to DECIMAL", r"NUMERIC out of range: \1"),
    (r"More than one row returned by a subq", "Scalar subquery produced more than one element"),
    (r"NOT NULL constraint failed: .*\.([^.\n]+)", r"Required field \1 cannot be null"),
    (r"^(?:Conversion|Out of Range|Invalid Input|Syntax) Error: ([^\n]*)", r"\1"),
)


def restate_error(duckdb_message: str) -> QueryError:
    """Restate a DuckDB error as BigQuery would. An error with no counterpart is `Unsupported`."""
    duckdb_message = duckdb_message.partition("\n\nLINE ")[0]  # The rest quotes DuckDB SQL.
    if own := re.search(
        r"executing the UDF: (?:LocalError|Unsupported): (.*?)(?:\n\nAt:|\Z)",
        duckdb_message,
        re.DOTALL,
    ):
        return LocalError(own[1])
    for pattern, message in _SHARED_WITH_BIGQUERY:
        if match := re.search(pattern, duckdb_message, re.DOTALL):
            return QueryError(match.expand(message))
    kind, _, reason = duckdb_message.partition("\n")[0].partition(" Error: ")
    if kind in ("IO", "Out of Memory", "TransactionContext", "FATAL"):
        return LocalError(f"The local warehouse could not finish: {reason}")
    return Unsupported(f"this form of query ({reason or kind})")
