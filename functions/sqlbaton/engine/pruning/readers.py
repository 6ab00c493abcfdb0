"""Finds the tables that a project still reads or writes, even through views and routines."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial

from sqlbaton.engine.planning.inspector import sources_of
from sqlbaton.engine.ports import Rejected, TableInfo, Warehouse, routine_sql
from sqlbaton.engine.pruning.holdings import Holding
from sqlbaton_compiler.model.action_sql import scripts_of, tables_changed
from sqlbaton_compiler.model.graph import Action, Foreign, Graph, Operation, PythonTask, Target
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references


class _Definitions:
    """Reads each view and routine once. A table that is known to have no query is not read."""

    def __init__(self, warehouse: Warehouse, holdings: Iterable[Holding]) -> None:
        self._plain = {each.target for each in holdings if each.listed.type == "table"}
        self._describe = cache(warehouse.describe)
        self._routine = cache(partial(routine_sql, warehouse))

    def table(self, target: Target) -> TableInfo | None:
        with suppress(Rejected):
            return None if target in self._plain else self._describe(target)
        return None

    def routine(self, target: Target) -> str | None:
        return self._routine(target)


def has_a_table(action: Action) -> bool:
    is_only_a_name = isinstance(action, Operation) and not action.has_output
    return bool(action.target.schema) and not is_only_a_name


def users_of(
    tables: Collection[Target], graph: Graph, warehouse: Warehouse, holdings: Collection[Holding]
) -> dict[Target, str]:
    """Name, for each table that is still in use, one action or file that uses it."""
    by_name = defaultdict(list)
    for table in tables:
        by_name[table.name.casefold()].append(table)
    users: dict[Target, str] = {}
    definitions = _Definitions(warehouse, holdings)
    listed = {each.target.path for each in holdings}
    for action in graph.actions if tables else ():
        for name in _used_by(action, graph.project, definitions):
            alike = tables if name.table.endswith("*") else by_name.get(name.table.casefold(), ())
            if name in listed:  # A table has this exact spelling, so no other is meant.
                alike = [each for each in alike if each.path == name]
            users |= {t: action.name for t in alike if t not in users and name.may_mean(t.path)}
    # Python's reads are known only when it runs, so any mention of a name counts as a use.
    code = {f"python/{path}": text for path, text in graph.python.items()}
    code |= {each.name: each.contents for each in graph.actions if isinstance(each, Foreign)}
    for user, text in code.items():
        words = by_name.keys() & re.findall(r"\w+", text.casefold())
        users |= {table: user for word in words for table in by_name[word] if table not in users}
    return users


def _used_by(action: Action, project: str, definitions: _Definitions) -> Iterator[Name]:
    dataset, scripts = action.default_dataset, list(scripts_of(action))
    yield from (each.path for each in tables_changed(action, project))
    # The stored view of a declaration or a disabled action may read tables that no file names.
    named = [str(action.target)] if has_a_table(action) else []
    if isinstance(action, PythonTask):
        named += action.tables.get("src", {}).values()
    scripts += (f"SELECT 1 FROM {Name.parse(name).sql}" for name in named)
    for sql in scripts:
        yield from (each.name.within(project, dataset) for each in references(sql))
        yield from (each.path for each in sources_of(sql, project, dataset, definitions).tables)
