"""What the catalog holds. js/catalog/model.js has the same fields.

Entries and columns refer to each other by their positions, which keeps a large catalog small.
"""

from typing import Literal

from msgspec import Struct

from sqlbaton.pages.wording import Fact


class Entry(Struct, frozen=True, kw_only=True):
    """An action, a source, or another table that the project's SQL names."""

    name: str
    canonical: str = ""  # The name before any profile or suffix, if it differs.
    label: str
    dataset: str
    type: str
    parents: tuple[int, ...] = ()
    has_more_columns: bool = False  # It may have columns besides the known ones.
    disabled: bool = False
    description: str = ""
    file: str = ""
    tags: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()
    reservation: str = ""
    facts: tuple[Fact, ...] = ()
    errors: tuple[str, ...] = ()  # Errors from `check`, which may hide columns or lineage.
    sql: tuple[Fact, ...] = ()  # The title and the text of each compiled piece.
    unit_tests: tuple[str, ...] = ()


class Column(Struct, array_like=True, gc=False):
    """A column, or a field within one.

    A `known` column has a schema. A `named` column is in a table without a schema, and SQL or a
    config names it. A `passing` column is only a step in another column's lineage, so its own links
    may be incomplete.
    """

    entry: int
    name: str
    standing: Literal["known", "named", "passing"]
    type: str = ""
    description: str = ""
    is_guarded: bool = False
    # Each link is a column's position, and the opaque step that makes the link uncertain, if any.
    sources: tuple[tuple[int, str], ...] = ()
    targets: tuple[tuple[int, str], ...] = ()
    decides: tuple[tuple[int, str], ...] = ()  # Entries whose rows it decides, and how.
    hidden_above: tuple[str, ...] = ()  # Opaque steps that may hide more links.
    hidden_below: tuple[str, ...] = ()


class Catalog(Struct, frozen=True, kw_only=True):
    entries: list[Entry]
    columns: list[Column]
    schedules: list[Fact]
    files: dict[str, str]
    type_words: dict[str, list[str]]  # For each type, the words that select it.
