"""Finds a project's npm packages without Node: in node_modules, or else through its lock file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from posixpath import join, normpath
from typing import Any

from msgspec import Struct, ValidationError, convert

from sqlbaton_compiler.files.documents import read_json
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.npm.registries import NPMRC, Tarball

MANIFEST = "package.json"
LOCK_FILE = "package-lock.json"

# The compiler provides these, so they are never fetched. See builtIn in runtime/main.js.
BUILT_IN = frozenset(
    {"@dataform/core", "@dataform/cli"}
    | {"@masthead-data/dataform-package", "@masthead-data/dataform-plugin"}
)

_GIT_URL = re.compile(r"\.git(#|$)")
_LOCK_ADVICE = f"Run `npm install --package-lock-only`, and commit {LOCK_FILE}."


class _Manifest(Struct):
    dependencies: dict[str, str] = {}


class _Locked(Struct):
    version: str = ""
    resolved: str | bool = ""
    integrity: str = ""
    link: bool = False
    dependencies: dict[str, Any] = {}


def install(root: Path, variables: Mapping[str, str]) -> None:
    """Fill the cache with a project's packages, so that its compile needs no network or token.

    The project's .npmrc may use only `variables`. Raises UserError if a package cannot be fetched.
    """
    diagnostics: list[Diagnostic] = []
    packages = Packages(Folder(root), variables, diagnostics)
    packages.add(packages.declared())
    if errors := [each for each in diagnostics if each.severity == "error"]:
        raise UserError(*errors)


class Packages:
    """A project's packages by their path, such as node_modules/a/node_modules/b."""

    def __init__(
        self,
        project: Folder,
        variables: Mapping[str, str],
        diagnostics: list[Diagnostic],
        may_download: bool = True,
    ) -> None:
        self._project = project
        self._may_download = may_download
        self._variables = variables
        self._diagnostics = diagnostics
        self._places: set[str] = set()
        self._declared: dict[str, str] = {}
        self._lock: dict[str, _Locked] = {}
        # The error to report if a file requires the package.
        self.unavailable: dict[str, Diagnostic] = {}
        try:
            self._declared = _dependencies(project)
            if self._declared and project.has(LOCK_FILE):
                self._lock = _read_lock(project)
        except UserError as error:
            diagnostics += error.diagnostics

    def declared(self) -> list[str]:
        """Return the run-time dependencies of package.json."""
        return list(self._declared)

    def add(self, names: Iterable[str]) -> dict[str, Folder]:
        """Install these packages and their dependencies.

        Return the folders of the new ones, by path.
        """
        added = {}
        wanted = [("", name, self._declared.get(name)) for name in names]
        for parent, name, version in wanted:
            try:
                if found := self._find(parent, name, version):
                    place, folder = found
                    added[place] = folder
                    wanted += [(place, *needed) for needed in _dependencies(folder).items()]
            except UserError as error:
                [problem] = error.diagnostics
                at = problem.at if problem.at and problem.at.file == NPMRC else self._locate(name)
                message = f'The package "{name}" cannot be installed. {problem.message}'
                self._diagnostics.append(Diagnostic(message, problem.fix, at, code=problem.code))
                self.unavailable[name] = self._diagnostics[-1]
        return added

    def _find(self, parent: str, name: str, version: str | None) -> tuple[str, Folder] | None:
        if name in BUILT_IN or name in self.unavailable or not _is_package_name(name):
            return None
        places = list(_places_seen_from(parent, name))
        is_known = (self._project.has, self._lock.__contains__, self._places.__contains__)
        known = next((place for place in places if any(has(place) for has in is_known)), None)
        if known in self._places or (known is None and version is None):
            return None
        place = known or places[-1]
        self._places.add(place)
        if self._project.has(place):
            return place, self._inside_project(place)
        if (locked := self._lock.get(place)) and (parent or not self._is_stale(name, locked)):
            return place, self._from_lock(name, locked)
        if folder := self._from_address(name, version or "", ""):
            return place, folder
        self._note_unlocked(name)
        return None

    def _is_stale(self, name: str, locked: _Locked) -> bool:
        """Say whether package.json now asks for another version than the lock file has."""
        wanted = self._declared.get(name)
        was_wanted = self._lock.get("", _Locked()).dependencies.get(name)
        if not was_wanted and "://" in locked.version:
            was_wanted = locked.version
        return bool(wanted and was_wanted) and wanted not in (was_wanted, locked.version)

    def _from_lock(self, name: str, locked: _Locked) -> Folder:
        # The first format of the lock file keeps a tarball's address as its version.
        address = locked.resolved if locked.resolved and locked.resolved is not True else ""
        if locked.link:
            return self._inside_project(address)
        folder = self._from_address(name, address or locked.version, locked.integrity)
        return folder or self._download(name, locked.version, "", locked.integrity)

    def _from_address(self, name: str, address: str, integrity: str) -> Folder | None:
        """Return the package at an address, or None if the address is only a version."""
        if address.startswith(("https://", "http://")) and not _GIT_URL.search(address):
            return self._download(name, "", address, integrity)
        if address.startswith("file:"):
            return self._inside_project(address.removeprefix("file:"), integrity)
        if "/" in address and not address.startswith("npm:"):
            fix = "Give the address of a tarball of that commit, or commit node_modules."
            raise UserError(
                Diagnostic("It comes from a git repository.", fix, code="unsupported-package")
            )
        return None

    def _download(self, name: str, version: str, url: str, integrity: str) -> Folder:
        from sqlbaton_compiler.npm import package_cache

        tarball = Tarball(name, version, url, integrity)
        found = package_cache.fetch(tarball, self._project, self._variables, self._may_download)
        return Folder(found)

    def _inside_project(self, path: str, integrity: str = "") -> Folder:
        path = normpath(path)
        if "\0" in path or not self._project.has(path) or not self._project.holds(path):
            fix = "Copy the package into the project, or publish it."
            raise UserError(
                Diagnostic("Its path is not inside the project.", fix, code="outside-project")
            )
        if (self._project.root / path).is_dir():
            return Folder(self._project.root / path)
        from sqlbaton_compiler.npm import package_cache

        return Folder(package_cache.unpack_file(self._project.root / path, integrity))

    def _note_unlocked(self, name: str) -> None:
        """Only warn unless a file requires the package: package.json often lists unused tools."""
        message = (
            f'The package "{name}" is not in node_modules, and this version is not in {LOCK_FILE}.'
        )
        at = self._locate(name)
        self._diagnostics.append(
            Diagnostic(message, _LOCK_ADVICE, at, "warning", code="package-not-pinned")
        )
        self.unavailable[name] = Diagnostic(message, _LOCK_ADVICE, at, code="package-not-pinned")

    def _locate(self, name: str) -> Location:
        return self._project.locate(MANIFEST, 1, name)


