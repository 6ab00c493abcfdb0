"""Reads the files of a project or a package, and nothing outside it."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

from sqlbaton_compiler.files.lines import Lines
from sqlbaton_compiler.model.errors import (
    MAX_SHOWN_CHARACTERS,
    Diagnostic,
    Location,
    UserError,
    shown_line,
)

MAX_FILE_MB = 50
MAX_PARSED_FILE_MB = 5  # The syntax tree of such a file can take a hundred times its size.
MAX_FOLDER_DEPTH = 100
MAX_PROJECT_MB = 200
MAX_PROJECT_FILES = 200_000
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_PARSED = (".py", ".sqlx", ".yaml", ".yml")
# Errors never quote these files, since a line can hold a token or an address with a login.
_UNQUOTED = ("package.json", "package-lock.json", ".npmrc")


class ProjectTooLarge(UserError):
    def __init__(self, path: str) -> None:
        limits = f"{MAX_PROJECT_MB} MB or {MAX_PROJECT_FILES:,} files"
        message = f"With this file, the project passes {limits}."
        super().__init__(
            Diagnostic(
                message, "Move out what is not code.", Location(path), code="project-too-large"
            )
        )


class Folder:
    """A tree of text files. Paths are relative to its root and use forward slashes."""

    def __init__(self, root: Path, unsaved: Mapping[str, str] | None = None) -> None:
        """`unsaved` gives texts by path, which are read in place of what is on the disk."""
        self.root = root.resolve()
        self._unsaved = dict(unsaved or {})
        self._prefix = f"{self.root}{os.sep}"
        self._known_inside: set[str] = set()
        self._lines: dict[str, Lines | None] = {}
        self._counted: set[str] = set()
        self._bytes_left = MAX_PROJECT_MB << 20
        self._withheld: list[os.stat_result] = []

    def withhold(self, path: str) -> None:
        """Refuse from now on to read a file under any name, or to show its lines."""
        self._lines[path] = None
        self._unsaved.pop(path, None)
        with suppress(OSError):
            self._withheld.append(os.stat(self._prefix + path))  # noqa: PTH116

    def has(self, path: str) -> bool:
        return path in self._unsaved or os.path.lexists(self._prefix + path)

    def holds(self, path: str) -> bool:
        """Say whether a path, with its links followed, is still inside this folder."""
        return Path(os.path.realpath(self._prefix + path)).is_relative_to(self.root)

    def files(self, folder: str = "", *, recursive: bool = True) -> list[str]:
        """List a folder's files in order, leaving out hidden ones and installed packages.

        A link to a file outside is listed too, so that reading it gives the error.
        """
        prefix = f"{folder}/".lstrip("/")
        unsaved = [path for path in self._unsaved if _is_listed(path, prefix, recursive)]
        if not os.path.isdir(self._prefix + folder):  # noqa: PTH112
            return sorted(unsaved)
        self._check_links(folder)
        walk = self._walk(prefix, recursive, set())
        paths = sorted(islice(walk, MAX_PROJECT_FILES))
        if extra := next(walk, None):
            raise ProjectTooLarge(extra)
        return sorted({*paths, *unsaved}) if unsaved else paths

    def _walk(self, folder: str, recursive: bool, followed: set[str]) -> Iterator[str]:
        if folder.count("/") > MAX_FOLDER_DEPTH:
            message = f"This is more than {MAX_FOLDER_DEPTH} folders deep."
            raise UserError(
                Diagnostic(message, "Flatten it.", Location(folder), code="folder-too-deep")
            )
        try:
            entries = list(os.scandir(self._prefix + folder))
        except OSError as error:
            raise _unreadable(folder, error) from error
        for entry in entries:
            path = folder + entry.name
            if entry.name.startswith(".") or entry.name == "node_modules":
                continue
            if not entry.is_symlink() and not entry.is_dir():
                self._known_inside.add(path)
                yield path
            elif not os.path.isdir(entry):  # noqa: PTH112
                yield path
            elif recursive and not entry.is_symlink():
                yield from self._walk(f"{path}/", recursive, followed)
            elif recursive and (real := os.path.realpath(entry)) not in followed:
                self._check_links(path)
                followed.add(real)  # Links may form a loop.
                yield from self._walk(f"{path}/", recursive, followed)

    def read(self, path: str) -> str:
        """Return a file's text, without a byte order mark and with plain line ends."""
        if path in self._unsaved:
            self._admit(path, len(self._unsaved[path]))
            return plain_text(self._unsaved[path])
        if path not in self._known_inside:
            self._check_links(path)
        try:
            content = self._bytes_of(path)
            return plain_text(content.decode())
        except OSError as error:
            raise _unreadable(path, error) from error
        except UnicodeDecodeError as error:
            at = Location(path, content.count(b"\n", 0, error.start) + 1)
            raise UserError(
                Diagnostic("This is not UTF-8.", "Save it as UTF-8.", at, code="not-utf8")
            ) from error

    def _check_links(self, path: str) -> None:
        """Refuse a path that leads outside, or that gives a hidden file another name."""
        real = Path(os.path.realpath(self._prefix + path))
        if not real.is_relative_to(self.root):
            raise leads_outside(path)
        if _is_hidden(real.relative_to(self.root)) and not _is_hidden(Path(path)):
            message = "This path leads to a hidden file, which may hold credentials."
            fix = "Move what it points to out of the hidden place, or remove the link."
            raise UserError(Diagnostic(message, fix, Location(path), code="hidden-file"))

    def _bytes_of(self, path: str) -> bytes:
        # Plain descriptors take half the time of open(), which matters in a large project.
        descriptor = os.open(self._prefix + path, _OPEN_FLAGS)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(0, "Not a plain file")
            if self._withheld and any(os.path.samestat(status, each) for each in self._withheld):
                raise OSError(0, "It may hold credentials")
            self._admit(path, status.st_size)
            return os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)

    def _admit(self, path: str, size: int) -> None:
        limit_mb = MAX_PARSED_FILE_MB if path.endswith(_PARSED) else MAX_FILE_MB
        if size > limit_mb << 20:
            message = f"This file is larger than {limit_mb} MB."
            raise UserError(
                Diagnostic(
                    message, "Split it, or move it out.", Location(path), code="file-too-large"
                )
            )
        if path not in self._counted:
            if size > self._bytes_left or len(self._counted) == MAX_PROJECT_FILES:
                raise ProjectTooLarge(path)
            self._counted.add(path)
            self._bytes_left -= size

    def locate(self, path: str, line: int | None = None, *near: str) -> Location:
        """Return a place with its source line, moved on to each `near` word in turn."""
        if not (lines := self._lines_of(path)):
            return Location(path, line)
        for word in near:
            line = lines.find(word, line or 1) or line
        if line is None:
            return Location(path)
        line = min(line, len(lines))
        if path.endswith(_UNQUOTED):
            return Location(path, line)
        source_line = shown_line(lines.text_of(line, MAX_SHOWN_CHARACTERS))
        return Location(path, line, source_line=source_line)

    def _lines_of(self, path: str) -> Lines | None:
        if path not in self._lines:
            try:
                self._lines[path] = Lines(self.read(path))
            except (UserError, ValueError):
                self._lines[path] = None
        return self._lines[path]


def plain_text(text: str) -> str:
    """Return a text without a byte order mark and with plain line ends."""
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _is_listed(path: str, prefix: str, recursive: bool) -> bool:
    parts = path.removeprefix(prefix).split("/")
    is_skipped = any(part.startswith(".") or part == "node_modules" for part in parts)
    return path.startswith(prefix) and not is_skipped and (recursive or len(parts) == 1)


def leads_outside(path: str) -> UserError:
    fix = "Copy what it points to into the project."
    return UserError(
        Diagnostic(
            "This path leads outside the project.", fix, Location(path), code="outside-project"
        )
    )


def _is_hidden(path: Path) -> bool:
    """Say whether a path is hidden. pnpm's node_modules/.pnpm and Kubernetes' ..data are not."""
    parts = takewhile("node_modules".__ne__, path.parts)
    return any(part.startswith(".") and not part.startswith("..") for part in parts)


def _unreadable(path: str, error: OSError) -> UserError:
    message = f"This cannot be read: {error.strerror}."
    return UserError(
        Diagnostic(
            message, "Check its name and permissions.", Location(path), code="unreadable-file"
        )
    )
