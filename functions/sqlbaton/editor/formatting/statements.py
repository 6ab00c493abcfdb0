"""Cuts a file into the parts that each start a line, and finds each part's depth in a script."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlbaton.editor.formatting.atoms import BLOCKS, Atom
from sqlbaton.editor.formatting.masking import Kind
from sqlbaton.editor.formatting.nesting import Nodes, first_atom, key_at, split_before

# The control flow that may stand before a statement, and the word that ends each.
_LEADS = {word: word for word in ("BEGIN", "LOOP", "REPEAT", "ELSE")} | {
    **dict.fromkeys(("IF", "ELSEIF", "CASE", "WHEN", "EXCEPTION"), "THEN"),
    **dict.fromkeys(("WHILE", "FOR"), "DO"),
}
_CONTINUATIONS = ("ELSE", "ELSEIF", "WHEN", "EXCEPTION")
_DEEPEST = 20


class Part(NamedTuple):
    nodes: Nodes
    depth: int
    role: str  # "statement", "control" (such as IF … THEN), "condition" or "block".


def parts_of(nodes: Nodes) -> Iterator[Part]:
    def is_block(at: int) -> bool:
        return first_atom(nodes[at]).kind in BLOCKS

    def starts(at: int) -> bool:
        return is_block(at) or is_block(at - 1) or (nodes[at - 1].key == ";" != nodes[at].key)

    header: Atom | None = None
    depth = 0
    for piece in split_before(nodes, starts):
        first = first_atom(piece[0])
        if first.kind in BLOCKS:
            yield Part(piece, int(bool(header) and first.kind is Kind.SEPARATOR), "block")
            if first.kind is not Kind.SEPARATOR:
                header = first if first.kind is Kind.HEADER else None
            depth = 0
        elif header and header.text.startswith("incremental_where"):
            yield Part(piece, 1, "condition")
        else:
            for part in _with_control(piece):
                depth = max(0, depth - (part.depth < 0 or part.nodes[0].key in _CONTINUATIONS))
                yield part._replace(depth=min(depth, _DEEPEST) + bool(header))
                depth += part.depth > 0


def _with_control(nodes: Nodes) -> Iterator[Part]:
    """Split off control flow. A part has depth 1 if it opens a body, and -1 if it closes one."""
    start = 0
    while end := _end_of_lead(nodes, start):
        yield Part(nodes[start:end], 1, "control")
        start = end
    if key_at(nodes, start) in ("END", "UNTIL"):
        yield Part(nodes[start:], -1, "control")
    elif start < len(nodes):
        yield Part(nodes[start:], 0, "statement")


def _end_of_lead(nodes: Nodes, start: int) -> int | None:
    if start >= len(nodes):
        return None
    is_label = first_atom(nodes[start]).text.endswith(":")
    word, after = key_at(nodes, start + is_label), key_at(nodes, start + is_label + 1)
    if word == "BEGIN" and after in (";", "TRANSACTION"):
        return None
    if word == "CREATE" and "PROCEDURE" in (after, key_at(nodes, start + 3)):
        begin = next((at for at in range(start, len(nodes)) if nodes[at].key == "BEGIN"), None)
        return begin and begin + 1
    if word not in _LEADS:
        return None
    return next((at + 1 for at in range(start, len(nodes)) if nodes[at].key == _LEADS[word]), None)