def _is_package_name(name: str) -> bool:
    parts = name.split("/")
    is_plain = all(part and not part.startswith(".") for part in parts) and name.isprintable()
    return is_plain and len(parts) == 1 + name.startswith("@")


def _places_seen_from(parent: str, name: str) -> Iterator[str]:
    """Yield where Node would look for a package, nearest first."""
    while parent:
        yield join(parent, "node_modules", name)
        parent = parent.rpartition("node_modules/")[0].rstrip("/")
    yield join("node_modules", name)


def _dependencies(folder: Folder) -> dict[str, str]:
    if not folder.has(MANIFEST):
        return {}
    document = read_json(folder, MANIFEST)
    try:
        return convert(document.value, _Manifest).dependencies
    except ValidationError as error:
        fix = "Give each package's name and its version, as text."
        raise UserError(
            document.fault(("dependencies",), f"{error}.", fix, code="invalid-package")
        ) from error


def _read_lock(project: Folder) -> dict[str, _Locked]:
    document = read_json(project, LOCK_FILE)
    try:
        lock = convert(document.value, dict[str, Any])
        return convert(lock.get("packages") or dict(_flatten_lock(lock, "")), dict[str, _Locked])
    except ValidationError as error:
        message = f"This is not a valid lock file: {error}."
        problem = document.fault((), message, _LOCK_ADVICE, code="invalid-package")
        raise UserError(problem) from error


def _flatten_lock(entry: dict[str, Any], parent: str) -> Iterator[tuple[str, Any]]:
    """Yield the paths and entries of a lock file in the first format, which nests them."""
    for name, inner in convert(entry.get("dependencies", {}), dict[str, dict[str, Any]]).items():
        yield (place := join(parent, "node_modules", name)), inner
        yield from _flatten_lock(inner, place)
