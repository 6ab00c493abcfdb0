"""Checks the parameters of a request against their declared types, so that none can add SQL."""

import json
import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from sqlbaton_compiler.model.errors import UsageError, did_you_mean
from sqlbaton_compiler.model.graph import RunParameter

MAX_CHARACTERS = 256
_MATCH_SECONDS = 0.1

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?(Z|[-+][0-9]{2}(:?[0-9]{2})?)?"
_INTEGER = r"[-+]?[0-9]+"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# Applies on top of any pattern, so that a value cannot end a string, start a comment or hold two
# keywords.
_ONE_WORD = r"(\w+([-.:@/]\w+)*)?"
_ONE_WORD_RULE = "Text from a request is letters, digits and _, with single - . : @ or / between."
_LIST_ADVICE = "For other values, list them as the parameter's choices."
_NEGATED_CLASS = re.compile(r"\[\^(?:[^]\\]|\\.)*+\]")
_ALWAYS_REFUSED = re.compile(r"""[ '"`;%&#]|\\s""")


class _NotOneWord(ValueError):
    pass


def check(spec: Mapping[str, RunParameter], given: Mapping[str, object]) -> dict[str, str]:
    """Return each value as YAML text. A value may be a JSON value or text from a command line."""
    checked = {}
    for name, value in given.items():
        field = f"parameters.{name}"
        if name not in spec:
            fix = did_you_mean(name[:100], spec, "List it under run_parameters in sqlbaton.yaml.")
            message = f"A request may not set {json.dumps(name[:100])}."
            raise UsageError(field, message, fix, code="parameter-not-allowed")
        try:
            checked[name] = _READERS[spec[name].type](value, spec[name])
        except _NotOneWord:
            message = f'"{name}" matches its pattern, but could add SQL. {_ONE_WORD_RULE}'
            raise UsageError(field, message, _LIST_ADVICE, code="invalid-parameter") from None
        except (ValueError, OverflowError):
            raise UsageError(
                field, f'"{name}" must be {_describe_type(spec[name])}.', code="invalid-parameter"
            ) from None
    return checked


def parse_type(written: Any) -> RunParameter:
    """Parse a type as sqlbaton.yaml gives it, or raise ValueError with the problem."""
    match written:
        case "date" | "timestamp" | "integer" | "number" | "boolean":
            return RunParameter(written)
        case [_, *_] if all(type(each) in (str, int, float, date) for each in written):
            choices: Any = (str(each) if isinstance(each, date) else each for each in written)
            return RunParameter("choice", tuple(choices))
        case {"pattern": str(pattern), **others} if not others:
            import regex

            try:
                # `regex` expands a counted repeat in full, so a large count would exhaust memory.
                if any(len(count) > 3 for count in re.findall(r"\{([0-9]+)", pattern)):
                    raise ValueError(f"A value has at most {MAX_CHARACTERS} characters.")
                regex.compile(pattern)
            except regex.error as error:
                raise ValueError(f"This is not a regular expression: {error}.") from error
            return RunParameter("pattern", pattern=pattern)
    raise ValueError("This is not the type of a parameter.")


def pattern_warning(parameter: RunParameter) -> tuple[str, str] | None:
    """Return a warning and its fix if a pattern names a character that is always refused."""
    if found := _ALWAYS_REFUSED.search(_NEGATED_CLASS.sub("", parameter.pattern)):
        message = f'This pattern admits "{found[0]}", which is always refused. {_ONE_WORD_RULE}'
        return message, _LIST_ADVICE
    return None


def _text(value: object, form: str, *types: type) -> str:
    """Return a value as text. It must be a string or one of `types`, and match `form`."""
    if type(value) not in (str, *types):
        raise ValueError
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    if len(text) > MAX_CHARACTERS or not re.fullmatch(form, text):
        raise ValueError
    return text


def _date(value: object, _: RunParameter) -> str:
    return date.fromisoformat(_text(value, _DATE)).isoformat()


def _timestamp(value: object, _: RunParameter) -> str:
    instant = datetime.fromisoformat(_text(value, _DATE + _TIME))
    return instant.replace(tzinfo=instant.tzinfo or UTC).astimezone(UTC).isoformat()


def _integer(value: object, _: RunParameter) -> str:
    number = int(_text(value, _INTEGER, int))
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return str(number)


def _number(value: object, parameter: RunParameter) -> str:
    text = _text(value, _NUMBER, int, float)
    if re.fullmatch(_INTEGER, text):
        return _integer(text, parameter)
    if not math.isfinite(float(text)):
        raise ValueError
    return repr(float(text))


def _boolean(value: object, _: RunParameter) -> str:
    return _text(value, "(?ai)true|false", bool).lower()


def _choice(value: object, parameter: RunParameter) -> str:
    if type(value) in (str, int, float):
        for choice in sorted(parameter.choices, key=lambda choice: choice != value):
            if value in (choice, str(choice)):
                return json.dumps(choice, ensure_ascii=False)
    raise ValueError


def _matching(value: object, parameter: RunParameter) -> str:
    import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

    text = _text(value, "(?s).*")
    try:
        matches = regex.fullmatch(parameter.pattern, text, timeout=_MATCH_SECONDS)
    except TimeoutError:
        raise ValueError from None
    if not matches:
        raise ValueError
    if not re.fullmatch(_ONE_WORD, text):
        raise _NotOneWord
    return json.dumps(text, ensure_ascii=False)


_READERS: dict[str, Callable[[Any, RunParameter], str]] = {
    "date": _date,
    "timestamp": _timestamp,
    "integer": _integer,
    "number": _number,
    "boolean": _boolean,
    "choice": _choice,
    "pattern": _matching,
}


def _describe_type(parameter: RunParameter) -> str:
    return {
        "date": "a date, such as 2026-01-31",
        "timestamp": "a timestamp, such as 2026-01-31T08:00:00Z",
        "integer": "a whole number of 64 bits",
        "number": "a finite number",
        "boolean": "true or false",
        "choice": f"one of {', '.join(map(str, parameter.choices))}",
        "pattern": f"text of at most {MAX_CHARACTERS} characters that matches {parameter.pattern}",
    }[parameter.type]
