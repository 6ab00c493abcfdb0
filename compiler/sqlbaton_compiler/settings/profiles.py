"""Profiles: the named sets of overrides that let one project serve development and production."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.errors import Diagnostic, UserError, did_you_mean
from sqlbaton_compiler.model.graph import Settings
from sqlbaton_compiler.settings.policy_keys import Budgets, ReservationEntry

_SETTING_OF = {
    "project": "default_database",
    "dataset": "default_schema",
    "location": "default_location",
}
_NEVER_BLANK = {*_SETTING_OF, *_SETTING_OF.values(), "assertion_schema", "warehouse"}


class NamingKeys(Struct, kw_only=True, forbid_unknown_fields=True):
    """The keys that turn the names in a project into names in the warehouse."""

    database_prefix: str | None = None
    database_suffix: str | None = None
    database_override: str | None = None
    schema_prefix: str | None = None
    schema_suffix: str | None = None
    schema_override: str | None = None
    table_prefix: str | None = None
    table_suffix: str | None = None
    table_override: str | None = None

    def settings(self) -> dict[str, Any]:
        """Return the settings that these keys give."""
        given = {key: value for key, value in structs.asdict(self).items() if value is not None}
        renamed = {_SETTING_OF.get(key, key): value for key, value in given.items()}
        return {key: value for key, value in renamed.items() if key in Settings.__struct_fields__}


class Profile(NamingKeys, kw_only=True):
    """A profile's keys. A key that is left out is None, and changes nothing."""

    parameters: dict[str, Any] | None = None
    vars: dict[str, str] | None = None  # Unlike parameters, these need no declaration.
    warehouse: Literal["duckdb", "bigquery"] | None = None
    project: str | None = None
    dataset: str | None = None
    location: str | None = None
    default_database: str | None = None
    default_schema: str | None = None
    default_location: str | None = None
    assertion_schema: str | None = None
    builtin_assertion_name_prefix: str | None = None
    default_reservation: str | None = None
    reservations: tuple[ReservationEntry, ...] | None = None
    budgets: Budgets | None = None
    from_prod: tuple[str, ...] | None = None
    default_run: str | None = None


class ProfileKeys(Struct, kw_only=True, forbid_unknown_fields=True):
    """The keys that sqlbaton.yaml shares with SAYN's settings.yaml."""

    default_profile: str | None = None
    profiles: dict[str, Profile | None] = {}


class Layer(NamedTuple):
    """One file's keys for a profile."""

    name: str
    keys: Profile
    part: Part


class Profiles:
    """The profiles of several files, and the one in use. A later file adds to an earlier one."""

    def __init__(self, files: Sequence[tuple[ProfileKeys, Part]], wanted: str | None) -> None:
        self.layers = [
            Layer(name, profile or Profile(), file.at("profiles", name))
            for keys, file in files
            for name, profile in keys.profiles.items()
        ]
        self.name = wanted
        at = None
        for keys, file in files:
            if wanted is None and keys.default_profile is not None:
                self.name, at = keys.default_profile, file.at("default_profile").locate()
        self.chosen = [layer for layer in self.layers if layer.name == self.name]
        if self.name is not None and not self.chosen:
            raise UserError(Diagnostic(*self.unknown(self.name), at, code="unknown-profile"))

    @property
    def names(self) -> list[str]:
        return sorted({layer.name for layer in self.layers})

    def unknown(self, name: str) -> tuple[str, str]:
        """Return the message and the fix for an unknown profile."""
        known = self.names
        advice = f"Choose from {', '.join(known)}." if known else "Add it to sqlbaton.yaml."
        return f'There is no profile "{name}".', did_you_mean(name, known, advice)

    def faults(self) -> Iterator[Diagnostic]:
        for layer, (short, long) in product(self.layers, _SETTING_OF.items()):
            one, other = getattr(layer.keys, short), getattr(layer.keys, long)
            if None not in (one, other) and one != other:
                message = f'"{short}" and "{long}" are one setting, and here they differ.'
                yield layer.part.at(long).fault(message, "Keep one.", code="conflicting-settings")
        for layer in self.chosen:
            yield from _blank_keys(layer)

    def settings(self) -> Mapping[str, Any]:
        given = {key: text for layer in self.chosen for key, text in layer.keys.settings().items()}
        given.pop("warehouse", None)  # JavaScript always sees "bigquery" as the warehouse.
        return given

    def setting(self, key: str) -> Layer | None:
        """Return the last layer of the chosen profile that sets a key."""
        having = (layer for layer in reversed(self.chosen) if getattr(layer.keys, key) is not None)
        return next(having, None)


def _blank_keys(layer: Layer) -> Iterator[Diagnostic]:
    """Refuse blank values, which a script leaves if it writes a profile from an unset variable."""
    written = layer.part.document.value["profiles"].get(layer.name)
    for key, value in written.items() if isinstance(written, dict) else ():
        is_affix = key in NamingKeys.__struct_fields__
        is_blank = value is None or (isinstance(value, str) and not value.strip())
        if is_blank and (key in _NEVER_BLANK or (is_affix and value != "")):
            fix = "Give it one, or remove it." + ' To clear the setting, write "".' * is_affix
            yield layer.part.at(key).fault(f'"{key}" has no value.', fix, code="empty-setting")
