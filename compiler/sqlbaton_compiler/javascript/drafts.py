"""What Python and the JavaScript in runtime/ hand each other: a job, and drafts of its actions."""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import fields

from sqlbaton_compiler.model.graph import Settings, Target
from sqlbaton_compiler.model.source_map import Filling
from sqlbaton_compiler.sqlx.script import PlainSql

# A file and a line. In a SQLX file, the line is one of its translated script.
Place = tuple[str, int | None]
# The file at work, and the built-in parameter that was read. See built_ins.py.
Read = tuple[str, str]


class Source(Struct, array_like=True, gc=False):
    """A module. Its text is its code, the JSON of its exports, or why it cannot be read."""

    path: str
    kind: Literal["script", "json", "unreadable"]
    text: str
    plain_sql: PlainSql | None = None  # Only a SQLX file has this.


class Entry(Struct, omit_defaults=True):
    """An action that is defined in YAML. It joins the others before any is linked."""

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
    """How a project's files bear on each other. See runtime/outline.js."""

    rows: list[Row] = []
    broken: list[str] = []  # Names of the definitions that failed to load.
    is_settled: bool = True  # No row came or changed late, and no code went through the actions.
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
    defaulted: list[str]  # To read one of these is to read the clock.
    is_plain: bool  # The project declares no parameters, and may have been written for Dataform.
    with_map: bool  # Whether to note what each placeholder writes.
    granted: list[Read] = []  # Where a plain project finds a defaulted one set.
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
    """An action or a unit test that is named, rendered and linked, its config yet unchecked."""

    type: str
    origin: Place
    file: str
    target: Target
    canonical: Target
    config: dict[str, Any]
    dependencies: tuple[str, ...] = ()
    renderings: tuple[Rendering, ...] = ()  # The second is incremental. None if rendering failed.
    contents: str = ""
    task: str = ""
    just_in_time: bool = False
    check: tuple[str, int | None] | None = None  # The parent and the unique key, if generated.
    # The subject, its SQL, and the queries for the rows that it holds and that are expected.
    test: tuple[Target, Rendering, str, str] | None = None
    test_of: str = ""  # The file that defines that subject.
    inputs: dict[str, str] = {}  # A test's, as in UnitTest.
    # The whole name, the short name and the type of each action that its query has no input for.
    unfed: tuple[tuple[str, str, str], ...] = ()
    fillings: tuple[Filling, ...] = ()  # For the source map, as are the statements of no block.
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
    refused: list[Read] = []  # These found the parameter unset.
    granted: list[Read] = []
