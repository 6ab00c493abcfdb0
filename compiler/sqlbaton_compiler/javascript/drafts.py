"""The data that passes between Python and runtime/: a job, and the drafts of its actions."""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import fields

from sqlbaton_compiler.model.graph import Settings, Target
from sqlbaton_compiler.model.source_map import Filling
from sqlbaton_compiler.sqlx.script import PlainSql

# A file and a line. For a SQLX file, the line counts in the translated script.
Place = tuple[str, int | None]
# A file, and a built-in parameter that was read while the file ran. See built_ins.py.
Read = tuple[str, str]


class Source(Struct, array_like=True, gc=False):
    """A module. Its text is its code, the JSON of its exports, or why it cannot be read."""

    path: str
    kind: Literal["script", "json", "unreadable"]
    text: str
    plain_sql: PlainSql | None = None  # Only a SQLX file has this.


class Entry(Struct, omit_defaults=True):
    """An action that is defined in YAML. It is added before any action is linked."""

    type: str
    origin: Place
    name: str
    config: dict[str, Any]
    sql: str | None = None
    contents: str | None = None
    task: str | None = None


class Row(Struct, array_like=True, frozen=True, gc=False):
    """All that a reference can see of an action."""

    file: str
    type: str
    target: Target
    has_output: bool
    task: str


class Outline(Struct):
    """How a project's files affect each other. See runtime/outline.js."""

    rows: list[Row] = []
    broken: list[str] = []  # Names of the definitions that failed to load.
    is_settled: bool = True  # Rendering added or changed no row, and no code listed the actions.
    entangled: list[str] = []  # Files that render another's SQL, or whose SQL another renders.
    waiting_for_assertions: list[str] = []  # Files that depend on their parents' assertions.
    unlinked: list[str] = []  # Files with a reference that found no action.


def _default_settings() -> dict[str, Any]:
    return {each.encode_name: each.default for each in fields(Settings) if each.type in (str, bool)}


class Job(Struct):
    now_ms: int
    settings: Settings
    includes: list[str]
    definitions: list[str]
    entries: list[Entry]
    presets: dict[str, dict[str, Any]]
    built_in: dict[str, Any]  # Parameters that need no declaring.
    defaulted: list[str]  # Built-ins whose values come from the clock.
    is_plain: bool  # The project declares no parameters, and may have been written for Dataform.
    with_map: bool  # Whether to record the value of each placeholder.
    granted: list[Read] = []  # The reads that see a default, in a project that `is_plain`.
    with_outline: bool = False
    others: Outline | None = None  # Stands in for the definitions that are not run.
    unset: dict[str, Any] = field(default_factory=_default_settings)


class Rendering(Struct, array_like=True):
    """An action's SQL as text."""

    statements: list[str]
    pre_operations: list[str]
    post_operations: list[str]
    where: list[str]


class Draft(Struct):
    """An action or a unit test that is named, rendered and linked. Its config is unchecked."""

    type: str
    origin: Place
    file: str
    target: Target
    canonical: Target
    config: dict[str, Any]
    dependencies: tuple[str, ...] = ()
    renderings: tuple[Rendering, ...] = ()  # The second is incremental. Empty if rendering failed.
    contents: str = ""
    task: str = ""
    just_in_time: bool = False
    check: tuple[str, int | None] | None = None  # A generated assertion's table and unique key.
    # The action under test, its SQL, and the queries for its existing and its expected rows.
    test: tuple[Target, Rendering, str, str] | None = None
    test_of: str = ""  # The file that defines the action under test.
    inputs: dict[str, str] = {}  # A test's inputs, as in UnitTest.
    # The full name, the short name and the type of each action that a test has no input for.
    missing_inputs: tuple[tuple[str, str, str], ...] = ()
    fillings: tuple[Filling, ...] = ()  # These two are for the source map. See Trace.
    added: tuple[str, ...] = ()


class Fault(Struct, frozen=True):
    """Something thrown or reported. See Details in runtime/faults.js."""

    message: str
    frames: tuple[Place, ...]
    origin: Place
    code: str = "invalid-definition"
    kind: str = ""  # The name of the error's class, such as ReferenceError.
    fix: str = ""
    near: str = ""
    unknown: str = ""
    unreadable: str = ""
    unparsed: str = ""
    returned: str = ""


class Assignment(Struct):
    """An entry of a list of reservations. See runtime/masthead.js."""

    origin: Place
    index: int
    tag: str
    reservation: str | None
    actions: list[str]


class Outcome(Struct):
    faults: list[Fault]
    assignments: list[Assignment]
    reads_clock: bool
    missed_folders: list[str]
    missed_packages: list[str]
    missed_presets: list[str]
    drafts: list[Draft] = []
    outline: Outline = field(default_factory=Outline)
    refused: list[Read] = []  # The reads that found their parameter unset.
    granted: list[Read] = []
