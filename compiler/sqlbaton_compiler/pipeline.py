"""Turns a configured project's definitions into its graph."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import chain

from msgspec import Struct

from sqlbaton_compiler.actions.checks import (
    check_actions,
    check_negative_values,
    check_tests,
    check_undefined,
)
from sqlbaton_compiler.actions.maker import ActionCache, ActionMaker
from sqlbaton_compiler.javascript.drafts import Entry, Outcome
from sqlbaton_compiler.javascript.entries import read_entries
from sqlbaton_compiler.javascript.evaluation import Evaluation, WarmContext
from sqlbaton_compiler.javascript.faults import Locator, diagnose
from sqlbaton_compiler.javascript.sources import Sources
from sqlbaton_compiler.javascript.traces import source_map_of
from sqlbaton_compiler.javascript.unread import unread_definitions
from sqlbaton_compiler.jinja.presets import Presets, written_in
from sqlbaton_compiler.jinja.templates import Setup, Stopped, Templates
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import Action, Declaration, Graph, PythonTask, Target, UnitTest
from sqlbaton_compiler.model.source_map import SourceMap
from sqlbaton_compiler.model.time_limit import working_on
from sqlbaton_compiler.policies.applying import with_policies
from sqlbaton_compiler.policies.reservations import assigned_rules
from sqlbaton_compiler.sayn.linking import TaskActions
from sqlbaton_compiler.sayn.listings import TaskFiles
from sqlbaton_compiler.sayn.python_code import PythonCode
from sqlbaton_compiler.sayn.reader import TaskReader
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.settings.file_names import PROJECT_FILE
from sqlbaton_compiler.settings.naming import Naming
from sqlbaton_compiler.sqlx.rendering import SqlxParameters


class DraftedProject(Struct):
    """The result of reading a project and running its code. The graph is built from this."""

    sources: Sources
    entries: list[Entry]
    outcome: Outcome
    tasks: TaskActions
    python: PythonCode
    naming: Naming
    jinja_reads_clock: bool
    jinja_includes: set[str]
    diagnostics: list[Diagnostic]
    action_cache: ActionCache = {}


def compile_graph(
    configuration: Configuration,
    diagnostics: list[Diagnostic],
    with_map: bool,
    warm: WarmContext | None = None,
) -> tuple[Graph, DraftedProject]:
    """Compile once or, in two rare cases, twice.

    Jinja runs before JavaScript has declared anything, so `src` may have added a suffix to the name
    of a declaration, which takes none. Or a warning about compiled SQL may need the source map.
    """

    def attempt(declared: frozenset[Target], with_map: bool) -> tuple[Graph, DraftedProject]:
        drafted = ProjectReader(configuration, declared, diagnostics, warm).read_all(with_map)
        return graph_of(drafted, configuration, diagnostics, with_map), drafted

    before = len(diagnostics)
    graph, drafted = attempt(frozenset(), with_map)
    needs_map = not with_map and any(each.code == "undefined-in-sql" for each in diagnostics)
    if (declared := _renamed_declarations(drafted.naming, graph)) or needs_map:
        del diagnostics[before:]
        return attempt(declared, with_map or needs_map)
    return graph, drafted


class ProjectReader:
    """The first half of a compile, in which the project's code runs."""

    def __init__(
        self,
        configuration: Configuration,
        declared: frozenset[Target],
        diagnostics: list[Diagnostic],
        warm: WarmContext | None,
    ) -> None:
        self._warm = warm
        self._configuration = configuration
        self._project = project = configuration.project
        self._diagnostics = diagnostics
        self._naming = _naming_of(configuration, declared)
        options, file, sayn = configuration.options, configuration.file, configuration.sayn
        limits = options.time_limit_seconds, options.memory_limit_mb
        setup = Setup(project, configuration.parameters, self._naming, *limits)
        self._templates = (
            Templates(setup, warm.answers, warm.meanwhile) if warm else Templates(setup)
        )
        self._presets = Presets(
            written_in(sayn.keys.presets, sayn.part) | written_in(file.keys.presets, file.part)
        )
        self._python = PythonCode(project)
        self._parameters = SqlxParameters(
            configuration, self._presets, self._templates, diagnostics
        )

    def read_all(self, with_map: bool) -> DraftedProject:
        project, diagnostics, templates = self._project, self._diagnostics, self._templates
        before = len(diagnostics)
        diagnostics += self._presets.faults()
        with self._jinja():
            # Python reads the files, and renders their Jinja.
            tasks = self._read_tasks()
            evaluation = Evaluation(project, self._parameters, diagnostics, self._warm)
            definitions = evaluation.definitions
            entries = [*read_entries(project, definitions, diagnostics), *tasks.entries()]
            diagnostics += unread_definitions(project, definitions, entries)

            # JavaScript names, renders and links every action, and gives a draft of each.
            outcome = evaluation.run(self._configuration, entries, with_map)
        return DraftedProject(
            evaluation.sources,
            entries,
            outcome,
            tasks,
            self._python,
            self._naming,
            templates.reads_clock,
            templates.included,
            diagnostics[before:],
        )

    def reread(self, paths: Collection[str], earlier: Sources) -> Sources:
        """Read those files again, and keep the earlier version of the others."""
        self._parameters.inherit(earlier.parameters, changed=paths)
        with self._jinja():
            return earlier.reread(paths, self._project, self._parameters)

    @contextmanager
    def _jinja(self) -> Iterator[None]:
        try:
            with closing(self._templates):
                yield
        except Stopped as stopped:
            raise UserError(stopped.diagnostic) from stopped

    def _read_tasks(self) -> TaskActions:
        configuration, templates, python = self._configuration, self._templates, self._python
        files = TaskFiles(configuration, self._presets, templates, python, self._diagnostics)
        tasks = []
        for listing in files.listings():
            try:
                with working_on(listing.keys.locate().file):
                    reader = TaskReader(listing, self._project, templates, self._naming)
                    tasks.append(reader.read(python))
            except UserError as error:
                self._diagnostics += error.diagnostics
                files.broken.add(listing.name)
        return TaskActions(tasks, files.broken, self._naming, configuration.parameters)


