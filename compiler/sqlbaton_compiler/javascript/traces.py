"""Builds the source map of a compile from its drafts."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from posixpath import basename

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.javascript.drafts import Draft, Entry
from sqlbaton_compiler.javascript.sources import Sources
from sqlbaton_compiler.model.source_map import SourceMap, Trace

_MAX_HELPERS = 20  # A worker reads each helper to locate an error.
_NAME = re.compile(r"[\w-]+")


def source_map_of(
    drafts: Sequence[Draft], entries: Sequence[Entry], sources: Sources, project: Folder
) -> SourceMap:
    sql_files = {entry.config.get("filename") for entry in entries if entry.sql is not None}
    texts, templates = sources.texts, sources.parameters.templates
    includes: dict[str, list[str]] = {}
    for path in (path for path in texts if path.startswith("includes/")):
        includes.setdefault(basename(path).partition(".")[0], []).append(path)

    @cache
    def named_in(file: str) -> list[str]:
        names = sorted(includes.keys() & _NAME.findall(texts.get(file, "")))
        return [path for name in names for path in includes[name]][: _MAX_HELPERS + 1]

    @cache
    def helpers_of(file: str) -> tuple[str, ...]:
        """List the includes that a script names, and the includes that those name."""
        found = [file]
        for path in islice(found, _MAX_HELPERS):
            found += (each for each in named_in(path) if each not in found)
        return tuple(found[1 : 1 + _MAX_HELPERS])

    def trace(draft: Draft) -> Trace:
        file, line = draft.origin
        fillings = draft.fillings
        if templates and any(filling.file in templates for filling in fillings):
            fillings = ()  # Jinja has rearranged the file's placeholders.
        subject = (draft.test_of,) if draft.test_of else ()
        if file.endswith(".sqlx"):
            return Trace(file, None, fillings, draft.added, subject)
        if draft.file in sql_files and not draft.check:
            return Trace(draft.file)
        return Trace(file, line, fillings, draft.added, subject + helpers_of(file))

    actions = {str(draft.target): trace(draft) for draft in drafts if not draft.test}
    tests = {draft.canonical.name: trace(draft) for draft in drafts if draft.test}
    files = texts | {path: project.read(path) for path in sorted(filter(None, sql_files))}
    return SourceMap(actions, tests, files)
