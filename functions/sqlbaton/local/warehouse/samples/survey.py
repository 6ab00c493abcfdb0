"""Finds which forms the text of a sample has, in a few queries however many columns there are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.samples.forms import COMMON, Form, matches, tidy_sql
from sqlbaton.local.warehouse.samples.staging import ROW, STAGED

_FIRST_ROWS = 100
_FORMS = list(Form)


class Cells(NamedTuple):
    """The text of a column, or of a field within one."""

    sql: str  # Over the staged table.
    is_list: bool  # Whether each row has a list of values.


class Finding(NamedTuple):
    """The values of one form."""

    form: Form
    has_time: bool
    is_untidy: bool
    example: str  # The value in `first_row`.
    first_row: int
    last_row: int  # Exact only for an uncommon form.


def survey(texts: Sequence[Cells], connection: Connection) -> list[list[Finding]]:
    """Classify the first rows, and then only the later values that have other forms."""
    findings: list[list[Finding]] = [[] for _ in texts]
    if not texts:
        return findings
    _classify(dict(enumerate(texts)), f"{ROW} <= {_FIRST_ROWS}", (), findings, connection)
    if not connection.execute(f"SELECT 1 FROM {STAGED} WHERE {ROW} > {_FIRST_ROWS} LIMIT 1"):
        return findings
    alike: defaultdict[tuple[Form, ...], dict[int, Cells]] = defaultdict(dict)
    for position, found in enumerate(findings):
        if not any(map(is_prose, found)):
            seen = {each.form for each in found}
            alike[tuple(form for form in COMMON if form in seen)][position] = texts[position]
    for known, group in alike.items():
        _classify(group, f"{ROW} > {_FIRST_ROWS}", known, findings, connection)
    return findings


def is_prose(finding: Finding) -> bool:
    """Whether the finding makes its column text. A word in only the first row may be a unit."""
    return finding.form is Form.OTHER or (finding.form is Form.WORD and finding.last_row > 1)


def _classify(
    texts: Mapping[int, Cells],
    rows: str,
    known: Sequence[Form],
    findings: list[list[Finding]],
    connection: Connection,
) -> None:
    # A form's pattern is anchored, so the tests that fail do so at once.
    tests = " ".join(f"WHEN {matches('tidy', form)} THEN {n}" for n, form in enumerate(_FORMS))
    is_new = f"NOT {matches('cell', *known)}" if known else "cell IS NOT NULL"
    found = connection.execute(
        f"""SELECT position, CASE {tests} END, contains(tidy, ':'), bool_or(tidy <> cell),
            arg_min(tidy, {ROW}), min({ROW}) AS first_row, max({ROW})
        FROM (SELECT *, {tidy_sql("cell")} AS tidy FROM ({_cells(texts, rows)}) WHERE {is_new})
        GROUP BY ALL ORDER BY first_row, 2"""
    )
    for position, form, *facts in found:
        findings[position].append(Finding(_FORMS[form], *facts))


def _cells(texts: Mapping[int, Cells], rows: str) -> str:
    """A query with a row for each value."""
    queries = []
    for is_list in (False, True):
        if some := {n: text.sql for n, text in texts.items() if text.is_list == is_list}:
            cells = (
                f"unnest({list(some)}) AS position, unnest([{', '.join(some.values())}]) AS cell"
            )
            query = f"SELECT {ROW}, {cells} FROM {STAGED} WHERE {rows}"
            spread = f"SELECT {ROW}, position, unnest(cell) AS cell FROM ({query})"
            queries.append(spread if is_list else query)
    return " UNION ALL ".join(queries)
