"""The samples/ folder, and the record of which of its files `pull` wrote.

A file belongs to `pull` while its content matches the recorded digest. Any other file is the
user's.
"""

import codecs
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock

import msgspec
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo

from sqlbaton.local.warehouse.samples.files import Samples, shown
from sqlbaton_compiler.files.folder import leads_outside
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError

FORMAT = 1
_SHARED = ".pulled.json"  # Records the files that go into git.
_PRIVATE = ".pulled-rows.json"  # Records the files that git ignores. It is ignored too.
_DRAFT = ".pulling"  # The suffix of a file that is being written.


class _Record(msgspec.Struct):
    format: int
    files: dict[str, str]  # Digests, by dataset/file.


class SampleFolder:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.path = self._inside(self._root / "samples")
        self.samples = Samples(self.path.resolve())
        self._saved = {name: self._read(name) for name in (_SHARED, _PRIVATE)}
        self._shared, self._private = dict(self._saved[_SHARED]), dict(self._saved[_PRIVATE])
        self._lock = Lock()

    def is_ours(self, path: Path) -> bool:
        digest = self._shared.get(_key(path)) or self._private.get(_key(path))
        if digest is None or path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as file:
            return digest == _digest(file)

    def write(self, path: Path, lines: Iterable[bytes], in_git: bool = True) -> bool:
        """Write a file atomically, and say whether its content changed."""
        key = _key(path)
        is_tracked = not in_git and key in self._tracked
        in_git = in_git or (key in self._shared and (is_tracked or path.exists()))
        if is_tracked and not in_git:
            message = f"Git tracks {shown(path)}, so it would commit any rows written there."
            fix = "Take the file out with `git rm --cached`, or pass --commit-rows."
            raise UserError(Diagnostic(message, fix, code="rows-tracked"))
        self._inside(path).parent.mkdir(parents=True, exist_ok=True)
        if not in_git:
            self._ignore(_ignore_patterns(key))
        draft = path.with_name(f".{path.name}{_DRAFT}")
        try:
            draft.unlink(missing_ok=True)
            with draft.open("xb+") as file:
                file.writelines(lines)
                file.seek(0)
                digest = _digest(file)
            was_ours = self.is_ours(path)
            if os.path.lexists(path) and not was_ours:
                message = f"{shown(path)} is not as pull wrote it, so it was kept."
                raise UserError(Diagnostic(message, "Delete it to pull it.", code="sample-kept"))
            is_same = was_ours and digest in (self._shared.get(key), self._private.get(key))
            if not is_same:
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        if in_git and key in self._private:
            del self._private[key]
            self._ignore([], remove=f"/{key}")
        self._shared.pop(key, None)
        (self._shared if in_git else self._private)[key] = digest
        return not is_same

    def remove(self, path: Path) -> None:
        if self.is_ours(path):
            path.unlink()
            self._shared.pop(_key(path), None)

    def is_ignored(self, path: Path) -> bool:
        """Whether git ignores these rows. Edited rows stay ignored, as some may be real data."""
        return _key(path) in self._private

    def save(self) -> None:
        for key in list(self._private):
            if (self.path / key).exists():
                self._ignore(_ignore_patterns(key))
            else:  # Otherwise git would ignore a file that the user later writes there.
                del self._private[key]
                self._ignore([], remove=f"/{key}")
        for name, files in ((_SHARED, self._shared), (_PRIVATE, self._private)):
            if files != self._saved[name]:
                text = msgspec.json.encode(_Record(FORMAT, dict(sorted(files.items()))))
                self._inside(self.path / name).write_bytes(msgspec.json.format(text) + b"\n")

    @cached_property
    def _tracked(self) -> set[str]:
        """The samples in git's index, on which .gitignore has no effect."""
        with suppress(NotGitRepository), Repo.discover(self._root) as repo:
            paths = (Path(repo.path).resolve() / os.fsdecode(each) for each in repo.open_index())
            return {_key(path) for path in paths if path.parent.parent == self.path}
        return set()

    def _ignore(self, patterns: list[str], remove: str = "") -> None:
        """Add patterns to samples/.gitignore and drop the line `remove`. Other lines stay."""
        path = self._inside(self.path / ".gitignore")
        with self._lock:
            lines = path.read_bytes().splitlines() if path.exists() else []
            wanted = [line for line in lines if not remove or line != remove.encode()]
            wanted += [each.encode() for each in patterns if each.encode() not in lines]
            if wanted != lines:
                path.write_bytes(b"".join(line + b"\n" for line in wanted))

    def _read(self, name: str) -> dict[str, str]:
        at = Location(f"samples/{name}")
        with suppress(FileNotFoundError):
            text = self._inside(self.path / name).read_bytes().removeprefix(codecs.BOM_UTF8)
            try:
                record = msgspec.json.decode(text, type=_Record)
            except (msgspec.DecodeError, UnicodeError) as error:
                fix = "Restore it. Without it, pull treats every sample as yours and keeps it."
                message = f"This record of what pull wrote cannot be read: {error}."
                raise UserError(Diagnostic(message, fix, at, code="invalid-json")) from None
            if record.format > FORMAT:
                message = f"This has format {record.format}, and this SQLBaton reads {FORMAT}."
                raise UserError(Diagnostic(message, "Upgrade SQLBaton.", at, code="newer-format"))
            return record.files
        return {}

    def _inside(self, path: Path) -> Path:
        if not Path(os.path.realpath(path)).is_relative_to(self._root):
            raise leads_outside(f"samples/{path.name}" if path.name != "samples" else path.name)
        return path


def _ignore_patterns(key: str) -> list[str]:
    return [f"/{_PRIVATE}", f"*{_DRAFT}", f"/{key}"]


def _key(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def _digest(lines: Iterable[bytes]) -> str:
    """Ignore a BOM and line endings, since a checkout on Windows may change them."""
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:32]
