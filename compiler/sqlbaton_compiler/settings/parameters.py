"""Works out the value of each parameter from all the places that can set it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Literal

from msgspec import to_builtins

from sqlbaton_compiler.model.errors import Diagnostic, did_you_mean
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.profiles import Profiles

DATES = ("start_dt", "end_dt")


@dataclass(frozen=True)
class Parameters:
    values: dict[str, Any]  # Includes Dataform's vars.
    built_in: dict[str, Any]  # start_dt, end_dt and full_load, unless `values` hides them.
    defaulted: frozenset[str]  # The built-ins that were not set, and so may differ in another run.

    def as_json(self, names: Iterable[str]) -> dict[str, Any]:
        every = self.built_in | self.values
        return {name: to_builtins(every[name]) for name in names if name in every}


def resolve(
    declared: Mapping[str, Any],
    profiles: Profiles,
    options: CompileOptions,
    diagnostics: list[Diagnostic],
) -> Parameters:
    """Apply the profile, the environment and the flags, in that order, to the declared values."""
    values = dict(declared)
    for layer in profiles.layers:
        is_chosen = layer.name == profiles.name
        for name, value in (layer.keys.parameters or {}).items():
            if name not in declared and name not in DATES:
                part = layer.part.at("parameters", name)
                problem = undeclared(name, declared)
                severity: Literal["error", "warning"] = "error" if is_chosen else "warning"
                diagnostics.append(part.fault(*problem, severity, code="unknown-parameter"))
            elif is_chosen:
                values[name] = value
    known = [*declared, *options.vars, *DATES]
    # The environment's names are often in capitals, and on Windows always.
    spelled = {name.casefold(): name for name in known} | {name: name for name in known}
    environment = {
        spelled.get(name) or spelled.get(name.casefold(), name): text
        for name, text in options.environment_parameters.items()
    }
    values |= _parse_values(
        environment, declared, known, " It is set in the environment.", diagnostics
    )
    values |= options.vars
    values |= {name: day for name in DATES if (day := getattr(options, name))}
    values |= _parse_values(options.parameters, declared, known, "", diagnostics)
    return _with_built_ins(values, {*declared, *options.vars}, options, diagnostics)


def undeclared(name: str, declared: Collection[str]) -> tuple[str, str]:
    """Return the message and the fix for a parameter that is not declared."""
    advice = 'Give it a default under "parameters", in sqlbaton.yaml or project.yaml.'
    fix = did_you_mean(name, [*declared, *DATES], advice)
    return f'The project declares no parameter "{name}".', fix


def _parse_values(
    texts: Mapping[str, str],
    declared: Mapping[str, Any],
    known: Collection[str],
    origin_note: str,
    diagnostics: list[Diagnostic],
) -> Iterator[tuple[str, Any]]:
    for name, text in texts.items():
        from sqlbaton_compiler.files import yaml_syntax

        if name not in known:
            message, fix = undeclared(name, known)
            diagnostics.append(Diagnostic(message + origin_note, fix, code="unknown-parameter"))
            continue
        try:
            value, node = yaml_syntax.parse(text, dates=True)
            # Plain text is kept as written, since YAML would take the # of "Team #1" for a comment.
            is_plain = isinstance(value, str) and not getattr(node, "style", None)
            yield name, text if is_plain or not node else value
        except (yaml_syntax.BadYaml, RecursionError):
            if isinstance(declared.get(name), str):
                yield name, text
            else:
                message = f'The value of the parameter "{name}" is not YAML.{origin_note}'
                fix = "If it is text, put it in quotes."
                diagnostics.append(Diagnostic(message, fix, code="invalid-parameter"))


def _with_built_ins(
    values: dict[str, Any],
    declared: Collection[str],
    options: CompileOptions,
    diagnostics: list[Diagnostic],
) -> Parameters:
    now = options.now.astimezone(UTC) if options.now.tzinfo else options.now
    days = dict.fromkeys(DATES, date.fromordinal(max(1, now.toordinal() - 1)))
    defaulted = {*DATES} if options.full_load else {*DATES, "full_load"}
    for name in DATES:
        if name in declared:  # A declared parameter of this name need not be a date.
            given = _day(values[name])
        elif name not in values:
            continue
        elif not (given := _day(written := values.pop(name))):
            message = f'{name} cannot be "{written}".'
            diagnostics.append(Diagnostic(message, "Write YYYY-MM-DD.", code="invalid-date"))
        if given:
            days[name] = given
            defaulted.remove(name)
    if days["start_dt"] > days["end_dt"] and not any(name in declared for name in DATES):
        message = f"start_dt, {days['start_dt']}, is after end_dt, {days['end_dt']}."
        fix = "Give both, in order. Each defaults to yesterday."
        diagnostics.append(Diagnostic(message, fix, code="invalid-date"))
    return Parameters(values, days | {"full_load": options.full_load}, frozenset(defaulted))


def _day(value: object) -> date | None:
    try:
        return None if isinstance(value, datetime | int) else date.fromisoformat(str(value))
    except ValueError:
        return None
