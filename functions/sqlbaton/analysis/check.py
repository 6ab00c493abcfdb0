"""Resolves a whole project with no warehouse. Lineage, diff and the editor all start from here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

from sqlbaton.analysis.checking.actions import Extent, Outcome, check_action
from sqlbaton.analysis.checking.catalog import ActionCatalog, is_same
from sqlbaton.analysis.checking.faults import Fault
from sqlbaton.analysis.checking.jobs import Job, resolve_jobs, scripts_of
from sqlbaton.analysis.checking.makers import Change, ObjectName, changes_by, makers_of
from sqlbaton.analysis.checking.project import ProjectCatalog, is_metadata
from sqlbaton.analysis.checking.unit_tests import TestChecker
from sqlbaton.analysis.findings import Finding, in_order
from sqlbaton.analysis.sources import Sources, no_sources
from sqlbaton.googlesql.catalog import UNLISTED, Table, TableColumn
from sqlbaton.googlesql.errors import Code
from sqlbaton_compiler.mapping.origins import origins_of
from sqlbaton_compiler.model.graph import Action, ColumnDoc, Declaration, Graph, UnitTest
from sqlbaton_compiler.sql.names import Name

_NAME_CODES = (Code.UNKNOWN_NAME, Code.UNKNOWN_FIELD)
_TYPE_CODES = (Code.TYPE_MISMATCH, Code.NO_SIGNATURE, Code.INVALID_CAST, Code.INVALID_LAYOUT)
_SAMPLES_NAMED = 3
_SAMPLE_ADVICE = (
    " The source's columns were guessed from {}."
    " If the SQL is right, declare the columns in a .schema.json file, or run `sqlbaton pull`."
)


class Checked(NamedTuple):
    """How much of an action could be checked, and the known columns of its table."""

    checked: Extent
    columns: tuple[TableColumn, ...]


class Analysis:
    """The result of a check. Findings are located in files only on request."""

    def __init__(self, graph: Graph, catalog: ProjectCatalog) -> None:
        self.graph = graph
        self.catalog = catalog
        self.outcomes = catalog.outcomes  # By the name of each action.
        self._ignored = set(graph.unchecked)

    @cached_property
    def findings(self) -> list[Finding]:
        return self.findings_about(self.outcomes)

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.severity == "error"]

    def findings_about(self, actions: Collection[str]) -> list[Finding]:
        """Return the findings of these actions, of their unit tests, and of unreadable samples."""
        tests = (test for test in self.graph.tests if str(test.subject) in actions)
        found = [*self.findings_of(actions), *(f for t in tests for f in self.findings_of_test(t))]
        self.read_samples()
        return in_order([*found, *map(Finding.of, self.catalog.faults)])

    def findings_of(self, actions: Iterable[str]) -> list[Finding]:
        """Return the findings of these actions alone, without those that `check.ignore` selects."""
        outcomes = (self.outcomes[name] for name in actions if name not in self._ignored)
        located = (self._locate(each.action, self._with_sample_advice(each)) for each in outcomes)
        return in_order(finding for found in located for finding in found)

    def findings_of_test(self, test: UnitTest) -> list[Finding]:
        subject = str(test.subject)
        if test.disabled or subject in self._ignored:
            return []
        checker = TestChecker(
            self.catalog.find, lambda name: self.checked(name).columns, self.graph.project
        )
        faults = checker.own_faults(test)
        has_errors = self.has_errors(subject) or any(each.severity == "error" for each in faults)
        if not has_errors and self.outcomes.keys() >= test.inputs.keys():
            faults += checker.query_faults(test)
        return in_order(self._locate(test, faults))

    def has_errors(self, action: str) -> bool:
        return any(fault.severity == "error" for fault in self.outcomes[action].faults)

    def read_samples(self) -> None:
        """Read every declaration's sample, even if no action reads the table."""
        for action in self.graph.actions:
            if isinstance(action, Declaration):
                self.catalog.schema(self.name_of(action))

    def name_of(self, action: Action) -> Name:
        """Return the fully qualified name of an action's table."""
        return action.target.path.within(self.graph.project)

    def table(self, name: Name) -> Table:
        """Return a table as its readers see it. An open table may have unknown columns too."""
        found = self.catalog.find(ObjectName("table", name))
        assert isinstance(found, Table)
        return found

    def checked(self, name: str) -> Checked:
        outcome = self.outcomes[name]
        own = ObjectName("table", self.name_of(outcome.action))
        is_source = isinstance(outcome.action, Declaration)
        table = self.table(own.name) if is_source else outcome.makes.get(own)
        extent = "none" if name in self._ignored else outcome.checked
        if not isinstance(table, Table):
            return Checked(extent, ())
        columns = tuple(c for c in table.columns if not c.is_hidden and c.name != UNLISTED)
        return Checked("full" if is_source and columns else extent, columns)

    def docs(self, name: Name) -> list[ColumnDoc]:
        """Return a table's column docs from its config, and then from its schema file."""
        action = self.actions_by_table.get(name)
        is_made = self.catalog.maker(ObjectName("table", name)).action
        schema = None if is_made else self.catalog.schema(name)
        return [*(action.columns if action else ()), *(schema.docs if schema else ())]

    def jobs(self, action: Action, scripts: list[str] | None = None) -> list[Job]:
        """Resolve an action again to get its trees. `scripts` replaces the action's own SQL."""
        if action.disabled and scripts is None:
            return []
        lookup = partial(self.catalog.find, reader=action.name)
        catalog = ActionCatalog(lookup, self.graph.project, action.default_dataset)
        return list(resolve_jobs(scripts_of(action) if scripts is None else scripts, catalog))

    def open_sources(self, actions: Iterable[str]) -> list[Name]:
        """Return the sources that these actions read and that have no sample."""
        read = {each for name in actions for each in self.outcomes[name].reads}
        outside = (s.name for s in read if s.kind == "table" and not self.catalog.maker(s).action)
        unknown = {n for n in outside if not (is_metadata(n) or self.catalog.schema(n))}
        return sorted(unknown - self.catalog.unreadable)

    @cached_property
    def actions_by_table(self) -> dict[Name, Action]:
        return {self.name_of(action): action for action in self.graph.actions}

    @cached_property
    def readers(self) -> dict[Name, list[str]]:
        """For each table or routine, the actions that name it, directly or through a routine."""
        readers = defaultdict(list)
        for name, outcome in self.outcomes.items():
            for subject in outcome.reads:
                readers[subject.name].append(name)
        return dict(readers)

    @cached_property
    def wildcards(self) -> list[Name]:
        return [name for name in self.readers if name.table.endswith("*")]

    def _with_sample_advice(self, outcome: Outcome) -> list[Fault]:
        """Name the samples behind each fault that a wrongly inferred column could cause."""
        faults = []
        for fault in outcome.faults:
            files = []
            if fault.code in _NAME_CODES:
                files = self._inferred_samples(outcome)
            elif fault.code in _TYPE_CODES:  # A type passes through any number of tables.
                files = self._inferred_samples_upstream[outcome.action.name]
            if named := " and ".join(files[:_SAMPLES_NAMED]):
                fault = fault._replace(fix=fault.fix + _SAMPLE_ADVICE.format(named))
            faults.append(fault)
        return faults

    def _inferred_samples(self, outcome: Outcome) -> list[str]:
        """List the sample files that an action reads and whose columns were inferred from rows."""
        schemas = (self.catalog.schemas.get(each.name) for each in outcome.reads)
        return [each.inferred_from for each in schemas if each and each.inferred_from]

    @cached_property
    def _inferred_samples_upstream(self) -> dict[str, list[str]]:
        """For each action, the first few such files that it reads directly or through others."""
        found: dict[str, list[str]] = {}
        for name, outcome in self.outcomes.items():  # Each action comes after its inputs.
            inputs = (found.get(self.catalog.maker(each).action, ()) for each in outcome.reads)
            files = dict.fromkeys(chain(self._inferred_samples(outcome), *inputs))
            found[name] = list(files)[:_SAMPLES_NAMED]
        return found

    def _locate(self, subject: Action | UnitTest, faults: Iterable[Fault]) -> list[Finding]:
        if not faults:
            return []
        origins = origins_of(subject, self.graph.source_map)
        return [fault.finding(origins) for fault in faults]


