"""Applies prefixes and suffixes to the names in `src` and `out`, as runtime/names.js does."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from sqlbaton_compiler.model.graph import Settings, Target

_LEVELS = {None: 0, "schema": 1, "db": 2}


class Use(NamedTuple):
    """A call of `src` or `out`. A level, or trailing dots, make it name a dataset or a project."""

    role: Literal["src", "out"]
    name: str
    level: str | None = None


class BadName(ValueError):
    fix = 'Write "table", "dataset.table" or "project.dataset.table".'


@dataclass(frozen=True)
class Naming:
    settings: Settings
    production: Settings  # Without the profile, for the sources that match `from_prod`.
    from_prod: tuple[str, ...] = ()
    connection: str | None = None
    other_connections: frozenset[str] = frozenset()
    declared: frozenset[Target] = frozenset()  # Declarations keep their names.
    # Collects the tables that `final` has renamed.
    renamed: set[Target] = field(default_factory=set)

    def text(self, use: Use) -> str:
        """Return the name to write into SQL. It has a dataset and, as in SAYN, no quotes."""
        parts, level = self._parts(use)
        written = ".".join(parts)
        from_prod = use.role == "src" and any(fnmatchcase(written, p) for p in self.from_prod)
        target = self._target([*parts, *[""] * level])
        final = self._final(target, self.production if from_prod else self.settings)
        names = [final.database, final.schema, final.name][: 3 - level]
        needs_project = len(parts) + level == 3 or final.database != self.settings.default_database
        return ".".join(filter(None, names if needs_project else names[1:]))

    def canonical(self, use: Use) -> Target | None:
        """Return the table before suffixes and prefixes, or None for a dataset or a project."""
        parts, level = self._parts(use)
        return None if level else self._target(parts)

    def final(self, target: Target) -> Target:
        final = self._final(target, self.settings)
        if final != target:
            self.renamed.add(target)
        return final

    def _final(self, target: Target, settings: Settings) -> Target:
        if target in self.declared:
            return target
        return Target(
            _with_affixes(target.database, "database", settings),
            _with_affixes(target.schema, "schema", settings),
            _with_affixes(target.name, "table", settings),
        )

    def _target(self, parts: list[str]) -> Target:
        defaults = [self.settings.default_database, self.settings.default_schema]
        return Target(*defaults[: 3 - len(parts)], *parts)

    def _parts(self, use: Use) -> tuple[list[str], int]:
        name = use.name.strip().removeprefix(f"{self.connection}:")
        if ":" in name and name.partition(":")[0] in self.other_connections:
            raise BadName(f'"{name}" is in another database, and SQLBaton reaches only BigQuery.')
        if use.level not in _LEVELS:
            raise BadName(f'The level is "schema" or "db", and not "{use.level}".')
        level = _LEVELS[use.level] or len(name) - len(name.rstrip("."))
        parts = name.rstrip(".").split(".")
        if not all(parts) or len(parts) + level > 3 or "`" in name:
            raise BadName(f'"{use.name}" does not name a table.')
        return parts, level


def _with_affixes(name: str, kind: str, settings: Settings) -> str:
    prefix, suffix, override = (
        getattr(settings, f"{kind}_{how}") for how in ("prefix", "suffix", "override")
    )
    if name and override:
        return str(override.replace(f"{{{kind}}}", name))
    return name and "_".join(filter(None, [prefix, name, suffix]))
