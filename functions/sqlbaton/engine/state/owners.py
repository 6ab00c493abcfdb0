"""A table's owner: the project, the environment and any deployment. Labels record the owner."""

import re
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct, json

from sqlbaton_compiler.model.graph import Graph, Target
from sqlbaton_compiler.model.labels import DEPLOYMENT, ENVIRONMENT, PROJECT, TABLE

_PLACING = ("default_database", "default_schema", "assertion_schema")
_AFFIXES = tuple(
    f"{part}_{how}"
    for part in ("database", "schema", "table")
    for how in ("prefix", "suffix", "override")
)


class Home(NamedTuple):
    """Where an engine runs."""

    # Gives the project's repository or folder. It is called only for a project with no `name`.
    source: Callable[[], str] = str
    deployment: str = ""  # Empty on a laptop.


class Owner(Struct, frozen=True):
    """Each field is the value of a label."""

    project: str
    environment: str
    deployment: str = ""

    @property
    def place(self) -> tuple[str, str]:
        """Its project and its environment, without the vars."""
        return self.project, self.environment.rpartition("-")[0]

    def shares_place(self, other: "Owner") -> bool:
        return self.place == other.place


def owner_of(name: str, environment: str, home: Home) -> Owner:
    deployment = home.deployment and _label(home.deployment, home.deployment)
    if not environment:  # An earlier version made the release.
        return Owner("", "", deployment)
    source = name or home.source()
    return Owner(source and _label(source.rpartition("/")[2], source), environment, deployment)


def environment_of(graph: Graph) -> str:
    """Make a label from every setting that can change where a project puts its tables."""
    settings = graph.settings
    affixes = [getattr(settings, key) for key in _AFFIXES]
    words = "_".join(dict.fromkeys(filter(None, [graph.profile, *affixes]))) or "default"
    place = [graph.profile, affixes, [getattr(settings, key) for key in _PLACING]]
    return f"{_label(words, place)}-{_digest(settings.vars)}"


def marks_of(owner: Owner, target: Target, present: Mapping[str, str]) -> dict[str, str]:
    """Give the owner's labels. Notes cannot remove a label, so an outdated label is emptied."""
    marks = {PROJECT: owner.project, ENVIRONMENT: owner.environment, DEPLOYMENT: owner.deployment}
    if not any(marks.values()):
        return {}
    marks[TABLE] = _digest(target)
    return {key: value for key, value in marks.items() if value or present.get(key)}


def marked_owner(target: Target, labels: Mapping[str, str]) -> Owner | None:
    """A copied or renamed table keeps its labels, so labels count only if they name this table."""
    if labels.get(TABLE) != _digest(target):
        return None
    return Owner(*(labels.get(key, "") for key in (PROJECT, ENVIRONMENT, DEPLOYMENT)))


def _label(words: str, identity: object) -> str:
    """A label allows few characters, so a digest keeps different names apart."""
    return f"{re.sub('[^a-z0-9_-]', '_', words.lower())[:36]}-{_digest(identity)}"


def _digest(value: object) -> str:
    return sha256(json.encode(value, order="sorted")).hexdigest()[:12]