def graph_of(
    drafted: DraftedProject,
    configuration: Configuration,
    diagnostics: list[Diagnostic],
    with_map: bool,
) -> Graph:
    """The second half of a compile: Python turns the drafts into actions, and checks them."""
    project, sources, outcome = configuration.project, drafted.sources, drafted.outcome
    locator = Locator(project, sources)
    diagnostics += sources.warnings
    diagnostics += diagnose(outcome, locator)

    maker = ActionMaker(configuration.settings, locator, diagnostics)
    drafts = [draft for draft in outcome.drafts if not draft.test]
    test_drafts = [draft for draft in outcome.drafts if draft.test]
    actions = maker.actions(drafts, drafted.action_cache)
    actions = drafted.tasks.linked(actions, drafts, sources.parameters.uses, diagnostics)
    tests = tuple(map(maker.unit_test, test_drafts))
    source_map = SourceMap()
    if with_map:
        source_map = source_map_of(outcome.drafts, drafted.entries, sources, project)
    texts = chain(sources.all_text(), (entry.sql or "" for entry in drafted.entries if entry.task))
    task_files = (project.read(e.config["filename"]) for e in drafted.entries if e.task and e.sql)
    as_written = chain(sources.texts.values(), task_files)

    def locate(index: int) -> Location:
        return locator.draft(drafts[index])

    diagnostics += check_actions(actions, locate)
    diagnostics += check_negative_values(
        actions, configuration.parameters.values, as_written, locate
    )
    diagnostics += check_undefined(actions, texts, source_map)
    diagnostics += check_tests(tests, lambda index: locator.draft(test_drafts[index]))

    graph = _graph(configuration, drafted, actions, tests, source_map)
    assigned = assigned_rules(
        outcome.assignments, actions, graph.location, locator.place, diagnostics
    )
    with working_on(PROJECT_FILE if project.has(PROJECT_FILE) else ""):
        return with_policies(graph, configuration, assigned, diagnostics)


def _graph(
    configuration: Configuration,
    drafted: DraftedProject,
    actions: tuple[Action, ...],
    tests: tuple[UnitTest, ...],
    source_map: SourceMap,
) -> Graph:
    settings, parameters = configuration.settings, configuration.parameters
    has_python = any(isinstance(action, PythonTask) for action in actions)
    recorded = [*configuration.run_parameters, *configuration.options.parameters]
    return Graph(
        project=settings.default_database,
        location=settings.default_location,
        actions=actions,
        tests=tests,
        source_map=source_map,
        settings=settings,
        profile=configuration.profiles.name,
        warehouse=configuration.warehouse,
        run_parameters=configuration.run_parameters,
        parameters=parameters.as_json(recorded),
        price_per_tib=configuration.price_per_tib,
        python=drafted.python.files() if has_python else {},
        reads_clock=drafted.outcome.reads_clock
        or drafted.jinja_reads_clock
        or (has_python and bool(parameters.defaulted)),
    )


def _renamed_declarations(naming: Naming, graph: Graph) -> frozenset[Target]:
    if not naming.renamed:
        return frozenset()
    declared = (action.target for action in graph.actions if isinstance(action, Declaration))
    return frozenset(naming.renamed.intersection(declared))


def _naming_of(configuration: Configuration, declared: frozenset[Target]) -> Naming:
    sayn, layer = configuration.sayn, configuration.profiles.setting("from_prod")
    return Naming(
        settings=configuration.settings,
        production=configuration.unprofiled,
        from_prod=(layer and layer.keys.from_prod) or (),
        connection=sayn.connection,
        other_connections=frozenset(sayn.keys.required_credentials) - {sayn.connection},
        declared=declared,
    )
