"""Finds the project's tables that SQL names without `ref`. Dependencies and suffixes miss them."""

import re
from collections import Counter
from collections.abc import Iterator

from sqlbaton.analysis.lint.project import Project, Script
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.model.graph import Action, Target, is_table
from sqlbaton_compiler.sql.quoting import quote_text
from sqlbaton_compiler.sql.references import Reference, references

_LOOKUP = re.compile(r"\b(?:ref|resolve|src|out)\([^()]*\)")


def missing_ref(project: Project) -> Iterator[Diagnostic]:
    tables = {
        target: action
        for action in filter(is_table, project.graph.actions)
        for target in (action.target, action.canonical_target)
    }
    name_counts = Counter(action.canonical_target.name for action in project.graph.actions)
    for script in project.scripts:
        for reference in project.cached(script.action, _references_in, script.sql):
            target = Target(*reference.name.within(project.graph.project))
            table = None if reference.in_string else tables.get(target)
            if table and (at := _literal_location(project, script, reference.start, target)):
                is_ambiguous = name_counts[table.canonical_target.name] > 1
                if fix := _fix(script.action, table, is_ambiguous):
                    yield Diagnostic(f'"{target}" is named outright.', fix, at)


def _references_in(sql: str) -> list[Reference]:
    return list(references(sql))


def _literal_location(
    project: Project, script: Script, offset: int, target: Target
) -> Location | None:
    """Locate a name if the user's line spells it out. Compiled, a `ref` looks the same."""
    dataset, name = re.escape(target.schema), re.escape(target.name)
    ending = r"\\?`" if script.sql.startswith(target.sql, offset) else r"(?![\w*-])"
    pattern = rf"(\b{dataset}|\}})[\\`]*\.[\\`]*{name}{ending}"
    text = project.text(script.action.file)
    if f".{target.name}" not in text and f"`{target.name}" not in text:
        return None
    at = project.source_of(script, offset)
    line = project.lines(at.file)[(at.line or 1) - 1]
    return at if re.search(pattern, _LOOKUP.sub("", line)) else None


def _fix(action: Action, table: Action, is_ambiguous: bool) -> str:
    target = table.canonical_target
    if not action.file.endswith((".sqlx", ".js")):  # Other kinds of file may name tables directly.
        is_known = table is action or table.name in action.dependencies
        return "" if is_known else f'Make "{target.name}" a dependency, so that it is built first.'
    context = "ctx." * action.file.endswith(".js")
    if table is action:
        return f"Write ${{{context}self()}}, which follows suffixes and prefixes."
    name = ", ".join(map(quote_text, [target.schema] * is_ambiguous + [target.name]))
    return f"Write ${{{context}ref({name})}}, or use resolve if this must not wait for it."
