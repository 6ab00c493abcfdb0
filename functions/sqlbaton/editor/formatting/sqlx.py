"""Formats a SQLX file, and checks that its tokens and comments are unchanged."""

import re

from sqlbaton.editor.formatting.atoms import Atom, read_atoms
from sqlbaton.editor.formatting.config import format_config, pieces_of
from sqlbaton.editor.formatting.keywords import mark_keywords
from sqlbaton.editor.formatting.layout import Layout
from sqlbaton.editor.formatting.masking import Kind, mask_non_sql
from sqlbaton.editor.formatting.nesting import first_atom, nest_brackets
from sqlbaton.editor.formatting.page import Page
from sqlbaton.editor.formatting.spacing import set_spacing
from sqlbaton.editor.formatting.statements import Part, parts_of
from sqlbaton_compiler.jinja.templates import may_hold_jinja
from sqlbaton_compiler.model.errors import Diagnostic, UserError, location_at
from sqlbaton_compiler.sqlx.lexer import SqlxError

_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")
_MOST_PASSES = 4
_OUR_FAULT = "This is a fault of the formatter. Please report it."


def format_sqlx(text: str, path: str = "<text>") -> str:
    """Return the formatted text, or raise UserError with a place in `path`.

    Only white space and the case of keywords change, and formatting the result changes nothing.
    A byte order mark stays, and every line ends as the first did.
    """
    line_end = found[0] if (found := _LINE_END.search(text)) else "\n"
    plain = _LINE_END.sub("\n", text.removeprefix(_BOM))
    try:
        formatted = _format_until_stable(plain, _has_jinja(plain))
    except SqlxError as error:
        at = location_at(path, plain, error.offset)
        raise UserError(Diagnostic(str(error), error.fix, at, code="cannot-format")) from error
    return _BOM * text.startswith(_BOM) + formatted.replace("\n", line_end)


def may_write_anything(text: str) -> bool:
    """Whether a file has a Jinja tag, or a placeholder other than a table's name."""
    plain = _LINE_END.sub("\n", text.removeprefix(_BOM))
    _, masks = mask_non_sql(plain, _has_jinja(plain))
    return any(mask.kind in (Kind.PLACEHOLDER, Kind.TAG) for mask in masks)


def _has_jinja(text: str) -> bool:
    """Whether the text parses as Jinja. Without Jinja, a string may look like a tag's start."""
    if not may_hold_jinja(text):
        return False
    try:
        read_atoms(text, jinja=True)
    except SqlxError:
        return False
    return True


def _format_until_stable(text: str, jinja: bool) -> str:
    """Format until nothing changes. A placeholder that moves can change the next pass."""
    atoms = read_atoms(text, jinja)
    meaning = [(atom.offset, _meaning(atom)) for atom in atoms]
    for _ in range(_MOST_PASSES):
        text, earlier = _lay_out(atoms), text
        if text == earlier:
            return text
        try:
            atoms = read_atoms(text, jinja)
        except SqlxError as error:
            raise SqlxError(0, "Formatting would break this file.", _OUR_FAULT) from error
        for (offset, before), atom in zip(meaning, atoms, strict=False):  # Each has one END.
            if before != _meaning(atom):
                raise SqlxError(offset, "Formatting would change this.", _OUR_FAULT)
    raise SqlxError(0, "The layout of this file does not settle.", _OUR_FAULT)


def _meaning(atom: Atom) -> tuple[object, ...]:
    comments = [comment for line in atom.comments for comment in line]
    if atom.kind is Kind.CONFIG:
        return comments, [text for _, text in pieces_of(atom.text)]
    if atom.kind in (Kind.JS, Kind.HEADER):
        return comments, _halves(atom)
    return comments, atom.kind, atom.key or atom.text


def _halves(block: Atom) -> tuple[str, str]:
    """Cut before the block's opening brace."""
    brace = len(block.text) - 1 if block.kind is Kind.HEADER else block.text.index("{")
    return block.text[:brace].rstrip(), block.text[brace:]


def _lay_out(atoms: list[Atom]) -> str:
    parts = list(parts_of(nest_brackets(atoms)))
    for part in parts:
        mark_keywords(part)
    for atom in atoms:
        if atom.kind in (Kind.CONFIG, Kind.JS, Kind.HEADER):
            keyword, code = _halves(atom)
            atom.text = f"{keyword} {format_config(code) if atom.kind is Kind.CONFIG else code}"
    set_spacing(atoms, {first_atom(part.nodes[0]).index for part in parts})
    page = Page(atoms)
    layout = Layout(page)
    for part in parts:
        first = first_atom(part.nodes[0])
        blank = _blank_line_between(atoms[first.index - 1], first)
        page.new_line(part.depth, blank, comment_depth=int(first.kind is Kind.FOOTER))
        _write(layout, part)
    return str(page)


def _write(layout: Layout, part: Part) -> None:
    if part.role == "statement":
        layout.statement(part.nodes)
    elif part.role == "condition":
        layout.conditions(part.nodes)
    else:
        layout.expression(part.nodes)


def _blank_line_between(before: Atom, atom: Atom) -> bool | None:
    """None keeps the author's choice."""
    if before.kind is Kind.HEADER or atom.kind is Kind.FOOTER:
        return False
    ends_block = before.kind in (Kind.CONFIG, Kind.JS, Kind.FOOTER)
    return ends_block or atom.kind in (Kind.CONFIG, Kind.JS, Kind.HEADER) or None
