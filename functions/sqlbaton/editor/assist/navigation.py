"""Where an action, an include or a column is defined, and where it is used."""

from collections.abc import Iterator, Sequence

from sqlbaton.analysis import positions
from sqlbaton.editor.assist import columns
from sqlbaton.editor.assist.cursor import Cursor
from sqlbaton.editor.assist.includes import Export
from sqlbaton.editor.assist.mentions import mentions_in
from sqlbaton.editor.assist.ranges import location_of
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton_compiler.mapping.origins import origins_of
from sqlbaton_compiler.model.errors import Location
from sqlbaton_compiler.model.graph import Action, Assertion


def definitions(cursor: Cursor) -> list[Location]:
    if cursor.mention:
        return [_definition(action, cursor.snapshot) for action in cursor.mention[1]]
    if cursor.include:
        path, member = cursor.include.export
        span = cursor.includes.members(path).get(member, (0, 0))
        return [location_of(path, cursor.includes.files[path], *span)]
    analysis = cursor.snapshot.analysis
    if column := columns.column_at(cursor):
        at = positions.definition_of(analysis, column)
        return [at] if at else []
    action = analysis.actions_by_table.get(cursor.table) if cursor.table else None
    return [_definition(action, cursor.snapshot)] if action else []


def references(cursor: Cursor) -> list[Location]:
    """Find the uses of the name at the cursor or, if there is none, of the file's actions."""
    if cursor.mention:
        return list(_uses_of_actions(cursor.mention[1], cursor.snapshot))
    if cursor.include:
        return list(_uses_of_export(cursor.include.export, cursor))
    if column := columns.column_at(cursor):
        defined = positions.definition_of(cursor.snapshot.analysis, column)
        uses = positions.uses_of(cursor.snapshot.analysis, column)
        return [at for at in uses if at != defined and not at.approximate]
    if cursor.path.startswith("includes/"):
        return list(_uses_of_export(Export(cursor.path), cursor))
    return list(_uses_of_actions(cursor.snapshot.actions_in(cursor.path), cursor.snapshot))


def _definition(action: Action, snapshot: Snapshot) -> Location:
    return origins_of(action, snapshot.graph.source_map).definition()


def _uses_of_actions(actions: Sequence[Action], snapshot: Snapshot) -> Iterator[Location]:
    graph, names = snapshot.graph, {action.name for action in actions}
    words = {word for each in actions for word in (each.canonical_target.name, each.task) if word}
    dependents = [each for each in graph.actions if not names.isdisjoint(each.dependencies)]
    mentioning = set()
    for path in sorted({*graph.source_map.files, *(each.file for each in dependents)}):
        text = snapshot.text(path) or ""
        for mention in mentions_in(path, text) if any(word in text for word in words) else ():
            if any(each.name in names for each in snapshot.actions_named(mention.parts)):
                mentioning.add(path)
                yield location_of(path, text, mention.start, mention.end)
    for action in dependents:  # JavaScript may have computed the name.
        if action.file not in mentioning and not (isinstance(action, Assertion) and action.parent):
            yield _definition(action, snapshot)


def _uses_of_export(export: Export, cursor: Cursor) -> Iterator[Location]:
    includes = cursor.includes
    stem = export.path.removesuffix("/index.js").rpartition("/")[2].partition(".")[0]
    defined = includes.members(export.path).get(export.member)
    for path, text in sorted(includes.files.items()):
        for use in includes.uses(path, text) if stem in text or path == export.path else ():
            if use.export == export and not (path == export.path and use[1:] == defined):
                yield location_of(path, text, use.start, use.end)
