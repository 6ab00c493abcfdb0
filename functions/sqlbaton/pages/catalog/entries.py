"""The catalog's actions and tables."""

from collections import defaultdict
from collections.abc import Iterable

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.checking.makers import ObjectName
from sqlbaton.analysis.checking.project import is_metadata
from sqlbaton.pages.catalog.facts import facts_of, sql_of
from sqlbaton.pages.catalog.model import Entry
from sqlbaton.pages.labels import labels_of
from sqlbaton.pages.wording import Fact
from sqlbaton_compiler.model.graph import Action, Declaration, Graph, Relation, type_of
from sqlbaton_compiler.model.selectors import Selector
from sqlbaton_compiler.sql.names import Name


class Tables:
    """Gives each table a position: first the actions' tables, then others as they are found."""

    def __init__(self, analysis: Analysis) -> None:
        self.names = [analysis.name_of(action) for action in analysis.graph.actions]
        self._positions = {str(name): position for position, name in enumerate(self.names)}
        for outcome in analysis.outcomes.values():
            for name in _tables_among([*outcome.reads, *outcome.makes]):
                self.position(str(name))

    def position(self, table: str) -> int:
        if table not in self._positions:
            self._positions[table] = len(self.names)
            self.names.append(Name.parse(table))
        return self._positions[table]


def entries_of(analysis: Analysis, tables: Tables) -> list[Entry]:
    graph = analysis.graph
    positions = {action.name: position for position, action in enumerate(graph.actions)}
    others = tables.names[len(graph.actions) :]
    labels = labels_of([*positions, *map(str, others)])
    schedules = _schedules_by_action(graph)
    tests = defaultdict(list)
    for test in graph.tests:
        tests[str(test.subject)].append(test.name)

    def of_action(position: int, action: Action) -> Entry:
        outcome, is_source = analysis.outcomes[action.name], isinstance(action, Declaration)
        read = (tables.position(str(name)) for name in _tables_among(outcome.reads))
        parents = dict.fromkeys([*(positions[name] for name in action.dependencies), *read])
        table, canonical = analysis.name_of(action), str(action.canonical_target)
        has_table = isinstance(action, Declaration | Relation) or table in analysis.readers
        return Entry(
            name=action.name,
            canonical=canonical if canonical != action.name else "",
            label=labels[position],
            dataset=_dataset(table, graph),
            type="source" if is_source else type_of(action),
            parents=tuple(parent for parent in parents if parent != position),
            has_more_columns=has_table and analysis.table(table).is_open,
            disabled=action.disabled,
            description=action.description,
            file=action.file,
            tags=action.tags,
            schedules=() if is_source or action.disabled else tuple(schedules[action.name]),
            reservation=action.reservation or "",
            facts=facts_of(action) + _triggers(table, graph),
            errors=tuple(each.message for each in outcome.faults if each.severity == "error"),
            sql=sql_of(action),
            unit_tests=tuple(tests[action.name]),
        )

    def of_table(position: int, table: Name) -> Entry:
        maker = analysis.catalog.maker(ObjectName("table", table)).action
        outside = "metadata view" if is_metadata(table) else "undeclared source"
        return Entry(
            name=str(table),
            label=table.table if is_metadata(table) else labels[position],
            dataset=_dataset(table, graph),
            type="side table" if maker else outside,
            parents=(positions[maker],) if maker else (),
            has_more_columns=analysis.table(table).is_open,
            facts=_triggers(table, graph),
        )

    return [
        *(of_action(position, action) for position, action in enumerate(graph.actions)),
        *(of_table(position, table) for position, table in enumerate(others, len(positions))),
    ]


def _tables_among(subjects: Iterable[ObjectName]) -> list[Name]:
    return [each.name for each in subjects if each.kind == "table"]


def _dataset(table: Name, graph: Graph) -> str:
    project, dataset, _ = table
    return dataset if project in ("", graph.project) else f"{project}.{dataset}"


def _triggers(table: Name, graph: Graph) -> tuple[Fact, ...]:
    spellings = {str(table), str(table).removeprefix(f"{graph.project}.")}
    started = [name for name, each in graph.schedules.items() if spellings & {*each.when_updated}]
    return (("An update starts", ", ".join(started)),) if started else ()


def _schedules_by_action(graph: Graph) -> dict[str, list[str]]:
    found, selector = defaultdict(list), Selector(graph.actions)
    for name, schedule in graph.schedules.items():
        for action in selector.select(schedule.actions, schedule.exclude):
            found[action].append(name)
    return found
