"""A fault in an action. It holds no file or line, so it stays valid when lines move."""

from textwrap import shorten
from typing import Literal, NamedTuple

from sqlbaton.analysis.findings import Finding
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.resolver.layout import INGESTION_DATE, INGESTION_TIME
from sqlbaton_compiler.mapping.origins import Origins
from sqlbaton_compiler.model.errors import Diagnostic

# A schema file does not say which of these a table has, so every source is given them all.
PSEUDOCOLUMNS = {INGESTION_TIME.name, INGESTION_DATE.name, "_FILE_NAME", "_TABLE_SUFFIX"}
_MOST_FAULTS = 100  # For each script, since locating a fault searches the whole script.
_ADVICE: dict[str | None, str] = {
    Code.AMBIGUOUS_NAME: "Put its table's name before it.",
    Code.COLUMN_COUNT: "Add or remove columns until the two sides match.",
    Code.DUPLICATE_NAME: "Give one of them another name.",
    Code.INVALID_CAST: "Convert it by way of another type, such as STRING.",
    Code.MISPLACED_AGGREGATE: "Compute it in a subquery, and use that subquery's column here.",
    Code.NO_SIGNATURE: "Check the number and the order of the arguments, or CAST them.",
    Code.NOT_GROUPED: "Add it to GROUP BY, or put it in an aggregate function.",
    Code.TYPE_MISMATCH: "CAST it, or correct the column where it is made.",
    Code.UNKNOWN_FUNCTION: "Use a function of BigQuery's, or create this one first.",
    Code.UNKNOWN_NAME: "Correct the name, or select the column where its table is made.",
    Code.UNKNOWN_TABLE: 'To read one of the project\'s tables, write ${ref("NAME")}.',
}


class InSql(NamedTuple):
    sql: str
    span: Span


class InConfig(NamedTuple):
    key: str
    value: str = ""


class Fault(NamedTuple):
    message: str
    fix: str
    place: InSql | InConfig
    code: str
    severity: Literal["error", "warning"] = "error"

    def finding(self, origins: Origins) -> Finding:
        if isinstance(self.place, InConfig):
            at = origins.setting(*self.place)
        else:
            at = origins.locate(self.place.sql, self.place.span.start, self.place.span.end)
        return Finding.of(Diagnostic(self.message, self.fix, at, self.severity, self.code))


def fault_of(error: QueryError, place: InSql | InConfig) -> Fault:
    inside = f"In {error.within}: " * bool(error.within)
    message = f"{inside}{error.message.rstrip('.')}."
    return Fault(message, error.fix or _advice(error), place, error.code or Code.INVALID_QUERY)


def faults_in(sql: str, errors: list[QueryError]) -> list[Fault]:
    """Convert a script's errors. Those after a syntax error are dropped, as they may be false."""
    faults: list[Fault] = []
    for error in errors:
        span = error.span or Span(0, 0)
        name = sql[span.start : span.end].upper()
        is_repeat = faults and faults[-1].place == (sql, span) and faults[-1].code == error.code
        if is_repeat or (error.code == Code.AMBIGUOUS_NAME and name in PSEUDOCOLUMNS):
            continue
        faults.append(fault_of(error, InSql(sql, span)))
        if error.code == Code.SYNTAX:
            break
    if (rest := len(faults) - _MOST_FAULTS) > 0:
        last = faults[_MOST_FAULTS - 1]
        faults[_MOST_FAULTS - 1 :] = [
            last._replace(message=f"{last.message} {rest:,} more follow.")
        ]
    return faults


def _advice(error: QueryError) -> str:
    names = [name for name, type in error.known.items() if type and name not in PSEUDOCOLUMNS]
    if names:
        return f"The names here are {shorten(', '.join(names), 160, placeholder=' and more')}."
    return _ADVICE.get(error.code, "Correct the SQL here.")
