"""Dataform's resources, as its v1beta1 API describes them, and the fields that are not imported."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, inspect

from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError


class Table(Struct, frozen=True):
    database: str = ""
    schema: str = ""
    name: str = ""

    def __str__(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.name)))

    def within(self, project: str) -> "Table":
        return Table(self.database or project, self.schema, self.name)


class Remote(Struct, frozen=True, rename="camel"):
    url: str = ""
    default_branch: str = ""


class Repository(Struct, frozen=True, rename="camel"):
    name: str = ""
    git_remote_settings: Remote = Remote()


class Pipeline(Struct, frozen=True):
    path: str = ""


class Compilation(Struct, frozen=True, rename="camel", omit_defaults=True):
    """Every field except `pipeline_config` has the name of a profile's key."""

    default_database: str = ""
    default_schema: str = ""
    default_location: str = ""
    assertion_schema: str = ""
    database_suffix: str = ""
    schema_suffix: str = ""
    table_prefix: str = ""
    builtin_assertion_name_prefix: str = ""
    vars: dict[str, str] = {}
    pipeline_config: Pipeline = Pipeline()


class Release(Struct, frozen=True, rename="camel"):
    name: str = ""
    git_commitish: str = ""
    code_compilation_config: Compilation = Compilation()
    cron_schedule: str = ""
    time_zone: str = ""
    disabled: bool = False


class Invocation(Struct, frozen=True, rename="camel"):
    included_targets: tuple[Table, ...] = ()
    included_tags: tuple[str, ...] = ()
    transitive_dependencies_included: bool = False
    transitive_dependents_included: bool = False
    fully_refresh_incremental_tables_enabled: bool = False
    concurrent_actions_limit: int = 0
    # An enum is saved as its name or as its number.
    execution_mode: str | int = 0
    query_priority: str | int = 0


class Duration(Struct, frozen=True):
    """A duration as some clients save it. The API's own JSON has text, such as "180s"."""

    seconds: int | str = 0


class TableUpdate(Struct, frozen=True):
    table: Table = Table()


class Trigger(Struct, frozen=True, rename="camel"):
    table_update_trigger: TableUpdate = TableUpdate()


class Triggers(Struct, frozen=True, rename="camel"):
    condition: str | int = 0
    workflow_triggers: tuple[Trigger, ...] = ()
    min_execution_duration: str | Duration = ""
    # After this long, the workflow runs even if no table has changed.
    max_wait_duration: str | Duration = ""


class Workflow(Struct, frozen=True, rename="camel"):
    name: str = ""
    release_config: str = ""
    invocation_config: Invocation = Invocation()
    workflow_trigger_config: Triggers = Triggers()
    cron_schedule: str = ""
    time_zone: str = ""
    disabled: bool = False


Resource = Repository | Release | Workflow
R = TypeVar("R", Repository, Release, Workflow)

COLLECTIONS: dict[str, type[Resource]] = {
    "repositories": Repository,
    "releaseConfigs": Release,
    "workflowConfigs": Workflow,
}
# Fields that the service fills in, and that users do not configure.
_OUTPUT_ONLY = frozenset(
    {
        "createTime",
        "dataEncryptionState",
        "effectiveDefaultBranch",
        "internalMetadata",
        "lastSuccessfulEvaluationTime",
        "recentScheduledExecutionRecords",
        "recentScheduledReleaseRecords",
        "recentTriggerEvaluationRecords",
        "releaseCompilationResult",
        "teamFolderName",
        "tokenStatus",
        "triggerUpdateTime",
        "updateTime",
    }
)
_IDENTIFYING_FIELDS: dict[str, type[Resource]] = {
    "gitRemoteSettings": Repository,
    "gitCommitish": Release,
    "releaseConfig": Workflow,
}
_NAME = re.compile(r"projects/([^/]+)/locations/([^/]+)/repositories/([^/]+)(?:/(\w+)/([^/]+))?")


class Home(NamedTuple):
    """The repository that a resource is in."""

    project: str
    location: str
    repository: str

    def __str__(self) -> str:
        return f"projects/{self.project}/locations/{self.location}/repositories/{self.repository}"

    def may_be(self, other: "Home") -> bool:
        """Whether both may be one repository. Dataform names a project by its id or its number."""
        is_comparable = self.project.isdigit() == other.project.isdigit()
        return self[1:] == other[1:] and (self.project == other.project or not is_comparable)


