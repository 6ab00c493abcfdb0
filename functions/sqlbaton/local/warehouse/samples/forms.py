"""The forms that text in a sample can have, and how each is read as a type."""

from enum import Enum

from sqlbaton.googlesql.types import (
    BOOL,
    DATE,
    DATETIME,
    FLOAT64,
    INT64,
    INTERVAL,
    NUMERIC,
    TIME,
    TIMESTAMP,
    Type,
)
from sqlbaton.local.warehouse.sql_types import duckdb_text, stored_type
from sqlbaton.local.warehouse.writer.values import failure


def _up_to(limit: str) -> str:
    """A pattern for the numbers that have as many digits as the limit, and do not exceed it."""
    smaller = (
        rf"{limit[:n]}[{int(n == 0)}-{int(digit) - 1}]\d{{{len(limit) - n - 1}}}"
        for n, digit in enumerate(limit)
        if digit != "0"
    )
    return "|".join([*smaller, limit])


_YEAR = r"([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_TO_12, _PAST_12 = "(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_DATE = rf"{_YEAR}[-/]{_TO_12}[-/]({_TO_12}|{_PAST_12})"
_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_MOMENT = rf"{_DATE}[ T]{_CLOCK}"
_YEAR_AND_CLOCK = rf"\d{{4}}(,? {_CLOCK}( [AaPp][Mm])?)?"
_MONTH = "(?i:jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?"
_MONTH += "|oct(ober)?|nov(ember)?|dec(ember)?)"
_TWINS = "|".join(f"0?{n}[-/.]0?{n}" for n in range(1, 13))
_FRACTION = r"(0|[1-9]\d*)?(\.\d+([eE][+-]?\d+)?|\d[eE][+-]\d+)"
_SPACE = r"[ \x{a0}\x{202f}]"
_AMOUNT = rf"(\d([\d.,']|{_SPACE})*|\.\d+)"
_UNIT = r"([A-Z]{0,2}\p{Sc}|[%‰]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr\.?)"
_INTERVAL = r"([-+]?)(\d+)-(\d+) ([-+]?\d+) ([-+]?)(\d+):(\d+):(\d+(?:\.\d{1,6})?)"


class Form(Enum):
    """A value has the first form whose pattern it matches."""

    INTEGER = r"-?(0|[1-9]\d{0,14})"
    DECIMAL = rf"-?{_FRACTION}"
    ISO_DATE = _DATE
    ISO_DATETIME = _MOMENT
    UTC_TIMESTAMP = rf"{_MOMENT}(Z| UTC)"
    CLOCK = _CLOCK
    TRUE_OR_FALSE = "(?i:true|false)"
    LONG_INTEGER = rf"-?([1-9]\d{{15,17}}|{_up_to(str(2**63 - 1))})|-{2**63}"
    MISSING = r"|NULL|null|NA|N/A|n/a|#N/A|\\N|None"
    NOT_FINITE = "NaN|nan|NAN|[-+]?(?i:inf|infinity)"
    PLUS_INTEGER = r"\+(0|[1-9]\d{0,5})"
    PLUS_DECIMAL = rf"\+{_FRACTION}"
    # A number with a leading zero or plus, or too long for INT64, is an identifier.
    DIGITS = r"[-+]?\d+"
    OTHER_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
    YES_OR_NO = "(?i:t|f|y|n|yes|no)"
    ZONED_TIMESTAMP = rf"{_MOMENT}( ?[+-]\d\d?(:?\d\d)?| [A-Z][a-z]+/[\w/+-]+)"
    WORDED_DATE = rf"(\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?, ){_YEAR_AND_CLOCK}"
    DAY_FIRST = rf"{_PAST_12}[-/.]{_TO_12}[-/.]{_YEAR_AND_CLOCK}"
    MONTH_FIRST = rf"{_TO_12}[-/.]{_PAST_12}[-/.]{_YEAR_AND_CLOCK}"
    SAME_DAY_AND_MONTH = rf"({_TWINS})[-/.]{_YEAR_AND_CLOCK}"
    DAY_OR_MONTH_FIRST = rf"{_TO_12}[-/.]{_TO_12}[-/.]{_YEAR_AND_CLOCK}"
    UNCLEAR_DATE = rf"\d\d?[-/]\d\d?[-/](\d\d|\d{{4}})(,? {_CLOCK}( [AaPp][Mm])?)?"
    DURATION = _INTERVAL
    SPACED_NUMBER = rf"[-+]?\d{{1,3}}(([.']|{_SPACE})\d{{3}})+(\.\d+)?"
    COMMA_NUMBER = rf"[-+]?(\d{{1,3}}((,\d\d)*,\d{{3}}|([.']|{_SPACE})\d{{3}})+([,.]\d+)?|\d+,\d*)"
    QUALIFIED_NUMBER = rf"[<>~≈≤≥]=? ?-?{_AMOUNT}|-?{_AMOUNT}(\*+|kg|[kcm]m|ms)"
    WITH_UNIT = rf"[-+(]?({_UNIT}{_SPACE}*[-+(]?{_AMOUNT}|{_AMOUNT}{_UNIT})[-)]?"
    OF_SPREADSHEET = r"\([\d.,]+\)|[\d.,]+-|#[A-Z/0]+[!?]"
    PLACEHOLDER = (
        rf"(\p{{Sc}}{_SPACE}*)?\p{{Pd}}+|\p{{Sc}}|[%?.]|#+|0000-00-00( 00:00:00)?"
        r"|(?i:n[./]?a\.?|tb[acd]|null|none|nil|unknown|missing)"
    )
    TOTAL = r"(?i:(grand |sub-? ?)?(totals?|sum|summe|gesamt|totale|totaal)( ?:|\s.*)?)"
    WORD = r"\D*"
    OTHER = "(?s:.*)"


# The forms of most values. No two of their patterns match the same value.
COMMON = list(Form)[: list(Form).index(Form.MISSING)]
INTEGERS = (Form.INTEGER, Form.LONG_INTEGER, Form.PLUS_INTEGER)
_WHOLE = (*INTEGERS, Form.DIGITS)
_FINITE = (*_WHOLE, Form.DECIMAL, Form.PLUS_DECIMAL, Form.OTHER_NUMBER)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def _parsed(*days: str) -> str:
    formats = ", ".join(duckdb_text(day + clock) for day in days for clock in _CLOCKS)
    return f"strptime(replace({{0}}, ',', ''), [{formats}])"


def _in_utc(civil: str) -> str:
    return f"make_timestamptz(epoch_us({civil}))"  # Twice as fast as a cast.


def _part(group: int) -> str:
    return f"regexp_extract({{0}}, '{_INTERVAL.replace('{1,6}', '+')}', {group})"


_DAY_FIRST = _parsed("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y")
_LOCAL = {
    Form.WORDED_DATE: _parsed("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y"),
    Form.DAY_FIRST: _DAY_FIRST,
    Form.MONTH_FIRST: _parsed("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"),
    Form.SAME_DAY_AND_MONTH: _DAY_FIRST,
}
_CIVIL = _LOCAL | dict.fromkeys((Form.ISO_DATE, Form.ISO_DATETIME), "{0}::TIMESTAMP")
_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800
# Seconds since the epoch. BigQuery's manual also gives a count of milliseconds as an example.
_EPOCH = f"""make_timestamptz(({{0}}::DECIMAL(30, 6) * CASE
    WHEN {{0}}::DOUBLE >= {_YEAR_1} AND {{0}}::DOUBLE < {_YEAR_10000} THEN 1000000
    WHEN {{0}}::DOUBLE > 0 AND {{0}}::DOUBLE < {_YEAR_10000}000 THEN 1000
    WHEN {{0}} IS NOT NULL THEN {failure("it is not between the years 1 and 9999")} END)::BIGINT)"""
_DURATION = f"""(to_months(({_part(1)} || ({_part(2)}::INT * 12 + {_part(3)}::INT))::INT)
    + to_days({_part(4)}::INT) + to_microseconds(({_part(5)} || (({_part(6)}::BIGINT * 3600
    + {_part(7)}::BIGINT * 60 + {_part(8)}::DECIMAL(20, 6)) * 1000000)::BIGINT)::BIGINT))"""

# For each type, the SQL that reads each form. `{0}` stands for the text.
READINGS: dict[Type, dict[Form, str]] = {
    BOOL: dict.fromkeys((Form.TRUE_OR_FALSE, Form.YES_OR_NO, Form.INTEGER), "{0}::BOOLEAN"),
    INT64: dict.fromkeys(_WHOLE, "{0}::BIGINT"),
    FLOAT64: dict.fromkeys((*_FINITE, Form.NOT_FINITE), "{0}::DOUBLE"),
    NUMERIC: dict.fromkeys(_FINITE, f"{{0}}::{stored_type(NUMERIC)}"),
    DATE: {Form.ISO_DATE: "{0}::DATE"} | {form: f"{sql}::DATE" for form, sql in _LOCAL.items()},
    TIME: {Form.CLOCK: "{0}::TIME"},
    DATETIME: _CIVIL,
    TIMESTAMP: {
        **{form: _in_utc(sql) for form, sql in _CIVIL.items()},
        Form.UTC_TIMESTAMP: _in_utc("replace({0}, 'Z', '')::TIMESTAMP"),
        Form.ZONED_TIMESTAMP: r"regexp_replace(regexp_replace({0}, '([+-])(\d(:\d\d)?)$', '\10\2'),"
        r" ' ([+-])', '\1')::TIMESTAMPTZ",
        **dict.fromkeys(_FINITE, _EPOCH),
    },
    INTERVAL: {Form.DURATION: _DURATION},
}


def matches(text: str, *forms: Form) -> str:
    pattern = "|".join(f"(?:{form.value})" for form in forms)
    return f"regexp_full_match({text}, {duckdb_text(pattern)})"


def tidy_sql(text: str) -> str:
    """SQL that trims the text, and replaces a Unicode minus sign with a hyphen."""
    return f"replace(trim({text}, ' ' || chr(9) || chr(160)), chr(8722), '-')"
