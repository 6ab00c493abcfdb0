"""Decides which neighbours have a space between them, and which line breaks may not change."""

import re
from itertools import pairwise

from sqlbaton.editor.formatting.atoms import BLOCKS, CLOSE_TYPE, OPEN_TYPE, OPERATORS, Atom
from sqlbaton.editor.formatting.masking import Kind

_CALLED = frozenset(
    {"ARRAY", "CAST", "COLLATE", "CUBE", "EXTRACT", "GROUPING", "IF", "LEFT", "RANGE", "RIGHT"}
    | {"ROLLUP", "SAFE_CAST", "STRUCT", "UNNEST", "OFFSET", "ORDINAL", "SAFE_OFFSET"}
    | {"SAFE_ORDINAL", "OPTIONS", CLOSE_TYPE}
)
_BEFORE_TABLE = frozenset({"INTO", "INSERT", "TABLE", "VIEW", "EXISTS", "REFERENCES"})
_BEFORE_NAME = ("INTERVAL", "FROM", "JOIN")
_OPENERS = ("(", "[", OPEN_TYPE)
_CLOSERS = (")", "]", ",", ";", CLOSE_TYPE)
_COMPLETE = (*_OPENERS, ",", "=", "<=", ">=", "!=", "<>", "=>", "||")  # No token extends these.
_WHEN_WITH_SQL = re.compile(r"""\$\{\s*+(?:ctx\.)?when\([^`'"]*+[`'"]\s*+[A-Za-z,]""")


def set_spacing(atoms: list[Atom], statement_starts: set[int]) -> None:
    for before, atom in pairwise(atoms):
        earlier = atoms[before.index - 1]
        atom.spaced = _is_spaced(earlier, before, atom, before.index in statement_starts)
        atom.starts_line = any(atom.comments[:-1])
    may_be_hidden = False
    for atom in atoms:
        if may_be_hidden and atom.kind not in BLOCKS:
            atom.starts_line |= atom.started_line
            atom.stays_on_line |= not atom.started_line
        may_be_hidden &= not atom.started_line
        if atom.is_template:
            _hold_neighbours(atoms, atom)
            may_be_hidden |= _may_start_comment(atoms, atom)


def _is_spaced(earlier: Atom, before: Atom, atom: Atom, follows_verb: bool) -> bool:
    if atom.key in (*_CLOSERS, OPEN_TYPE) or before.key in _OPENERS:
        return False
    if before.key in ("+", "-", "~") and not earlier.ends_value:
        return atom.key in OPERATORS and not atom.touched  # Joining `- -1` starts a comment.
    if before.key in OPERATORS and atom.key in OPERATORS and atom.key not in ("+", "-", "~"):
        return not atom.touched
    if atom.key == "(":
        if before.is_keyword or before.kind is Kind.SYMBOL:
            return follows_verb or before.key not in _CALLED
        return earlier.key in _BEFORE_TABLE
    if atom.key == "[":
        return not (before.ends_value or before.key in ("ARRAY", CLOSE_TYPE))
    if before.key == "," or before.key in OPERATORS or atom.key in OPERATORS:
        return True
    is_odd = atom.text[:1] in ".{:$" or before.text[-1] in "}@$\\"
    return not (is_odd and atom.touched)


def _hold_neighbours(atoms: list[Atom], template: Atom) -> None:
    """Keep the spacing around a placeholder, which may write half a name or end in a comment."""
    before, after = atoms[template.index - 1], atoms[template.index + 1]
    if before.key not in _COMPLETE and before.kind not in BLOCKS:
        _keep_touch(template)
        if (template.touched or template.joins_before) and before.key in OPERATORS:
            _keep_touch(before)  # As in `my-${env}`.
    if after.key not in _CLOSERS and after.kind not in BLOCKS:
        _keep_touch(after)
    if (after.touched or template.joins_after) and after.key in OPERATORS:
        _keep_touch(atoms[after.index + 1])
    template.starts_line |= template.started_line
    after.starts_line |= after.started_line


def _keep_touch(atom: Atom) -> None:
    atom.spaced = not atom.touched
    atom.stays_on_line |= atom.touched


def _may_start_comment(atoms: list[Atom], template: Atom) -> bool:
    """Whether a placeholder may comment out the rest of its line, like `${when(a, "--")}`."""
    before, after = atoms[template.index - 1], atoms[template.index + 1]
    if "--" in template.text or "#" in template.text.replace("{#", "").replace("#}", ""):
        return True
    if _WHEN_WITH_SQL.match(template.text) or not template.text.startswith(("${", "{{")):
        return False
    starts_value = after.kind is not Kind.SYMBOL and not after.is_keyword
    is_value = before.key in _BEFORE_NAME or not (before.ends_value or starts_value)
    return template.started_line or not is_value
