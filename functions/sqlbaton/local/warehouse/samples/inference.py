"""Infers the type of text from its forms. Text that could be read in two ways is an error."""

from collections.abc import Sequence

from sqlbaton.googlesql.types import BOOL, DATE, FLOAT64, INT64, STRING, TIME, TIMESTAMP, Type
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.forms import INTEGERS, READINGS, Form, matches, tidy_sql
from sqlbaton.local.warehouse.samples.staging import quoted
from sqlbaton.local.warehouse.samples.survey import Finding, is_prose
from sqlbaton.local.warehouse.sql_types import stored_type
from sqlbaton.local.warehouse.writer.values import Value

_FRACTIONS = {Form.DECIMAL, Form.PLUS_DECIMAL, Form.NOT_FINITE}
_DATES = {*READINGS[DATE], Form.DAY_OR_MONTH_FIRST, Form.UNCLEAR_DATE}
_MOMENTS = {*_DATES, Form.ISO_DATETIME, Form.UTC_TIMESTAMP, Form.ZONED_TIMESTAMP}
# Each type, and the forms that give it when there are no others.
_INFERRED = {
    BOOL: {Form.TRUE_OR_FALSE},
    INT64: set(INTEGERS),
    FLOAT64: {Form.INTEGER, Form.PLUS_INTEGER, *_FRACTIONS},
    TIME: {Form.CLOCK},
    TIMESTAMP: _MOMENTS,
}
# Numbers that nothing can read without a guess.
_FORMATTED = {
    Form.COMMA_NUMBER: "a number whose separators could mean two things. Write it like 1234.5",
    Form.WITH_UNIT: "a number with a currency or a percent sign. Write it like 1234.5",
    Form.OF_SPREADSHEET: "a spreadsheet's way to write a negative or an error. Write it like -2.5",
}
# Forms that are text in a column of their own, but a mistake among numbers or dates.
_STRAYS = {
    Form.SPACED_NUMBER: _FORMATTED[Form.COMMA_NUMBER],
    Form.QUALIFIED_NUMBER: "a number with a mark or a unit. Write it like 1234.5",
    Form.PLACEHOLDER: "where the other rows have values. Leave the cell empty",
    Form.TOTAL: "as a row of totals would. Remove the row",
    Form.WORD: "above numbers, as a row of units would. Remove the row",
}


def infer_type(name: str, findings: Sequence[Finding], is_quoted: bool) -> Type:
    """The type of an undeclared column. In JSON, a column of only values like "$9" is text."""
    if any(map(is_prose, findings)):
        return STRING
    values = [each for each in findings if each.form is not Form.MISSING]
    odd = [each for each in values if each.form in _FORMATTED or each.form in _STRAYS]
    plain = [each for each in values if each not in odd]
    type = _common_type(plain)
    formatted = next((each for each in odd if each.form in _FORMATTED), None)
    if formatted and (type in (INT64, FLOAT64) or not (is_quoted or _has_more_than_numbers(plain))):
        raise _unclear(name, formatted, _FORMATTED[formatted.form])
    if not odd or type == STRING:
        return type
    may_be_unit = type in (INT64, FLOAT64) and not is_quoted and plain[-1].last_row > 2
    labels = {Form.TOTAL} if is_quoted else set()
    if any(each.form in labels or (each.form is Form.WORD and not may_be_unit) for each in odd):
        return STRING
    raise _unclear(name, odd[0], (_FORMATTED | _STRAYS)[odd[0].form])


def has_local_dates(findings: Sequence[Finding]) -> bool:
    return any(each.form in _DATES and each.form is not Form.ISO_DATE for each in findings)


def is_text(findings: Sequence[Finding]) -> bool:
    """Whether a STRING column has any value other than an empty cell or a placeholder."""
    return any(each.form not in (Form.MISSING, Form.PLACEHOLDER) for each in findings)


def read_as(type: Type, text: str, name: str, findings: Sequence[Finding]) -> Value:
    """The SQL that reads the text, with no step that its forms do not need."""
    readings = READINGS[type]
    if type.kind in ("DATE", "DATETIME", "TIMESTAMP"):
        readings = readings | _date_order(readings, name, findings)
    forms = {each.form for each in findings}
    for each in findings:
        is_unreadable = each.form not in readings or (type == DATE and each.has_time)
        if is_unreadable and each.form is not Form.MISSING:
            raise LocalError(
                f"column {name} is declared as {type}, but holds {quoted(each.example)} in data "
                f"row {each.first_row}. Correct the value, or the type in the .schema.json file"
            )
    if any(each.is_untidy for each in findings):
        text = tidy_sql(text)
    by_sql: dict[str, list[Form]] = {}
    for form in (form for form in Form if form in forms and form in readings):
        by_sql.setdefault(readings[form].format(text), []).append(form)
    if len(by_sql) == 1 and Form.MISSING not in forms:
        return Value(next(iter(by_sql)), type)
    cases = " ".join(f"WHEN {matches(text, *some)} THEN {sql}" for sql, some in by_sql.items())
    return Value(f"CASE {cases} END" if cases else f"NULL::{stored_type(type)}", type)


def _common_type(findings: Sequence[Finding]) -> Type:
    forms = {each.form for each in findings}
    if forms <= {Form.PLUS_INTEGER}:  # Such as dialling codes.
        return STRING
    if Form.LONG_INTEGER in forms and forms & _FRACTIONS and forms <= {*INTEGERS, *_FRACTIONS}:
        return FLOAT64
    type = next((type for type, fitting in _INFERRED.items() if forms <= fitting), STRING)
    return DATE if type == TIMESTAMP and not any(each.has_time for each in findings) else type


def _has_more_than_numbers(findings: Sequence[Finding]) -> bool:
    return any(each.form not in READINGS[FLOAT64] for each in findings)


def _date_order(
    readings: dict[Form, str], name: str, findings: Sequence[Finding]
) -> dict[Form, str]:
    """How to read 01/02/2026, judged by the column's other dates."""
    found = {each.form: each for each in reversed(findings)}
    orders = [form for form in found if form in (Form.DAY_FIRST, Form.MONTH_FIRST)]
    fix = "Write it like 2026-01-31"
    if unclear := found.get(Form.UNCLEAR_DATE) or (len(orders) > 1 and found[orders[0]]):
        raise _unclear(
            name, unclear, f"a date whose order of day, month and year is unclear. {fix}"
        )
    if not orders and (either := found.get(Form.DAY_OR_MONTH_FIRST)):
        raise _unclear(name, either, f"a date that could have its day or its month first. {fix}")
    return {Form.DAY_OR_MONTH_FIRST: readings[orders[0]]} if orders else {}


def _unclear(name: str, finding: Finding, what: str) -> LocalError:
    return LocalError(
        f"in data row {finding.first_row}, column {name} holds {quoted(finding.example)}, {what}, "
        "or declare the column a STRING in the sample's .schema.json file"
    )
