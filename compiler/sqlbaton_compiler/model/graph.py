"""The action graph: what the compiler makes and the engine runs.

Releases store these actions as JSON, so a field may be added with a default but never renamed.
"""

from typing import Any, Literal

from msgspec import Struct

from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.notifications import Notification
from sqlbaton_compiler.model.schedules import Schedule
from sqlbaton_compiler.model.source_map import SourceMap
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.quoting import quote_name

DEFAULT_PRICE_PER_TIB = 6.25  # For on-demand queries. A project may set its own, in any currency.
# The prefix of every working table that is made beside a target. It is a prefix, so that no
# wildcard over the target's name matches a working table.
WORKING_TABLE = "_sqlbaton_"
VALID_FROM, VALID_TO = "valid_from", "valid_to"  # When each of a snapshot's rows was current.
HISTORY_COLUMNS = {VALID_FROM: "TIMESTAMP", VALID_TO: "TIMESTAMP"}


class Target(Struct, frozen=True, order=True, array_like=True):
    """A BigQuery relation, in Dataform's words. An empty database means the warehouse's own."""

    database: str
    schema: str
    name: str

    def __str__(self) -> str:
        # Only an operation without output may lack a dataset.
        path = f"{self.schema}.{self.name}" if self.schema else self.name
        return f"{self.database}.{path}" if self.database else path

    @classmethod
    def named(cls, name: str) -> "Target":
        """Undo `str`. Only a project's name may hold a dot."""
        *database, schema, table = name.rsplit(".", 2)
        return cls("".join(database), schema, table)

    @property
    def sql(self) -> str:
        return quote_name(str(self))

    @property
    def path(self) -> Name:
        """The same table, to compare with those that SQL names."""
        return Name(self.database, self.schema, self.name)

    def beside(self, purpose: str) -> "Target":
        """Name a working table. The lock on this table covers it."""
        return Target(self.database, self.schema, f"{WORKING_TABLE}{purpose}_{self.name}")


class ColumnDoc(Struct, frozen=True, omit_defaults=True):
    """The documentation of a column. A nested field has a path of several names."""

    path: tuple[str, ...]
    description: str = ""
    policy_tags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # No config sets these two. They are read from the stored table, so that a rebuild keeps them.
    data_policies: tuple[str, ...] = ()
    governance_tags: tuple[tuple[str, str], ...] = ()

    @property
    def is_guarded(self) -> bool:
        return bool(self.policy_tags or self.data_policies or self.governance_tags)


