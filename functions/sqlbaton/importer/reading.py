"""Gets a repository's resources: from Dataform's API, or from JSON that someone saved."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlbaton.importer.resources import (
    COLLECTIONS,
    Entry,
    Hosted,
    camel,
    entry_of,
    home_of,
    one_repository,
)
from sqlbaton_compiler.model.errors import Diagnostic, Location, NotFound, UsageError, UserError

MAX_FILE_MB = 20
_MAX_DEPTH = 10
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")  # Each of several joined files may bring a BOM.
_SAVE_AGAIN = "Save the reply of Dataform's API again, as it is."


def read_api(repository: str, notes: list[Diagnostic]) -> Hosted:
    """Read version v1beta1 of the API, since v1 leaves out a workflow's triggers."""
    from sqlbaton.gcp.reader import Page, Reader, Unanswered, segment
    from sqlbaton.gcp.services import DATAFORM

    class Listing(Page):
        release_configs: list[Any] = []
        workflow_configs: list[Any] = []
        unreachable: list[str] = []

    if not (home := home_of(repository)) or str(home) != repository:
        fix = "Write projects/PROJECT/locations/REGION/repositories/NAME, or add --from."
        message = f'"{repository}" is not the full name of a repository.'
        raise UsageError("repository", message, fix, code="invalid-repository-name")
    path = "/".join(map(segment, ["v1beta1", *repository.split("/")]))
    with Reader() as reader:
        try:
            values = [reader.get(DATAFORM, path, dict[str, Any])]
        except Unanswered as failure:
            if failure.status != 404:
                raise
            fix = "Check its project, its region and its name."
            message = f"Dataform has no repository {repository}."
            raise NotFound(Diagnostic(message, fix, code="unknown-repository")) from None
        for collection in ("releaseConfigs", "workflowConfigs"):
            for page in reader.pages(DATAFORM, f"{path}/{collection}", Listing):
                values += [*page.release_configs, *page.workflow_configs]
                notes += _unreachable(page.unreachable, None)
    return Hosted(home, one_repository([entry_of(each, None) for each in values], None).entries)


def read_saved(paths: Sequence[Path], repository: str | None, notes: list[Diagnostic]) -> Hosted:
    """Read files, folders of .json files, and `-` for standard input."""
    saved = _Saved(notes)
    for path in paths:
        for file in _json_files(path) if path.is_dir() else [path]:
            for value, at in _values_in(file):
                saved.add(value, at)
    notes += saved.missing_pages()
    return one_repository(saved.entries, repository)


class _Saved:
    def __init__(self, notes: list[Diagnostic]) -> None:
        self.entries: list[Entry] = []
        self._notes = notes
        self._tokens: dict[str, list[tuple[object, Location]]] = defaultdict(list)
        self._has_empty_page = False

    def add(self, value: object, at: Location, depth: int = 0) -> None:
        """Add a resource, a reply that lists resources, or an array of either."""
        if isinstance(value, list) and depth < _MAX_DEPTH:
            for item in value:
                self.add(item, at, depth + 1)
        elif isinstance(value, dict) and "name" not in value and depth < _MAX_DEPTH:
            self._add_listing({camel(key): item for key, item in value.items()}, at, depth + 1)
        else:
            self.entries.append(entry_of(value, at))

    def _add_listing(self, reply: dict[str, Any], at: Location, depth: int) -> None:
        if "error" in reply:
            message = "This is an error that Google's API gave, and not its answer."
            fix = "Fix the error that the file describes, and save the reply again."
            raise UserError(Diagnostic(message, fix, at, code="saved-error"))
        token = reply.pop("nextPageToken", None)
        self._notes += _unreachable(reply.pop("unreachable", None), at)
        lists = [key for key in reply if key in COLLECTIONS or key == "repository"]
        if not reply and not token:  # An empty last page does not say which list it ends.
            self._has_empty_page = True
        elif reply and not lists:
            entry_of(reply, at)  # Raises the error for something that is not a resource.
        for key, value in reply.items():
            if key in lists:
                self.add(value or [], at, depth)
                self._tokens[key].append((token, at))
            elif value:
                message = f'"{key}" is not a list of configurations, and is not read.'
                self._notes.append(Diagnostic(message, "", at, "warning", code="unknown-field"))

    def missing_pages(self) -> Iterator[Diagnostic]:
        for key, pages in self._tokens.items():
            has_last_page = self._has_empty_page or not all(token for token, _ in pages)
            if key != "repositories" and not has_last_page:
                message = f"The last page of {key} is missing, so some may not be imported."
                fix = "Ask again with pageToken set to the nextPageToken, and add that reply."
                yield Diagnostic(message, fix, pages[-1][1], "warning", code="missing-page")


def _unreachable(locations: object, at: Location | None) -> Iterator[Diagnostic]:
    if locations:
        message = f"Dataform could not reach {json.dumps(locations)}, so its list may be short."
        yield Diagnostic(message, "Import again later.", at, "warning", code="missing-page")


def _json_files(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson")
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not files:
        message = f"The folder {folder} holds no .json file."
        raise UsageError("from", message, "Name the files themselves.", code="no-saved-files")
    return files


def _values_in(file: Path) -> Iterator[tuple[object, Location]]:
    """A file may hold several values, as it does when each page is appended to it."""
    name = "standard input" if str(file) == "-" else str(file)
    text = _text_of(file, Location(name))
    decoder, position, line = json.JSONDecoder(), 0, 1
    while (start := _skip(text, position)) < len(text) or not position:
        at = Location(name, line := line + text.count("\n", position, start))
        try:
            value, position = decoder.raw_decode(text, start)
            json.dumps(value, ensure_ascii=False).encode()  # Rejects a lone surrogate.
        except json.JSONDecodeError as error:
            message, at = f"This is not JSON: {error}.", Location(name, error.lineno)
            message = message if text.strip() else "This is empty."
            raise UserError(Diagnostic(message, _SAVE_AGAIN, at, code="invalid-json")) from None
        except (RecursionError, ValueError):
            message = "This nests too deeply, or holds too long a number or a broken character."
            raise UserError(Diagnostic(message, _SAVE_AGAIN, at, code="invalid-json")) from None
        yield value, at
        line += text.count("\n", start, position)


def _skip(text: str, position: int) -> int:
    return found.end() if (found := _BETWEEN_VALUES.match(text, position)) else position


def _text_of(file: Path, at: Location) -> str:
    limit = MAX_FILE_MB << 20
    if str(file) == "-":
        content = sys.stdin.buffer.read(limit + 1)
    else:
        with file.open("rb") as stream:
            content = stream.read(limit + 1)
    if len(content) > limit:
        message = f"This is larger than {MAX_FILE_MB} MB."
        raise UserError(Diagnostic(message, "Split it.", at, code="file-too-large"))
    try:
        return content.decode(json.detect_encoding(content))  # PowerShell saves UTF-16.
    except UnicodeDecodeError:
        message = "This is neither UTF-8 nor UTF-16."
        raise UserError(Diagnostic(message, _SAVE_AGAIN, at, code="invalid-json")) from None
