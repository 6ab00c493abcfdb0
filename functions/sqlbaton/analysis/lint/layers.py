"""Rules for Google's advised layout: definitions/sources, intermediate and outputs.

These rules look only inside those folders, so a project with another layout gets no findings.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from posixpath import basename, splitext

from sqlbaton.analysis.lint.project import Project
from sqlbaton_compiler.model.action_sql import tables_read
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Action, Assertion, Declaration, Relation, is_table

LAYERS = SOURCES, INTERMEDIATE, OUTPUTS = ("sources", "intermediate", "outputs")
_USUAL_PREFIXES = ("stg", "int", "src", "source", "base")


def source_joins(project: Project) -> Iterator[Diagnostic]:
    for action in _tables_in(project, SOURCES):
        first, *others = _read_by(project, action) or [action]
        if others:
            names = ", ".join(f'"{_name(each)}"' for each in (first, *others))
            fix = "Give each source a view of its own, and combine those in intermediate/."
            at = project.mention(action, others[0])
            yield Diagnostic(f"This source combines {names}.", fix, at)


def source_prefix(project: Project) -> Iterator[Diagnostic]:
    for action in _with_own_file(project.actions):
        if _layer(action) == SOURCES and (sources := _source_names(project, action)):
            stem = _stem(action)
            if not any(_starts_with(stem, source) for source in sources):
                fix = f'Start its name with "{"_".join(_words(sources[0]))}_".'
                message = f'The file name "{stem}" does not say which source it comes from.'
                yield Diagnostic(message, fix, project.definition(action))


def raw_declaration(project: Project) -> Iterator[Diagnostic]:
    for action in project.actions:
        if _layer(action) in (INTERMEDIATE, OUTPUTS) and not isinstance(action, Assertion):
            for parent in _read_by(project, action):
                if isinstance(parent, Declaration):
                    message = f'This reads the raw table "{parent.name}".'
                    fix = "Read a view of it in sources/, so that a change needs only one edit."
                    yield Diagnostic(message, fix, project.mention(action, parent))


def backward_dependency(project: Project) -> Iterator[Diagnostic]:
    for action in project.actions:
        if not (layer := _layer(action)) or isinstance(action, Assertion):
            continue
        later = LAYERS[LAYERS.index(layer) + 1 :]
        for parent in _parents(project, action):
            if _layer(parent) in later and not isinstance(parent, Declaration | Assertion):
                message = f'This is in {layer}/, but needs "{_name(parent)}" of {_layer(parent)}/.'
                fix = "Move one of the two: data flows from sources to intermediate to outputs."
                yield Diagnostic(message, fix, project.mention(action, parent))


def intermediate_prefix(project: Project) -> Iterator[Diagnostic]:
    files = _with_own_file(project.enabled)
    inside = Counter(_prefix(each) for each in files if _layer(each) == INTERMEDIATE)
    outside = Counter(_prefix(each) for each in files if _layer(each) != INTERMEDIATE)
    common = _own_prefix(inside, outside)
    advised = common or next((word for word in ("stg", "int") if not outside[word]), INTERMEDIATE)
    for action in _with_own_file(project.actions):
        stem, has_prefix = _stem(action), bool(common) and _prefix(action) == common
        if _layer(action) == INTERMEDIATE and not has_prefix:
            message = f'The file name "{stem}" lacks a prefix that marks intermediate files.'
            fix = f'Start every file name in intermediate/, and no other, with "{advised}_".'
            yield Diagnostic(message, fix, project.definition(action))
        elif _layer(action) != INTERMEDIATE and has_prefix:
            message = f'"{common}_" marks intermediate files, and "{stem}" is not one.'
            fix = "Rename or move this file, or give the intermediate files another prefix."
            yield Diagnostic(message, fix, project.definition(action))


def duplicate_output(project: Project) -> Iterator[Diagnostic]:
    first: dict[str, Action] = {}
    for action in _with_own_file(project.enabled):
        if _layer(action) == OUTPUTS:
            other = first.setdefault(_stem(action).lower(), action)
            if other is not action:
                entity = PurePosixPath(action.file).parent.name
                fix = f'Start each name with its subject, as in "{entity}_{_stem(action)}".'
                message = f"This output has the same file name as {other.file}."
                yield Diagnostic(message, fix, project.definition(action))


def missing_description(project: Project) -> Iterator[Diagnostic]:
    for action in _tables_in(project, INTERMEDIATE, OUTPUTS):
        if not action.description.strip():
            fix = 'Say what a row is, in its config: description: "…".'
            message = f'"{_name(action)}" has no description.'
            yield Diagnostic(message, fix, project.definition(action))


def missing_assertion(project: Project) -> Iterator[Diagnostic]:
    assertions = (each for each in project.graph.actions if isinstance(each, Assertion))
    checked = {name for assertion in assertions for name in assertion.dependencies}
    for action in _tables_in(project, INTERMEDIATE, OUTPUTS):
        if action.name not in checked:
            fix = "Write an assertion that reads it."
            if isinstance(action, Relation):
                fix = (
                    'Add assertions: { uniqueKey: ["…"] } to its config, or write one of your own.'
                )
            message = f'No assertion checks "{_name(action)}".'
            yield Diagnostic(message, fix, project.definition(action))


def _layer(action: Action) -> str:
    match action.file.lower().split("/"):
        case ["definitions", folder, _, *_] if folder in LAYERS:
            return folder
    return ""


def _is_built(action: Action) -> bool:
    return is_table(action) and not isinstance(action, Declaration)


def _tables_in(project: Project, *layers: str) -> list[Action]:
    return [each for each in project.actions if _is_built(each) and _layer(each) in layers]


def _with_own_file(actions: list[Action]) -> list[Action]:
    """Return the tables that have a file to themselves. Rules on file names skip the rest."""
    by_file: dict[str, list[Action]] = defaultdict(list)
    for action in filter(_is_built, actions):
        by_file[action.file].append(action)
    return [own[0] for _, own in sorted(by_file.items()) if len(own) == 1]


def _parents(project: Project, action: Action) -> list[Action]:
    return [project.by_name[name] for name in action.dependencies if name in project.by_name]


def _read_by(project: Project, action: Action) -> list[Action]:
    """Return the dependencies whose tables an action's SQL reads."""
    parents = {each.target: each for each in _parents(project, action) if is_table(each)}
    read = project.cached(action, tables_read, action, project.graph.project)
    return [parents[each] for each in read if each in parents]


