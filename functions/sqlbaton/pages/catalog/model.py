"""What the catalog holds. js/catalog/model.js has the same fields.

Entries and columns refer to each other by their positions, which keeps a large catalog small.
"""

from typing import Literal

from msgspec import Struct

from sqlbaton.pages.wording import Fact


class Entry(Struct, frozen=True, kw_only=True):
    """An action, a source, or another table that the project's SQL names."""

    name: str
    canonical: str = ""  # Its name before any profile or suffix, if that is another.
    label: str
    dataset: str
    type: str
    parents: tuple[int, ...] = ()
    has_more_columns: bool = False  # Than those that are known.
    disabled: bool = False
    description: str = ""
    file: str = ""
    tags: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()
    reservation: str = ""
    facts: tuple[Fact, ...] = ()
    errors: tuple[str, ...] = ()  # That `check` finds, and that may hide columns or lineage.
    sql: tuple[Fact, ...] = ()  # Each compiled piece, after its title.
    unit_tests: tuple[str, ...] = ()


class Column(Struct, array_like=True, gc=False):
    """A column, or a field within one.

    One that is `named` is in a table whose columns are unknown, and some SQL names it. One that is
    `passing` is only a step in another's lineage, so its own is not worked out.
    """

    entry: int
    name: str
    standing: Literal["known", "named", "passing"]
    type: str = ""
    description: str = ""
    is_guarded: bool = False
    # With each column, the opaque step that makes the link only a possibility, if there is one.
    sources: tuple[tuple[int, str], ...] = ()
    targets: tuple[tuple[int, str], ...] = ()
    decides: tuple[tuple[int, str], ...] = ()  # Entries whose rows it decides, and how.
    hidden_above: tuple[str, ...] = ()  # Opaque steps, behind which there may be more.
    hidden_below: tuple[str, ...] = ()


class Catalog(Struct, frozen=True, kw_only=True):
    entries: list[Entry]
    columns: list[Column]
    schedules: list[Fact]
    files: dict[str, str]
    type_words: dict[str, list[str]]  # For each type, the words by which a selector finds it.
