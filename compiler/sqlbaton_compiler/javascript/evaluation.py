"""Runs a project's includes and definitions, and returns drafts of its actions."""

from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC
from posixpath import dirname
from typing import NamedTuple

import msgspec

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.javascript import v8
from sqlbaton_compiler.javascript.built_ins import with_needed_built_ins
from sqlbaton_compiler.javascript.drafts import Draft, Entry, Job, Outcome, Outline, Read, Source
from sqlbaton_compiler.javascript.sources import Sources
from sqlbaton_compiler.jinja.reuse import Answers
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError, shown_line
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.npm.packages import Packages
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.sqlx.rendering import SqlxParameters

_MAX_ROUNDS_FOR_PRESETS = 5
_MODULES_PER_BATCH = 200


class WarmContext(NamedTuple):
    """What a warm compiler passes to a compile. See warm/."""

    earlier: Sources | None
    answers: Answers
    may_download: bool
    meanwhile: Callable[[], None]  # Called often while the project's code runs. Raises to cancel.


class Evaluation:
    """Reads a project's sources, and runs them.

    V8 cannot read files, so it is given the usual ones: those in the root, definitions/, includes/
    and the packages of package.json. If the code requires another file, it runs again with more.
    """

    def __init__(
        self,
        project: Folder,
        parameters: SqlxParameters,
        diagnostics: list[Diagnostic],
        warm: WarmContext | None,
    ) -> None:
        self._project = project
        self._warm = warm
        self._packages = Packages(project, {}, diagnostics, not warm or warm.may_download)
        self._folders = {"definitions", "includes", "node_modules", ".."}
        self.definitions = project.files("definitions")
        self._includes = project.files("includes")
        self.sources = Sources(project, parameters, warm and warm.earlier)
        self.sources.add_project_files(project.files(recursive=False))
        self.sources.add_project_files(self.definitions + self._includes)
        self._add_packages(self._packages.declared())

    def run(self, configuration: Configuration, entries: list[Entry], with_map: bool) -> Outcome:
        job = _job(configuration, self.sources, self._includes + self.definitions, entries)
        job.with_map, job.with_outline = with_map, bool(self._warm)

        def granting(reads: Collection[Read]) -> Outcome:
            job.granted = sorted(reads)
            return self._run_until_supplied(job, configuration.options)

        return with_needed_built_ins(granting(()), granting)

    def _run_until_supplied(self, job: Job, options: CompileOptions) -> Outcome:
        presets, rounds_for_presets = self.sources.parameters, 0
        while True:
            modules = list(self.sources.by_path.values())
            meanwhile = self._warm and self._warm.meanwhile
            outcome = _run(job, modules, self.sources.texts, options, meanwhile)
            self._add_folders(outcome.missed_folders)
            self._add_packages(outcome.missed_packages)
            presets.add_presets(outcome.missed_presets)
            if len(self.sources.by_path) > len(modules):
                continue
            if not outcome.missed_presets:
                return outcome
            if (rounds_for_presets := rounds_for_presets + 1) > _MAX_ROUNDS_FOR_PRESETS:
                message = "An action with a preset gets another name each time that it is defined."
                raise UserError(
                    Diagnostic(message, "Give it a name that is not random.", code="unstable-name")
                )

    def _add_folders(self, names: list[str]) -> None:
        for name in sorted(set(names) - self._folders):
            self._folders.add(name)
            if name and not name.startswith("."):
                self.sources.add_project_files(self._project.files(name))

    def _add_packages(self, names: list[str]) -> None:
        for place, folder in self._packages.add(names).items():
            self.sources.add_package(folder, place)
        for name, fault in self._packages.unavailable.items():
            self.sources.faults[f"node_modules/{name}"] = (fault,)


def run_alone(
    paths: Collection[str],
    configuration: Configuration,
    sources: Sources,
    entries: list[Entry],
    whole: Outcome,
    meanwhile: Callable[[], None],
) -> Outcome:
    """Run the includes and those files. The whole project's outline stands in for the others."""
    shared = [path for path in sources.by_path if path in paths or not path.endswith(".sqlx")]
    run = sorted(path for path in shared if path in paths or path.startswith("includes/"))
    job = _job(configuration, sources, run, [each for each in entries if each.type == "output"])
    job.with_map = job.with_outline = True
    job.granted = whole.granted
    defined, outline = set(job.definitions), whole.outline
    job.others = Outline([row for row in outline.rows if row.file not in defined], outline.broken)
    modules = [sources.by_path[path] for path in shared]
    return _run(job, modules, sources.texts, configuration.options, meanwhile)


def _job(
    configuration: Configuration, sources: Sources, paths: list[str], entries: list[Entry]
) -> Job:
    now, parameters = configuration.options.now, configuration.parameters
    scripts = [path for path in paths if path.endswith((".js", ".sqlx"))]
    includes = (path for path in scripts if path.startswith("includes/"))
    return Job(
        now_ms=int((now if now.tzinfo else now.replace(tzinfo=UTC)).timestamp() * 1000),
        settings=configuration.settings,
        includes=[path for path in includes if path[-3:] == ".js" and dirname(path) == "includes"],
        definitions=[path for path in scripts if path.startswith("definitions/")],
        entries=entries,
        presets=sources.parameters.configs,
        built_in=parameters.built_in,
        defaulted=sorted(parameters.defaulted),
        is_plain=not configuration.declares_parameters,
        with_map=False,
    )


def _run(
    job: Job,
    modules: list[Source],
    texts: Mapping[str, str],
    options: CompileOptions,
    meanwhile: Callable[[], None] | None,
) -> Outcome:
    """Run a job on V8. `texts` are the files as written, to quote the line that passed a limit."""
    limits = options.time_limit_seconds, options.memory_limit_mb
    try:
        return _decode(v8.run(_encode(job, modules), *limits, meanwhile))
    except v8.Stopped as stopped:
        fix = "Look here, and in what this file calls, for a loop or a recursion that never ends."
        at = Location(stopped.file) if stopped.file else None
        if stopped.offset and (written := texts.get(stopped.file)):
            line = written.count("\n", 0, stopped.offset) + 1
            at = Location(stopped.file, line, source_line=shown_line(written.split("\n")[line - 1]))
        raise UserError(
            Diagnostic(f"The project's JavaScript {stopped}.", fix, at, code="javascript-limit")
        ) from stopped
    except (msgspec.DecodeError, RecursionError) as error:
        message = f"The project's JavaScript gave a result that cannot be read: {error}."
        fix = "Look for code that replaces a built-in, such as JSON.stringify."
        raise UserError(Diagnostic(message, fix, code="javascript-result")) from error


def _encode(job: Job, modules: list[Source]) -> Iterator[bytes]:
    """Yield the job, and then its modules in batches, which reach V8 faster than one text."""
    try:
        yield msgspec.json.encode(job)
        for start in range(0, len(modules), _MODULES_PER_BATCH):
            yield msgspec.json.encode(modules[start : start + _MODULES_PER_BATCH])
    except UnicodeEncodeError as error:
        message = f"{error.object[:200]!a} is not valid Unicode."
        raise UserError(
            Diagnostic(message, "Write names and values in UTF-8.", code="invalid-unicode")
        ) from error


def _decode(parts: Iterator[bytes]) -> Outcome:
    """The first part is the outcome without its drafts. The others have a draft on each line."""
    outcome = msgspec.json.decode(next(parts, b""), type=Outcome)
    decoder = msgspec.json.Decoder(Draft)
    for part in parts:
        outcome.drafts += decoder.decode_lines(part)
    return outcome
