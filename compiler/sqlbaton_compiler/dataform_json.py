"""Writes a graph in the shape of `dataform compile --json`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec

from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    ColumnDoc,
    Declaration,
    Foreign,
    Graph,
    Increment,
    Operation,
    PythonTask,
    Relation,
    TableOptions,
    Target,
    UnitTest,
)

Json = dict[str, Any]

_BATCH_SIZE = 50
_USUAL_LISTS = ("tables", "operations", "assertions", "declarations")  # Written even if empty.
_LISTS = {
    Relation: "tables",
    Operation: "operations",
    Assertion: "assertions",
    Declaration: "declarations",
    PythonTask: "pythonTasks",
}
# For each type of foreign action, the list that holds it and the key of its contents.
_FOREIGN = {
    "notebook": ("notebooks", "notebookContents"),
    "dataPreparation": ("dataPreparations", "query"),
    "propertyGraph": ("propertyGraphs", "definition"),
    "operations": ("operations", "jitCode"),
    "assertion": ("assertions", "jitCode"),
}
_JUST_IN_TIME_TABLE = ("tables", "jitCode")


class _Target(msgspec.Struct, omit_defaults=True, gc=False):
    database: str = ""
    schema: str = ""
    name: str = ""


class _Column(msgspec.Struct, omit_defaults=True, rename="camel", gc=False):
    path: tuple[str, ...]
    description: str = ""
    bigquery_policy_tags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


def dataform_json(graph: Graph, only: Sequence[Action] | None = None) -> Iterator[bytes]:
    """Yield the JSON in pieces. Actions that are not in `only` appear only as dependencies."""
    actions = graph.actions if only is None else only
    targets = {action.name: _target(action.target) for action in graph.actions}
    lists: dict[str, list[Action]] = {name: [] for name in _USUAL_LISTS}
    for action in actions:
        lists.setdefault(_list_of(action), []).append(action)
    errors = [_error(error) for error in graph.errors]
    document = {
        "projectConfig": graph.settings,
        **{name: (_record(each, targets) for each in listed) for name, listed in lists.items()},
        "tests": map(_test, graph.tests),
        "targets": (_target(action.target) for action in actions),
        "graphErrors": {"compilationErrors": errors} if errors else {},
    }
    for index, (key, value) in enumerate(document.items()):
        yield f'{"," if index else "{"}\n  "{key}": '.encode()
        yield from _indented_list(value) if isinstance(value, Iterator) else [_indented(value)]
    yield b"\n}\n"


def _indented(value: object) -> bytes:
    """Return the JSON of a value that is one level deep in the document."""
    in_list = msgspec.json.format(msgspec.json.encode([value]), indent=2)
    return in_list[len(b"[\n  ") : -len(b"\n]")]


def _indented_list(items: Iterator[object]) -> Iterator[bytes]:
    """Write a batch of items at a time, which takes less time and memory than all at once."""
    before, end = b"[", b"\n  ]"
    while batch := list(islice(items, _BATCH_SIZE)):
        yield before + _indented(batch)[len(b"[") : -len(end)]
        before = b","
    yield end if before == b"," else b"[]"


def _list_of(action: Action) -> str:
    if isinstance(action, Foreign):
        return _FOREIGN.get(action.type, _JUST_IN_TIME_TABLE)[0]
    return _LISTS[type(action)]


def _target(target: Target) -> _Target:
    return _Target(target.database, target.schema, target.name)


def _non_empty(**values: Any) -> Json:
    """Drop the keys with empty values, as Dataform does."""
    return {key: value for key, value in values.items() if value}


def _record(action: Action, targets: Mapping[str, _Target]) -> Json:
    record: Json = {
        "target": _target(action.target),
        "canonicalTarget": _target(action.canonical_target),
        "fileName": action.file,
    }
    if action.dependencies:
        record["dependencyTargets"] = [targets[n] for n in action.dependencies if n in targets]
    if action.tags:
        record["tags"] = action.tags
    if action.task:
        record |= {"task": action.task, "group": action.group}
    if action.disabled:
        record["disabled"] = True
    if action.hermetic:
        record["hermeticity"] = "HERMETIC"
    reservation = None if action.inherits_reservation else action.reservation
    labels = action.options.labels if isinstance(action, Relation) and action.options else None
    if action.description or action.columns or action.metadata or reservation or labels:
        record["actionDescriptor"] = _non_empty(
            description=action.description,
            columns=list(map(_column, action.columns)),
            bigqueryLabels=labels,
            metadata=action.metadata,
            reservation=reservation,
        )
    _add_own_keys(action, record)
    return record


def _add_own_keys(action: Action, record: Json) -> None:
    """Add the keys that only this kind of action has."""
    match action:
        case Relation():
            _add_relation_keys(action, record)
        case Assertion():
            record["query"] = action.query
            if action.parent:
                record["parentAction"] = _target(action.parent)
        case Operation():
            record.setdefault("hermeticity", "NON_HERMETIC")
            record |= {"queries": action.queries, **_non_empty(hasOutput=action.has_output)}
        case PythonTask():
            record |= {"module": action.module, "entry": action.entry}
        case Foreign():
            name, key = _FOREIGN.get(action.type, _JUST_IN_TIME_TABLE)
            record[key] = action.contents
            if name == "tables":
                record |= {"type": action.type, "enumType": action.type.upper()}


def _add_relation_keys(relation: Relation, record: Json) -> None:
    build, increment = relation.build, relation.increment
    type = "incremental" if increment else "table" if relation.type == "table" else "view"
    if snapshot := relation.snapshot:
        type = "snapshot"
        record |= {"uniqueKey": snapshot.unique_key, "closeMissing": snapshot.close_missing}
        record |= _non_empty(checkColumns=snapshot.check_columns, updatedAt=snapshot.updated_at)
    record["type"] = type
    record["enumType"] = type.upper()
    record["disabled"] = relation.disabled
    record.setdefault("hermeticity", "NON_HERMETIC")
    record["query"] = build.query
    if build.pre_operations or build.post_operations:
        record |= _non_empty(preOps=build.pre_operations, postOps=build.post_operations)
    if relation.type == "materialized view":
        record["materialized"] = True
    if increment:
        record |= _increment(increment)
    if (relation.options or increment) and (bigquery := _bigquery(relation.options, increment)):
        record["bigquery"] = bigquery


def _increment(increment: Increment) -> Json:
    return {
        "incrementalQuery": increment.build.query,
        "protected": increment.protected,
        "onSchemaChange": increment.on_schema_change.upper(),
    } | _non_empty(
        incrementalPreOps=increment.build.pre_operations,
        incrementalPostOps=increment.build.post_operations,
        where=increment.where,
        uniqueKey=increment.unique_key,
        incrementalStrategy=increment.strategy != "merge" and increment.strategy.upper(),
    )


def _bigquery(options: TableOptions | None, increment: Increment | None) -> Json:
    keys: Json = {}
    if options:
        keys |= _non_empty(
            partitionBy=options.partition_by,
            clusterBy=options.cluster_by,
            partitionExpirationDays=options.partition_expiration_days,
            requirePartitionFilter=options.require_partition_filter,
            labels=options.labels,
            additionalOptions=options.additional,
            preserveGovernanceControls=options.preserve_governance_controls,
        )
    if options and (iceberg := options.iceberg):
        keys |= {"tableFormat": "ICEBERG", "fileFormat": iceberg.file_format}
        keys |= {"connection": iceberg.connection, "storageUri": iceberg.storage_uri}
    if increment:
        keys |= _non_empty(
            updatePartitionFilter=increment.update_partition_filter,
            incrementalPredicates=increment.predicates,
        )
    return keys


def _column(column: ColumnDoc) -> _Column:
    return _Column(column.path, column.description, column.policy_tags, column.tags)


def _test(test: UnitTest) -> Json:
    return {
        "name": test.name,
        "target": _Target(test.subject.database, test.subject.schema, test.name),
        "fileName": test.file,
        "testQuery": test.query,
        "expectedOutputQuery": test.expected,
    } | _non_empty(tags=test.tags)


def _error(error: Diagnostic) -> Json:
    place = f"{error.at}: " if error.at else ""
    return {
        "fileName": error.at.file if error.at else "",
        "message": f"{place}{error.message} {error.fix}".rstrip(),
        "stack": str(error),
        "code": error.code,
    }