def home_of(name: str) -> Home | None:
    found = _NAME.fullmatch(name)
    return Home(found[1], found[2], found[3]) if found else None


def id_of(name: str) -> str:
    return name.rpartition("/")[2]


class Entry(NamedTuple):
    """A resource, the paths of its fields that are not imported, and where it was read."""

    resource: Resource
    left_over: tuple[str, ...]
    at: Location | None


@dataclass(frozen=True)
class Hosted:
    """The resources of one repository."""

    home: Home | None
    entries: Sequence[Entry]

    def all(self, kind: type[R]) -> list[R]:
        return [entry.resource for entry in self.entries if isinstance(entry.resource, kind)]


def camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key)


def entry_of(value: object, at: Location | None) -> Entry:
    """Read one resource, with its keys in camelCase or in snake_case."""
    keys = {camel(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    name = keys.get("name")
    if not isinstance(name, str) or not id_of(name) or not (kind := _kind_of(name, keys)):
        message = "This is not a repository, a release configuration or a workflow configuration."
        fix = 'Save the replies of Dataform\'s API as they are, each resource with its "name".'
        raise UserError(Diagnostic(message, fix, at, code="not-a-resource"))
    left_over: list[str] = []
    try:
        resource = msgspec.convert(
            _known_fields(value, inspect.type_info(kind), "", left_over), kind
        )
    except msgspec.ValidationError as error:
        message = f"{id_of(name)} is not as Dataform's API gives it: {error}."
        raise UserError(
            Diagnostic(message, "Save it again.", at, code="invalid-resource")
        ) from None
    return Entry(resource, tuple(sorted(left_over)), at)


def one_repository(entries: Sequence[Entry], wanted: str | None) -> Hosted:
    """Keep the resources of the wanted repository, or of the only one that has configurations."""
    configured = [each for each in entries if not isinstance(each.resource, Repository)]
    named = dict.fromkeys(home_of(each.resource.name) for each in configured or entries)
    homes = [home for home in named if home]
    homes = [
        home
        for home in homes
        if not (home.project.isdigit() and any(h != home and h.may_be(home) for h in homes))
    ]
    chosen = [home for home in homes if wanted in (None, home.repository, str(home))]
    if len(chosen) > 1 or (wanted and not chosen):
        message = f"The saved files hold {'several repositories' if chosen else f'no {wanted}'}."
        fix = f"Give --repository one of: {', '.join(map(str, homes)) or 'none'}."
        raise UsageError("repository", message, fix, code="ambiguous-repository")
    home = next(iter(chosen), None)
    kept = (e for e in entries if not (home and (h := home_of(e.resource.name))) or h.may_be(home))
    return Hosted(home, list(_distinct(kept)))


def _distinct(entries: Iterator[Entry]) -> Iterator[Entry]:
    seen: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        name = id_of(entry.resource.name)
        first = seen.setdefault((type(entry.resource).__name__, name), entry)
        renamed = msgspec.structs.replace(entry.resource, name=first.resource.name)
        if (renamed, entry.left_over) != (first.resource, first.left_over):
            message = f"{name} is also at {first.at}, and the two differ."
            fix = "Keep the newer one."
            raise UserError(Diagnostic(message, fix, entry.at, code="conflicting-resources"))
    return (seen[key] for key in sorted(seen))


def _kind_of(name: str, keys: dict[str, Any]) -> type[Resource] | None:
    if found := _NAME.fullmatch(name):
        return COLLECTIONS.get(found[4] or "repositories")
    return next((kind for key, kind in _IDENTIFYING_FIELDS.items() if key in keys), None)


def _known_fields(value: Any, shape: inspect.Type, path: str, left_over: list[str]) -> Any:
    """Keep the fields that the shape has. The keys of a map, such as `vars`, are not renamed."""
    if isinstance(shape, inspect.VarTupleType) and isinstance(value, list):
        return [_known_fields(item, shape.item_type, path, left_over) for item in value]
    if not (isinstance(shape, inspect.StructType) and isinstance(value, dict)):
        return value
    shapes = {field.encode_name: field.type for field in shape.fields}
    kept = {}
    for written, item in value.items():
        key = camel(written)
        if key in shapes and item is not None:
            kept[key] = _known_fields(item, shapes[key], f"{path}{key}.", left_over)
        elif item and key not in _OUTPUT_ONLY:  # To the API, an empty value is an absent one.
            left_over.append(path + key)
    return kept
