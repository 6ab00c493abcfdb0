"""The result of `diff`. `--json` prints these records as they are."""

from typing import Literal

from msgspec import Struct

from sqlbaton.analysis.findings import Finding

Kind = Literal["added", "removed", "modified", "affected"]


class Retyped(Struct, frozen=True):
    name: str
    old: str
    new: str


class ColumnChanges(Struct, frozen=True):
    added: list[str] = []
    removed: list[str] = []
    changed: list[str] = []  # Columns whose values or type can change even in the same rows.
    retyped: list[Retyped] = []


class ActionChange(Struct, frozen=True, kw_only=True):
    name: str
    change: Kind
    type: str
    file: str
    columns: ColumnChanges = ColumnChanges()
    rows_can_change: bool = False
    settings: list[str] = []  # The config fields that differ.
    sql_diff: str = ""  # A unified diff of its compiled SQL.
    full_refresh: str | None = None  # Why the table needs a full refresh, if it does.


class Diff(Struct, frozen=True):
    actions: list[ActionChange]
    findings: list[Finding]  # Only the findings that the base did not have.
    compiles: bool = True  # If not, the findings say why, and nothing could be compared.

    @property
    def affected(self) -> tuple[str, ...]:
        """The actions that `affected:REF` selects."""
        return tuple(each.name for each in self.actions if each.change != "removed")
