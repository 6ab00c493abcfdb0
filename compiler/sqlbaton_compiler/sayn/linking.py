"""Adds tasks to the graph: as entries before JavaScript runs, and with their edges afterwards."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from sqlbaton_compiler.actions.configs import listed
from sqlbaton_compiler.javascript.drafts import Draft, Entry
from sqlbaton_compiler.model.errors import MAX_COMPARISONS, Diagnostic, Location, did_you_mean
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    BaseAction,
    Operation,
    PythonTask,
    Relation,
    Target,
)
from sqlbaton_compiler.sayn.keys import PythonKeys, SqlKeys
from sqlbaton_compiler.sayn.reader import Task
from sqlbaton_compiler.sayn.tables import config_of_table
from sqlbaton_compiler.settings.naming import Naming, Use
from sqlbaton_compiler.settings.parameters import Parameters
from sqlbaton_compiler.sql.tokens import splice


class TaskActions:
    def __init__(
        self, tasks: Iterable[Task], broken: set[str], naming: Naming, parameters: Parameters
    ) -> None:
        self._tasks = {task.name: task for task in tasks}
        self._broken = broken
        self._naming = naming
        self._parameters = parameters

    def entries(self) -> Iterator[Entry]:
        outputs = {task.name: self._tables(task.uses, "out") for task in self._tasks.values()}
        written = Counter(table for tables in outputs.values() for table in tables)
        for table in written:  # So that `ref` finds it.
            yield Entry("output", ("", None), table.name, _dataset_keys(table))
        written.update(task.table for task in self._tasks.values() if task.table)
        for task in self._tasks.values():
            yield self._entry(task, outputs[task.name], written)

    def _entry(self, task: Task, outputs: list[Target], written: Counter[Target]) -> Entry:
        keys, known = task.keys, self._tasks.keys()
        config: dict[str, Any] = {
            "filename": task.file,
            "tags": listed(keys.tags),
            "description": keys.description,
            "disabled": keys.disabled,
            "reservation": keys.reservation,
            "dependencies": [
                name
                for name in listed(keys.parents or ())
                if name not in known and name not in self._broken
            ],
        }
        type, name = "assertion", task.name.replace(".", "_")
        if isinstance(keys, SqlKeys):
            config["postOperations"] = [hook.sql for hook in keys.post_hook]
        if isinstance(keys, SqlKeys) and task.table:
            type, name = keys.materialisation, task.table.name
            config |= _dataset_keys(task.table) | config_of_table(keys)
        else:
            settings = self._naming.settings
            own = Target(settings.default_database, settings.default_schema, name)
            if written[own] > (own in outputs):  # Another task's table has the name.
                name += "_task"
            if keys.type != "test":
                type, config["hasOutput"] = "operations", name == own.name and own in outputs
        return Entry(type, (task.at.file, task.at.line), name, config, task.sql, task=task.name)

    def linked(
        self,
        actions: Sequence[Action],
        drafts: Sequence[Draft],
        uses_by_file: Mapping[str, list[Use]],
        diagnostics: list[Diagnostic],
    ) -> tuple[Action, ...]:
        """Add the edges of `parents`, `src` and `out`, and the fields that only tasks have."""
        if not self._tasks and not any(uses_by_file.values()):
            return tuple(actions)
        uses = [self._uses_of(draft, uses_by_file) for draft in drafts]
        tasks = {
            a.name: self._tasks[d.task] for a, d in zip(actions, drafts, strict=True) if d.task
        }
        by_task = {task.name: name for name, task in tasks.items()}
        writers = self._writers(actions, uses)
        names = {action.name for action in actions}
        if not self._broken:
            diagnostics += self._warn_of_unknown_sources(actions, uses, writers)
        linked = []
        for action, own in zip(actions, uses, strict=True):
            task = tasks.get(action.name)
            parents = listed(task.keys.parents or ()) if task else ()
            read = self._names(own, "src")
            if not task and not (isinstance(action, Assertion) and action.parent):
                # Like `src`, `ref` waits for every action that writes the table.
                read += action.dependencies
            dependencies = [
                *(name for name in action.dependencies if name in names),
                *(by_task[name] for name in parents if name in by_task),
                *(each for name in read for each in writers.get(name, ()) if each != action.name),
            ]
            action = structs.replace(action, dependencies=tuple(dict.fromkeys(dependencies)))
            if isinstance(action, Assertion) and (owner := tasks.get(str(action.parent))):
                action = structs.replace(action, group=owner.group)
            linked.append(self._with_task_fields(action, task) if task else action)
        return tuple(linked)

    def _uses_of(self, draft: Draft, by_file: Mapping[str, list[Use]]) -> list[Use]:
        if draft.task:
            return self._tasks[draft.task].uses
        return [] if draft.check else by_file.get(draft.origin[0], [])

    def _writers(self, actions: Sequence[Action], uses: list[list[Use]]) -> dict[str, list[str]]:
        writers: dict[str, list[str]] = defaultdict(list)
        for action, own in zip(actions, uses, strict=True):
            if not isinstance(action, Operation) or action.has_output:
                writers[action.name].append(action.name)
            for name in self._names(own, "out"):
                writers[name].append(action.name)
        return dict(writers)

    def _warn_of_unknown_sources(
        self, actions: Sequence[Action], uses: list[list[Use]], writers: Mapping[str, list[str]]
    ) -> Iterator[Diagnostic]:
        """Warn of a source that no action writes, as SAYN does. A misspelt name loses its edge."""
        warned: set[str] = set()
        for action, own in zip(actions, uses, strict=True):
            for name in self._names(own, "src"):
                if name in writers or name in warned:
                    continue
                fix = "If something else fills it, declare it in definitions/."
                if len(warned) * len(writers) < MAX_COMPARISONS:
                    fix = _nearest_table(name, writers, fix)
                warned.add(name)
                message = f'No action makes {name}, which "{action.canonical_target.name}" reads.'
                yield Diagnostic(
                    message, fix, Location(action.file), "warning", code="unknown-source"
                )

    def _with_task_fields(self, action: Action, task: Task) -> Action:
        settings = self._naming.settings
        home = self._naming.final(Target(settings.default_database, settings.default_schema, ""))
        is_moved = home.database != settings.default_database
        action = structs.replace(
            action,
            task=task.name,
            group=task.group,
            default_dataset=f"{home.database}.{home.schema}" if is_moved else home.schema,
            failure_spares_children=task.keys.on_fail == "no_skip",
        )
        if isinstance(action, Relation) and action.increment:
            increment = structs.replace(action.increment, strategy="delete_insert")
            return structs.replace(action, increment=increment)
        if isinstance(action, Relation) and action.type == "view" and home.schema:
            query = _with_dataset(action.build.query, action.default_dataset)
            return structs.replace(action, build=structs.replace(action.build, query=query))
        if isinstance(action, Assertion) and home.schema:  # An assertion runs as a view.
            return structs.replace(
                action, query=_with_dataset(action.query, action.default_dataset)
            )
        if isinstance(task.keys, PythonKeys):
            return self._python_task(action, task, task.keys)
        return action

    def _python_task(self, action: Action, task: Task, keys: PythonKeys) -> PythonTask:
        from sqlbaton_compiler.files.yaml_syntax import dump

        fields = {name: getattr(action, name) for name in BaseAction.__struct_fields__}
        if keys.timeout_seconds:
            fields["timeout_seconds"] = keys.timeout_seconds
        if self._naming.connection:
            fields["connections"] = (self._naming.connection,)
        tables: dict[str, dict[str, str]] = {}
        for use in task.uses:
            tables.setdefault(use.role, {})[use.name] = self._naming.text(use)
        module, _, entry = keys.class_.rpartition(".")
        return PythonTask(
            **fields,
            module=module,
            entry=entry,
            project_parameters=dump(self._parameters.values),
            task_parameters=dump(task.parameters),
            run_arguments=dump(self._parameters.built_in),
            config=dump(task.extra_keys),
            tables=tables,
        )

    def _tables(self, uses: Iterable[Use], role: str) -> list[Target]:
        tables = (self._naming.canonical(use) for use in uses if use.role == role)
        return list(dict.fromkeys(filter(None, tables)))

    def _names(self, uses: Iterable[Use], role: str) -> list[str]:
        return [str(self._naming.final(table)) for table in self._tables(uses, role)]


def _with_dataset(query: str, dataset: str) -> str:
    """Add the dataset to each table name that lacks one, as BigQuery requires in a view."""
    from sqlbaton_compiler.sql.references import references

    bare = (each.start for each in references(query) if not each.name.dataset)
    return splice(query, ((start, start, f"{dataset}.") for start in bare))


def _dataset_keys(table: Target) -> dict[str, Any]:
    return {"database": table.database, "schema": table.schema}


def _nearest_table(name: str, known: Iterable[str], otherwise: str) -> str:
    by_table = {each.rpartition(".")[2]: each for each in known}
    table = name.rpartition(".")[2]
    if table in by_table:  # The same name exists in another dataset.
        return f'Did you mean "{by_table[table]}"?'
    return did_you_mean(table, by_table, otherwise)
