"""Turns what went wrong in JavaScript into diagnostics that point into the user's files."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.files.lines import Lines
from sqlbaton_compiler.javascript import v8
from sqlbaton_compiler.javascript.drafts import Draft, Fault, Outcome, Place
from sqlbaton_compiler.javascript.sources import Sources
from sqlbaton_compiler.model.errors import MAX_COMPARISONS, Diagnostic, Location, did_you_mean
from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.sqlx.config_items import REFERENCE_KEYS, config_of, key_path
from sqlbaton_compiler.sqlx.script import CONFIG_LINE, js_blocks_of, source_lines

_MAX_FAULTS = 1000
_MAX_CONFIGS = 200  # After reading this many, keys in JavaScript files are only searched for.


class _ConfigLines(NamedTuple):
    """The first line on which a config has each key, and each name of another action."""

    of_keys: dict[tuple[str, ...], int]
    of_references: dict[tuple[str, ...], int]


class Locator:
    """Finds the line of the user's file behind a place in a script."""

    def __init__(self, project: Folder, sources: Sources) -> None:
        self.project = project
        self.sources = sources
        self._source_lines: dict[str, Callable[[int], int]] = {}
        self._lines = cache(lambda file: Lines(sources.texts[file]))
        self._configs: dict[tuple[str, int], _ConfigLines] = {}

    def place(self, place: Place, *near: str, is_reference: bool = False) -> Location:
        """`near` is a path of keys in the config there, or the name that a reference gives."""
        file, line = place
        if file.endswith(".sqlx") and self.project.has(file) and file not in self.sources.faults:
            line = self._source_line(file, line or CONFIG_LINE)
        if near and (config := self._config_at(file, line or 1)):
            found = (config.of_references if is_reference else config.of_keys).get(key_path(near))
            if found:
                return self.project.locate(file, found)
        return self.project.locate(file, line or 1, *near)

    def draft(self, draft: Draft, *near: str) -> Location:
        """Return where an action is defined or, with `near`, where its config has that key."""
        return self.place(draft.origin, *near)

    def _source_line(self, file: str, line: int) -> int:
        if file not in self._source_lines:
            script = self.sources.by_path[file].text
            self._source_lines[file] = source_lines(self.project.read(file), script)
        return self._source_lines[file](line)

    def _config_at(self, file: str, line: int) -> _ConfigLines | None:
        is_sqlx = file.endswith(".sqlx")
        place = file, 1 if is_sqlx else line
        text = self.sources.texts.get(file)
        if text and place not in self._configs and (is_sqlx or len(self._configs) < _MAX_CONFIGS):
            self._configs[place] = _config_lines(file, text, self._lines(file), line)
        return self._configs.get(place)


def _config_lines(file: str, text: str, lines: Lines, line: int) -> _ConfigLines:
    config = _ConfigLines({}, {})
    for item in config_of(file, text, lines.start_of(line)):
        if item.is_key:
            config.of_keys.setdefault(item.path, lines.line_at(item.start))
        if item.path and item.path[0] in REFERENCE_KEYS:
            config.of_references.setdefault((item.text,), lines.line_at(item.start))
    return config


def diagnose(outcome: Outcome, locator: Locator) -> list[Diagnostic]:
    diagnosis = _Diagnosis(outcome, locator)
    faults = sorted(dict.fromkeys(outcome.faults), key=lambda fault: fault.origin[0])
    diagnostics = [each for fault in faults[:_MAX_FAULTS] for each in diagnosis.of(fault)]
    if len(faults) > _MAX_FAULTS:
        message = f"{len(faults) - _MAX_FAULTS:,} more errors are not shown."
        diagnostics.append(Diagnostic(message, "Fix these first.", code="too-many-errors"))
    return diagnostics


class _Diagnosis:
    def __init__(self, outcome: Outcome, locator: Locator) -> None:
        self._outcome = outcome
        self._locator = locator
        self._suggestions: dict[str, str] = {}

    def of(self, fault: Fault) -> Sequence[Diagnostic]:
        if fault.unreadable in self._locator.sources.faults:
            return self._locator.sources.faults[fault.unreadable]
        if found := self._syntax_errors.get((fault.unparsed, fault.returned)):
            at, message = found
            if fault.returned:
                return [Diagnostic(fault.message, fault.fix, at, code=fault.code)]
            return [
                Diagnostic(
                    message,
                    "Correct the JavaScript on this line or just before.",
                    at,
                    code="javascript-syntax",
                )
            ]

        own = [frame for frame in fault.frames if not frame[0].startswith("node_modules/")]
        # One call runs a whole SQLX config, so `near` is more exact than that call's frame.
        is_in_config = bool(own) and own[0][0].endswith(".sqlx") and own[0][1] == CONFIG_LINE
        near = [fault.near] if fault.near and (is_in_config or not own) else []
        is_reference = fault.code in ("unknown-ref", "ambiguous-ref")
        at = self._locator.place(own[0] if own else fault.origin, *near, is_reference=is_reference)
        fix = self._suggest(fault.unknown) if fault.unknown else fault.fix or _advice(fault)
        caller = next((frame for frame in own if frame[0].startswith("definitions/")), None)
        if caller and caller[0] != at.file:
            fix += f" It was reached from {self._locator.place(caller)}."
        return [Diagnostic(fault.message, fix, at, code=fault.code)]

    def _suggest(self, name: str) -> str:
        advice = "Define it, or declare it if something else fills it."
        drafts = self._outcome.drafts
        if name not in self._suggestions:
            if len(self._suggestions) * len(drafts) > MAX_COMPARISONS:
                return advice
            targets = (draft.canonical for draft in drafts if not draft.test)
            tasks = (draft.task for draft in drafts if draft.task)
            known = (".".join(str(each).split(".")[-1 - name.count(".") :]) for each in targets)
            self._suggestions[name] = did_you_mean(name, [*known, *tasks], advice)
        return self._suggestions[name]

    @cached_property
    def _syntax_errors(self) -> dict[tuple[str, str], tuple[Location, str]]:
        """Send each script to V8 again, which gives a syntax error's line only for direct input."""
        keys = {(fault.unparsed, fault.returned) for fault in self._outcome.faults} - {("", "")}
        scripts = {key: self._script_to_check(*key) for key in keys}
        if not scripts:
            return {}
        project, found = self._locator.project, {}
        errors = v8.syntax_errors(scripts.values())
        for (key, script), error in zip(scripts.items(), errors, strict=True):
            if error:
                file, (line, message) = "".join(key), error
                if file.endswith(".sqlx"):
                    line = source_lines(project.read(file), script)(line)
                found[key] = project.locate(file, line), message
        return found

    def _script_to_check(self, unparsed: str, returned: str) -> str:
        if returned:  # Outside a function, the `return` is a syntax error.
            jinja = self._locator.sources.parameters.has_jinja
            return js_blocks_of(lexer.parse(self._locator.project.read(returned), jinja=jinja))
        return f"(function(){{{self._locator.sources.by_path[unparsed].text}\n}})"


def _advice(fault: Fault) -> str:
    if fault.kind == "ReferenceError":
        return "Check its spelling, or define it in a js block or a file of includes/."
    if fault.kind == "RangeError" and len(set(fault.frames)) < len(fault.frames):
        return "Look for a function that calls itself without end."
    return "Correct the JavaScript on this line, or what it is given."