class BaseAction(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    """What every action has."""

    target: Target
    canonical_target: Target  # The target before suffixes and prefixes.
    file: str
    dependencies: tuple[str, ...] = ()  # Names of other actions.
    tags: tuple[str, ...] = ()
    disabled: bool = False
    description: str = ""
    columns: tuple[ColumnDoc, ...] = ()
    reservation: str | None = None  # The reservation to run on, wherever it was chosen.
    inherits_reservation: bool = False  # The action's own config names none.
    reservation_rule: str = ""  # In words, what chose the reservation.
    max_bytes_billed: int | None = None
    task: str = ""  # The task's name and group, if the action is one of SAYN's tasks.
    group: str = ""
    # The dataset of bare table names in a task's SQL. It has a project if a profile changes that.
    default_dataset: str = ""
    failure_spares_children: bool = False  # SAYN's `on_fail: no_skip`.
    idempotent: bool = False  # Its scripts may be run again after failing partway.
    hermetic: bool = False  # Its author says that it reads nothing but its dependencies.
    metadata: dict[str, Any] | None = None  # For Google's catalog. A run does not use it.
    marks: dict[str, str] = {}  # Labels that say who builds it. Only a run sets them.

    @property
    def name(self) -> str:
        return str(self.target)


class Build(Struct, frozen=True, omit_defaults=True):
    """A query and the operations around it. No piece ends in a semicolon."""

    query: str
    pre_operations: tuple[str, ...] = ()
    post_operations: tuple[str, ...] = ()

    @property
    def pieces(self) -> tuple[str, ...]:
        return (*self.pre_operations, self.query, *self.post_operations)


class Increment(Struct, frozen=True, omit_defaults=True):
    """How an incremental table takes in new rows once it exists."""

    build: Build
    where: str = ""
    unique_key: tuple[str, ...] = ()
    strategy: Literal["merge", "insert_overwrite", "delete_insert"] = "merge"
    on_schema_change: Literal["ignore", "fail", "extend", "synchronize"] = "ignore"
    update_partition_filter: str = ""
    predicates: tuple[str, ...] = ()
    protected: bool = False
    null_keys: Literal["match", "insert", "replace"] = "match"  # For a new row with a NULL key.


class Snapshot(Struct, frozen=True, omit_defaults=True):
    """How a table keeps every version of each key's row. By default it compares all columns."""

    unique_key: tuple[str, ...]
    check_columns: tuple[str, ...] = ()  # Only a change to one of these makes a new version.
    updated_at: str = ""  # A later time in this column makes a new version, and dates it.
    close_missing: bool = True  # Whether a key that leaves the query's rows has its row closed.
    protected: bool = False  # It never replaces another table's rows, even in a full refresh.
    is_backfilled: bool = False  # Its rows are those of a past window. A run sets it.


class Iceberg(Struct, frozen=True, omit_defaults=True):
    """Where a BigLake table for Apache Iceberg keeps its files."""

    connection: str
    storage_uri: str
    file_format: str = "PARQUET"


class TableOptions(Struct, frozen=True, omit_defaults=True):
    """Storage options. Expressions and the values of `additional` are SQL, as written."""

    partition_by: str = ""
    cluster_by: tuple[str, ...] = ()
    partition_expiration_days: int = 0
    require_partition_filter: bool = False
    labels: dict[str, str] = {}
    additional: dict[str, str] = {}
    iceberg: Iceberg | None = None
    preserve_governance_controls: bool = False

    @property
    def why_not_cloned(self) -> str:
        """Say why BigQuery will not clone such a table, if it will not."""
        if self.iceberg:
            return "BigQuery cannot clone an Iceberg table"
        options = {key.lower(): sql.strip().lower() for key, sql in self.additional.items()}
        is_fine_grained = options.get("enable_fine_grained_mutations", "false") != "false"
        return "BigQuery cannot clone a table with fine-grained DML" if is_fine_grained else ""


class Relation(BaseAction, frozen=True, kw_only=True, tag="relation"):
    """A table or a view. A table may have an `increment` or a `snapshot`, and then keeps rows."""

    type: Literal["table", "view", "materialized view"]
    build: Build
    increment: Increment | None = None
    options: TableOptions | None = None
    audits: dict[str, str] = {}  # Assertions to pass before it is published: queries by name.
    snapshot: Snapshot | None = None
    clone_of: Target | None = None  # Another profile's table, to start from if this one is absent.

    @property
    def added_columns(self) -> dict[str, str]:
        """The columns that it stores after those of its query: their types, by name."""
        return HISTORY_COLUMNS if self.snapshot else {}

    def keeps_rows(self, full_refresh: bool = False) -> bool:
        """Whether such a run adds to the stored table, rather than building it anew."""
        if self.increment:
            return self.increment.protected or not full_refresh
        return self.snapshot is not None


class Operation(BaseAction, frozen=True, kw_only=True, tag="operation"):
    """SQL that runs as written, one job for each query."""

    queries: tuple[str, ...]
    has_output: bool = False


class Assertion(BaseAction, frozen=True, kw_only=True, tag="assertion"):
    """A query that must return no rows."""

    query: str
    parent: Target | None = None  # The table whose config generated it.


class PythonTask(BaseAction, frozen=True, kw_only=True, tag="python"):
    """A class or a function in the graph's `python` files. Its target is only its name."""

    module: str  # Such as "loaders.orders", for python/loaders/orders.py.
    entry: str
    # As YAML, which keeps dates apart from text. The arguments are start_dt, end_dt and full_load.
    project_parameters: str = "{}"
    task_parameters: str = "{}"
    run_arguments: str = "{}"
    config: str = "{}"  # The task's further keys, which are the arguments of a class's `config`.
    tables: dict[str, dict[str, str]] = {}  # What "src" and "out" return for each name in the code.
    connections: tuple[str, ...] = ("warehouse",)  # Arguments that are given the database.
    timeout_seconds: int = 500


class Declaration(BaseAction, frozen=True, kw_only=True, tag="declaration"):
    """A relation that something outside the project fills."""

    freshness: Freshness | None = None  # With it, a run checks the age of the source's data.


class Foreign(BaseAction, frozen=True, kw_only=True, tag="foreign"):
    """An action that only Dataform's hosted service can run. It keeps its place in the graph."""

    feature: Literal["notebook", "data preparation", "property graph", "just-in-time action"]
    type: str = ""  # Its type in Dataform: "notebook", "table", "operations" and so on.
    contents: str = ""  # Its cells, steps, query or code.


Action = Relation | Operation | Assertion | PythonTask | Declaration | Foreign


def type_of(action: Action) -> str:
    """Return the name that users know this kind of action by."""
    match action:
        case Relation(snapshot=Snapshot()):
            return "snapshot"
        case Relation():
            return "incremental table" if action.increment else action.type
        case Operation():
            return "operation"
        case Assertion():
            return "assertion"
        case PythonTask():
            return "python task"
        case Declaration():
            return "declaration"
        case Foreign():
            return action.feature


def is_table(action: Action) -> bool:
    """Say whether SQL can read an action."""
    is_written = isinstance(action, Operation) and action.has_output
    return is_written or isinstance(action, Relation | Declaration)


class UnitTest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A relation's query, reading fixed inputs in place of tables, and the rows it must give."""

    name: str
    file: str
    subject: Target
    query: str
    expected: str
    existing: str = ""  # The subject's rows beforehand. If set, the incremental SQL is tested.
    where: str = ""
    pre_operations: tuple[str, ...] = ()
    post_operations: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    disabled: bool = False
    inputs: dict[str, str] = {}  # The SQL that replaces each action in the queries, by name.


class IcebergDefaults(
    Struct, frozen=True, omit_defaults=True, rename="camel", forbid_unknown_fields=True
):
    """Where Iceberg tables keep their files, unless they say otherwise."""

    bucket_name: str = ""
    table_folder_root: str = ""
    table_folder_subpath: str = ""
    connection: str = ""


class DataformSettings(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """The settings that Dataform's own files can give, under the names of dataform.json."""

    default_database: str = ""
    default_schema: str = ""
    default_location: str = ""
    assertion_schema: str = ""
    vars: dict[str, Any] = {}
    database_suffix: str = ""
    schema_suffix: str = ""
    table_prefix: str = ""
    builtin_assertion_name_prefix: str = ""
    default_reservation: str = ""
    disable_assertions: bool = False
    default_iceberg_config: IcebergDefaults | None = None
    default_notebook_runtime_options: dict[str, Any] = {}
    preserve_governance_controls: bool = False


class Settings(DataformSettings, frozen=True, kw_only=True):
    """A project's settings after any overrides, as JavaScript sees `dataform.projectConfig`."""

    warehouse: Literal["bigquery"]
    # SAYN's further ways of naming. An override is a pattern, such as "dev_{table}".
    database_prefix: str = ""
    schema_prefix: str = ""
    table_suffix: str = ""
    database_override: str = ""
    schema_override: str = ""
    table_override: str = ""


class RunParameter(Struct, frozen=True, omit_defaults=True):
    """What a caller may set a parameter to."""

    type: Literal["date", "timestamp", "integer", "number", "boolean", "choice", "pattern"]
    choices: tuple[str | int | float, ...] = ()
    pattern: str = ""


Requirement = Literal["check", "test"]  # What a commit must pass to be released.


class Graph(Struct, frozen=True, kw_only=True):
    """A compiled project. With no errors, names are unique and dependencies form no cycle."""

    project: str  # The default project, which runs the jobs. May be empty.
    location: str  # May be empty.
    actions: tuple[Action, ...]
    tests: tuple[UnitTest, ...] = ()
    settings: Settings = Settings(warehouse="bigquery")
    schedules: dict[str, Schedule] = {}
    notifications: dict[str, Notification] = {}
    name: str = ""  # From sqlbaton.yaml. It marks which tables belong to this project.
    profile: str | None = None
    warehouse: Literal["duckdb", "bigquery"] = "duckdb"  # From the options or the profile.
    run_parameters: dict[str, RunParameter] = {}
    # For the record of a run: the values of `run_parameters`, and of the options' parameters.
    parameters: dict[str, Any] = {}
    changed: dict[str, tuple[str, ...]] = {}  # By git ref, the actions that differ from it.
    run_bytes: int | None = None  # The budget of a whole run.
    price_per_tib: float = DEFAULT_PRICE_PER_TIB
    python: dict[str, str] = {}  # The files under python/, if any action is a Python task.
    disabled_rules: dict[str, Location] = {}  # Lint rules, and where each is turned off.
    unchecked: tuple[str, ...] = ()  # The actions in which `check` reports nothing.
    required: tuple[Requirement, ...] = ()
    reads_clock: bool = False  # Compiling at another instant may give other SQL.
    diagnostics: tuple[Diagnostic, ...] = ()
    source_map: SourceMap = SourceMap()

    @property
    def errors(self) -> list[Diagnostic]:
        return [problem for problem in self.diagnostics if problem.severity == "error"]