def _source_names(project: Project, action: Action) -> list[str]:
    """Return the acceptable prefixes of a source's file: its folders and its dataset."""
    names = list(PurePosixPath(action.file).parts[2:-1])
    has_folder, seen = bool(names), set()
    # While a project is being edited, its graph may have a cycle.
    while (read := _read_by(project, action)) and action.name not in seen:
        seen.add(action.name)
        action = read[0]
    if isinstance(action, Declaration):
        names.append(action.canonical_target.schema)
        if _layer(action) == SOURCES:
            names += PurePosixPath(action.file).parts[2:-1]
            names += [_stem(action)] * (not has_folder)
    return [name for name in names if _words(name)]


def _starts_with(stem: str, source: str) -> bool:
    """Whether a file name starts with any word of a source, as analytics_ for google_analytics."""
    words = _words(stem)
    starts = [words, words[1:]] if words and words[0] in _USUAL_PREFIXES else [words]
    return any(
        each[0] in _words(source) or "".join(each).startswith("".join(_words(source)))
        for each in starts
        if each
    )


def _own_prefix(inside: Counter[str], outside: Counter[str]) -> str:
    """Return a folder's prefix: a customary one such as `stg`, or else that of most files."""
    prefixed = inside.total() - inside[""]
    for word, uses in inside.most_common():
        is_customary = word in _USUAL_PREFIXES and uses >= outside[word]
        if is_customary or (word and uses > max(prefixed / 2, outside[word])):
            return word
    return ""


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _prefix(action: Action) -> str:
    words = _words(_stem(action))
    return words[0] if len(words) > 1 else ""


def _stem(action: Action) -> str:
    return splitext(basename(action.file))[0]


def _name(action: Action) -> str:
    return action.canonical_target.name