class Checker:
    """Checks a graph. A later check resolves only the actions whose SQL or inputs have changed."""

    def __init__(self, sources: Sources = no_sources) -> None:
        self.sources = sources
        self._project = ""
        self._outcomes: dict[str, Outcome] = {}
        self._changes: dict[str, list[Change]] = {}

    def check(
        self,
        graph: Graph,
        only: Collection[str] | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Analysis:
        """Check every action, or `only` some actions and their upstream actions.

        `meanwhile` is called before each action, and may raise to cancel. The actions that were
        already checked are kept for the next call.
        """
        earlier = self._outcomes if graph.project == self._project else {}
        actions = {action.name: action for action in graph.actions}
        kept = {
            name: outcome
            for name, action in actions.items()
            if (outcome := earlier.get(name))
            and (outcome.action is action or outcome.action == action)
        }
        changes = {
            name: self._changes[name] if name in kept else changes_by(action, graph.project)
            for name, action in actions.items()
        }
        catalog = ProjectCatalog(makers_of(graph.actions, changes, graph.project), self.sources)
        wanted = [name for name in actions if only is None or name in only]
        try:
            _CheckPass(graph.project, actions, catalog, kept).run(wanted, meanwhile)
        finally:
            self._project, self._changes = graph.project, changes
            self._outcomes = kept | catalog.outcomes
        return Analysis(graph, catalog)


class _CheckPass:
    """Checks each action after the actions that create its inputs, even undeclared inputs."""

    def __init__(
        self,
        project: str,
        actions: dict[str, Action],
        catalog: ProjectCatalog,
        kept: dict[str, Outcome],
    ) -> None:
        self._project = project
        self._actions = actions
        self._catalog = catalog
        self._kept = kept
        self._started: set[str] = set()  # In a cycle, an unfinished action's table is open.

    def run(self, wanted: Iterable[str], meanwhile: Callable[[], None]) -> None:
        for first in wanted:
            stack = [self._visit(first)] if first not in self._started else []
            while stack:  # A chain of actions may be deeper than Python's own stack.
                meanwhile()
                if (needed := next(stack[-1], None)) is None:
                    stack.pop()
                elif needed in self._actions and needed not in self._started:
                    stack.append(self._visit(needed))

    def _visit(self, name: str) -> Iterator[str]:
        """Yield each action that must be checked first, and then record this action's outcome."""
        self._started.add(name)
        action, catalog = self._actions[name], self._catalog
        yield from action.dependencies
        outcome = self._kept.get(name)
        while True:
            if not (outcome and self._is_current(outcome)):
                outcome = self._check(action)
            makers = (catalog.maker(subject).action for subject in outcome.reads)
            if not (waiting := [each for each in makers if each and each not in self._started]):
                break
            yield from waiting
        catalog.outcomes[name] = outcome

    def _is_current(self, outcome: Outcome) -> bool:
        """Whether every table and routine that the action read is unchanged since the outcome."""
        return all(
            is_same(definition, self._catalog.find(subject, outcome.action.name))
            for subject, definition in outcome.reads.items()
        )

    def _check(self, action: Action) -> Outcome:
        if action.disabled:
            return Outcome(action, "none", {}, {})
        return check_action(action, partial(self._catalog.find, reader=action.name), self._project)
