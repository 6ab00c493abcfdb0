"""A diff, for a terminal or for a comment on a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import click

from sqlbaton.analysis.data_diff.comparer import TableDiff
from sqlbaton.analysis.diffing.changes import ActionChange, Diff
from sqlbaton.cli.terminal.data_diffs import data_details, data_summary
from sqlbaton.cli.terminal.output import printable
from sqlbaton.editor.assist.markdown import block, code
from sqlbaton.figures import counted

_KINDS = ("added", "removed", "modified", "affected")
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# GitHub refuses a comment of over 65,536 characters. Each section has a share of that.
_FINDINGS_LENGTH, _REFRESHES_LENGTH, _TABLE_LENGTH, _SQL_LENGTH = 10_000, 5_000, 20_000, 20_000
_DATA_LENGTH = 9_000
_LONGEST_DETAIL = 400


def as_text(diff: Diff, ref: str) -> Iterator[str]:
    for action in _in_order(diff):
        yield printable(f"{action.change:<9} {action.name} ({action.type})")
        yield from (printable(f"          {detail}") for detail in _details(action))
        if action.full_refresh:
            yield printable(f"          needs a full refresh: {action.full_refresh}")
        if action.change != "added":
            for line in action.sql_diff.splitlines():
                yield click.style(printable(f"          {line}"), fg=_COLOURS.get(line[:1]))
    yield "\n" * bool(diff.actions) + printable(summary(diff, ref))


def as_markdown(diff: Diff, ref: str, tables: Sequence[TableDiff] | None = None) -> str:
    """Users' text is always written as code, so it cannot become a link, a mention or markup."""
    parts = [f"### SQLBaton\n\n{summary(diff, code(ref))}"]
    if diff.findings:
        findings = _truncate([f"{each}\n" for each in diff.findings], _FINDINGS_LENGTH)
        parts += ["#### What this breaks", block("\n".join(findings).rstrip(), "text")]
    refreshes = [
        f"- {code(a.name)}: {code(a.full_refresh)}" for a in diff.actions if a.full_refresh
    ]
    if refreshes:
        parts += ["#### Needs a full refresh", "\n".join(_truncate(refreshes, _REFRESHES_LENGTH))]
    if actions := _in_order(diff):
        rows = _truncate([_row(a.name, a.change, _details(a)) for a in actions], _TABLE_LENGTH)
        parts.append("\n".join(["| Action | Change | Details |", "|---|---|---|", *rows]))
    if tables is not None:
        parts += ["#### Data", data_summary(tables)]
    if tables:
        rows = _truncate([_row(t.name, t.status, data_details(t)) for t in tables], _DATA_LENGTH)
        parts.append("\n".join(["| Table | Rows | Details |", "|---|---|---|", *rows]))
    parts += _truncate([_sql(each) for each in actions if each.sql_diff], _SQL_LENGTH)
    return printable("\n\n".join(parts))


def summary(diff: Diff, ref: str) -> str:
    if not diff.compiles:
        return "The project does not compile, so nothing was compared."
    kinds = Counter[str](each.change for each in diff.actions)
    changes = ", ".join(f"{kinds[kind]:,} {kind}" for kind in _KINDS if kinds[kind])
    sentences = [f"Against {ref}: {changes or 'no action changes'}."]
    if errors := sum(each.severity == "error" for each in diff.findings):
        sentences.append(f"{counted(errors, 'new error')}.")
    if refreshes := sum(bool(each.full_refresh) for each in diff.actions):
        sentences.append(f"A full refresh is needed for {counted(refreshes, 'table')}.")
    return " ".join(sentences)


def _in_order(diff: Diff) -> list[ActionChange]:
    return sorted(diff.actions, key=lambda each: (_KINDS.index(each.change), each.name))


def _details(action: ActionChange) -> Iterator[str]:
    columns = action.columns
    if action.change in ("added", "removed"):
        yield from [f"columns: {', '.join(columns.added)}"] * bool(columns.added)
        return
    retyped = [f"{each.name} from {each.old} to {each.new}" for each in columns.retyped]
    revalued = [c for c in columns.changed if all(c != each.name for each in columns.retyped)]
    listed = {
        "columns added": columns.added,
        "columns removed": columns.removed,
        "columns retyped": retyped,
        "values can change in": revalued,
        "settings": action.settings,
    }
    yield from (f"{label}: {', '.join(names)}" for label, names in listed.items() if names)
    yield from ["any row can change"] * action.rows_can_change


def _row(name: str, status: str, details: Iterable[str]) -> str:
    cut = (each[:_LONGEST_DETAIL] + "…" * (len(each) > _LONGEST_DETAIL) for each in details)
    cells = code(name), status, "<br>".join(map(code, cut))
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _sql(action: ActionChange) -> str:
    lines = _truncate(action.sql_diff.splitlines(), _SQL_LENGTH // 4)
    body = block("\n".join([f"# {action.name}", *lines]).rstrip(), "diff")
    title = re.sub(r"[^\w.-]", lambda found: f"&#{ord(found[0])};", action.name)
    return f"<details><summary>SQL of <code>{title}</code></summary>\n\n{body}\n\n</details>"


def _truncate(parts: Sequence[str], length: int) -> list[str]:
    """Keep as many parts as fit, and say how many do not."""
    for number, part in enumerate(parts):
        if (length := length - len(part) - 2) < 0:
            return [*parts[:number], f"\n… and {len(parts) - number:,} more."]
    return list(parts)
