"""Checks each draft's config, and turns the draft into an action of the graph."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from sqlbaton_compiler.actions import assertions, relations
from sqlbaton_compiler.actions.configs import (
    CONFIG_OF_TYPE,
    READ_IN_JAVASCRIPT,
    Checks,
    Column,
    Config,
    ConfigError,
    OperationConfig,
    RelationConfig,
    SnapshotConfig,
    listed,
    where_key_belongs,
)
from sqlbaton_compiler.actions.increments import absent_columns, increment_faults
from sqlbaton_compiler.actions.snapshots import named_columns, snapshot_of
from sqlbaton_compiler.files.shapes import fit
from sqlbaton_compiler.javascript.drafts import Draft, Rendering
from sqlbaton_compiler.javascript.faults import Locator
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    ColumnDoc,
    Declaration,
    Foreign,
    Operation,
    Relation,
    Settings,
    TableOptions,
    UnitTest,
)
from sqlbaton_compiler.model.time_limit import OutOfTime
from sqlbaton_compiler.policies.reservations import problem_of
from sqlbaton_compiler.sql.tokens import has_code, without_final_semicolons

# Drafts without errors and their actions, by the draft's id. Holding the draft keeps the id unique.
ActionCache = dict[int, tuple[Draft, Action]]

_NOTHING = Rendering([], [], [], [])
_FEATURES: dict[str, Any] = {
    "notebook": "notebook",
    "dataPreparation": "data preparation",
    "propertyGraph": "property graph",
}


class ActionMaker:
    """Makes a project's actions, in the order of their drafts. Even a faulty draft gives one."""

    def __init__(self, settings: Settings, locator: Locator, diagnostics: list[Diagnostic]) -> None:
        self._settings = settings
        self._locator = locator
        self._diagnostics = diagnostics
        self._checked: dict[str, assertions.CheckedTable] = {}

    def actions(self, drafts: Sequence[Draft], cache: ActionCache) -> tuple[Action, ...]:
        """Reuse the actions in the cache, and replace its contents with those of these drafts."""
        earlier, actions = cache.copy(), []
        cache.clear()
        for draft in drafts:
            known, faults = earlier.get(id(draft)), len(self._diagnostics)
            try:
                action = known[1] if known else self.action(draft)
            except OutOfTime as stop:
                stop.file = draft.origin[0]
                raise
            actions.append(action)
            # A table with assertions is never cached, since making it also records their checks.
            if known or (len(self._diagnostics) == faults and "assertions" not in draft.config):
                cache[id(draft)] = draft, action
        return tuple(actions)

    def action(self, draft: Draft) -> Action:
        config = self._config(draft)
        common = self._common_fields(draft, config)
        rendering = draft.renderings[0] if draft.renderings else _NOTHING
        if draft.just_in_time or draft.type in _FEATURES:
            if isinstance(config, RelationConfig):
                self._options(draft, config)
            feature = _FEATURES.get(draft.type, "just-in-time action")
            contents = draft.contents or _one_query(rendering)
            return Foreign(**common, feature=feature, type=draft.type, contents=contents)
        if isinstance(config, RelationConfig):
            return self._relation(draft, config, rendering, common)
        if rendering.pre_operations or rendering.post_operations:
            message = "Only a table or a view takes pre- and post-operations."
            self._report(draft, ConfigError("type", message, "Make them operations of their own."))
        if isinstance(config, OperationConfig):
            return self._operation(draft, config, rendering, common)
        if draft.type == "assertion":
            common["disabled"] |= self._settings.disable_assertions
            if draft.check:
                return self._generated_assertion(*draft.check, common)
            return Assertion(**common, query=self._query(draft, _one_query(rendering), config))
        common |= {"reservation": None, "dependencies": ()}
        return Declaration(**common)

    def unit_test(self, draft: Draft) -> UnitTest:
        assert draft.test
        subject, rendering, existing, expected = draft.test
        build = relations.build_of(rendering)
        config = self._config(draft)
        if not has_code(expected):
            fix = "After the inputs, write a query that gives the expected rows."
            self._report(draft, ConfigError("type", "This test expects nothing.", fix))
        for name in _needing_inputs(draft, build.query):
            message = f'The test "{draft.canonical.name}" has no input for "{name}".'
            fix, at = f'Add input "{name}" {{ SELECT … }}.', self._locator.draft(draft)
            self._diagnostics.append(Diagnostic(message, fix, at, code="missing-test-input"))
        return UnitTest(
            name=draft.canonical.name,
            file=draft.file,
            subject=subject,
            query=build.query,
            pre_operations=build.pre_operations,
            post_operations=build.post_operations,
            where=without_final_semicolons("\n".join(rendering.where)).strip(),
            existing=without_final_semicolons(existing).strip(),
            expected=without_final_semicolons(expected).strip(),
            tags=config.tags,
            disabled=config.disabled,
            inputs=draft.inputs,
        )

    def _config(self, draft: Draft) -> Config:
        shape = CONFIG_OF_TYPE.get(draft.type, Config)
        config, misfits = fit(draft.config, shape, READ_IN_JAVASCRIPT)
        for path, message, fix, code in misfits:
            is_unknown_key = code == "unknown-key"
            at = self._locator.draft(draft, *(key for key in path if isinstance(key, str)))
            # Dataform ignores unknown keys in a column's docs, and public projects have them.
            is_stray = is_unknown_key and path[0] == "columns" and len(path) > 2
            if is_unknown_key and len(path) == 1:
                fix = where_key_belongs(str(path[0])) or fix
            self._diagnostics.append(
                Diagnostic(message, fix, at, "warning" if is_stray else "error", code=code)
            )
        return config or shape()

    def _common_fields(self, draft: Draft, config: Config) -> dict[str, Any]:
        fields = {
            "target": draft.target,
            "canonical_target": draft.canonical,
            "file": draft.file,
            "dependencies": draft.dependencies,
            "tags": config.tags,
            "disabled": config.disabled,
            "description": config.description,
            "hermetic": config.hermetic,
            "metadata": config.metadata,
        }
        if config.columns:
            fields["columns"] = tuple(_column_docs(config.columns, ()))
        if config.reservation:
            fields["reservation"] = config.reservation
            if problem := problem_of(config.reservation, self._settings.default_location):
                self._report(draft, ConfigError("reservation", *problem))
        return fields

    def _relation(
        self, draft: Draft, config: RelationConfig, rendering: Rendering, common: dict[str, Any]
    ) -> Relation:
        build = relations.build_of(rendering)
        self._query(draft, build.query, config)
        view: Literal["view", "materialized view"]
        view = "materialized view" if config.materialized else "view"
        increment, options = None, self._options(draft, config)
        if draft.type == "incremental" and draft.renderings:
            increment = relations.increment_of(config, draft.renderings[-1])
            for error in () if config.disabled else increment_faults(build, increment, options):
                self._report(draft, error)
        snapshot = snapshot_of(config) if isinstance(config, SnapshotConfig) else None
        if snapshot and not config.disabled:
            for error in absent_columns(build.query, list(named_columns(snapshot))):
                self._report(draft, error)
        if config.materialized and common.get("columns"):
            message = "BigQuery keeps no descriptions of a materialized view's columns."
            self._warn(
                draft, message, "Remove them. They are left out.", "columns", code="no-effect"
            )
        return Relation(
            **common,
            type=view if draft.type == "view" else "table",
            build=build,
            increment=increment,
            options=options,
            snapshot=snapshot,
        )

    def _options(self, draft: Draft, config: RelationConfig) -> TableOptions | None:
        """Check a relation's config as a whole, and keep what its assertions will need."""
        options = relations.options_of(config, draft.canonical, self._settings)
        for error in relations.contradictions(draft.type, config, options):
            self._report(draft, error)
        for key in relations.keys_without_effect(config):
            message = f"{key} has no effect, since the table has no partitions."
            self._warn(draft, message, "Set partitionBy.", key, code="no-effect")
        if config.assertions:
            self._checked[str(draft.target)] = assertions.CheckedTable(
                draft.target, options, config.assertions, isinstance(config, SnapshotConfig)
            )
        return options

    def _operation(
        self, draft: Draft, config: OperationConfig, rendering: Rendering, common: dict[str, Any]
    ) -> Operation:
        if config.columns and not config.has_output:
            message = "This operation documents columns, but has no output."
            self._report(draft, ConfigError("columns", message, 'Set "hasOutput: true".'))
        queries = tuple(sql.strip() for sql in rendering.statements if has_code(sql))
        return Operation(**common, queries=queries, has_output=config.has_output)

    def _generated_assertion(
        self, parent: str, key: int | None, common: dict[str, Any]
    ) -> Assertion:
        checked = self._checked.get(parent) or assertions.CheckedTable(
            common["target"], None, Checks()
        )
        return Assertion(**common, query=assertions.query_of(checked, key), parent=checked.table)

    def _query(self, draft: Draft, query: str, config: Config) -> str:
        # This is only a warning, since Dataform compiles it and the other actions can run.
        if draft.renderings and not config.disabled and not has_code(query):
            message = f'"{draft.canonical.name}" has no query, so it will fail if it is run.'
            self._warn(draft, message, "Write one, or disable it.", code="no-query")
        return query

    def _warn(self, draft: Draft, message: str, fix: str, *near: str, code: str) -> None:
        at = self._locator.draft(draft, *near)
        self._diagnostics.append(Diagnostic(message, fix, at, "warning", code=code))

    def _report(self, draft: Draft, error: ConfigError) -> None:
        at = self._locator.draft(draft, error.key)
        self._diagnostics.append(Diagnostic(str(error), error.fix, at, code="invalid-config"))


def _needing_inputs(test: Draft, query: str) -> list[str]:
    """List the inputs that a test lacks. A function needs none, since the test defines it."""
    if not test.missing_inputs:
        return []
    from sqlbaton_compiler.sql.references import references

    called = {str(each.name) for each in references(query) if each.kind == "routine"}
    needy = (
        name
        for whole, name, type in test.missing_inputs
        if type != "operations" or whole not in called
    )
    return list(dict.fromkeys(needy))


def _one_query(rendering: Rendering) -> str:
    return relations.build_of(rendering).query


def _column_docs(
    columns: Mapping[str, str | Column] | tuple[Column, ...], above: tuple[str, ...]
) -> Iterator[ColumnDoc]:
    if isinstance(columns, tuple):
        for column in columns:
            yield _column_doc(column, column.path)
        return
    for name, doc in columns.items():
        if isinstance(doc, str):
            yield ColumnDoc((*above, name), doc)
        else:
            yield _column_doc(doc, (*above, name))
            yield from _column_docs(doc.columns, (*above, name))


def _column_doc(column: Column, path: tuple[str, ...]) -> ColumnDoc:
    policy_tags = listed(column.bigquery_policy_tags)
    return ColumnDoc(path, column.description, policy_tags, listed(column.tags))
