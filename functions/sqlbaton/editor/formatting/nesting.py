"""Puts atoms inside their brackets. CASE and END count as brackets too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlbaton.editor.formatting.atoms import BLOCKS, CLOSE_TYPE, OPEN_TYPE, Atom, unclosed
from sqlbaton_compiler.sqlx.lexer import SqlxError

MAX_DEPTH = 64
_CLOSERS = {"(": ")", "[": "]", OPEN_TYPE: CLOSE_TYPE, "CASE": "END"}
_BEFORE_STATEMENT = (";", "BEGIN", "THEN", "ELSE", "DO", "LOOP", "REPEAT")
_TALL_QUERY = ("JOIN", "UNION", "INTERSECT", "WITH", "AND", "OR", "|>")


@dataclass(slots=True, eq=False)
class Bracket:
    opener: Atom
    nodes: list["Node"]
    closer: Atom
    is_tall: bool  # It always takes several lines, however short it is.

    @property
    def key(self) -> str:
        return self.opener.key


Node = Atom | Bracket
Nodes = Sequence[Node]


def nest_brackets(atoms: list[Atom]) -> list[Node]:
    """Build the tree of brackets. Raise SqlxError if a bracket is unmatched in its statement."""
    openers: list[Atom] = []
    levels: list[list[Node]] = [[]]
    for atom in atoms:
        ends_statement = atom.key == ";" or atom.kind in BLOCKS
        if ends_statement or atom.key in (")", "]"):
            while openers and openers[-1].key == "CASE":  # A placeholder may hold the END.
                inside = levels.pop()
                levels[-1] += [openers.pop(), *inside]
            if openers and _CLOSERS[openers[-1].key] != atom.key:
                raise unclosed(openers[-1].offset, openers[-1].text)
        if openers and atom.key == _CLOSERS[openers[-1].key]:
            opener, inside = openers.pop(), levels.pop()
            levels[-1].append(Bracket(opener, inside, atom, _is_tall(opener, inside)))
        elif atom.key in (")", "]"):
            raise SqlxError(atom.offset, f'Nothing opens this "{atom.text}".', "Remove it.")
        elif atom.key in _CLOSERS and (openers or not _is_case_statement(atom, levels[0])):
            openers.append(atom)
            levels.append([])
            if len(openers) > MAX_DEPTH:
                message = f"Brackets are nested more than {MAX_DEPTH} deep here."
                raise SqlxError(atom.offset, message, "Move a part into a WITH clause.")
        else:
            levels[-1].append(atom)
    return levels[0]


def _is_case_statement(atom: Atom, before: Nodes) -> bool:
    if atom.key != "CASE":
        return False
    return not before or before[-1].key in (*_BEFORE_STATEMENT, "END")


def _is_tall(opener: Atom, nodes: Nodes) -> bool:
    keys = [node.key for node in nodes]
    if opener.key == "CASE" and keys.count("WHEN") > 1:
        return True
    is_query = "SELECT" in keys or keys[:1] == ["FROM"]
    return (is_query and any(key in _TALL_QUERY for key in keys)) or has_tall(nodes)


def has_tall(nodes: Nodes) -> bool:
    return any(type(node) is Bracket and node.is_tall for node in nodes)


def first_atom(node: Node) -> Atom:
    return node.opener if isinstance(node, Bracket) else node


def last_atom(node: Node) -> Atom:
    return node.closer if isinstance(node, Bracket) else node


def key_at(nodes: Nodes, at: int) -> str:
    return nodes[at].key if 0 <= at < len(nodes) else ""


def split_before(nodes: Nodes, starts_part: Callable[[int], bool]) -> list[Nodes]:
    """Cut before each node, other than the first, whose index passes a test."""
    cuts = [0, *filter(starts_part, range(1, len(nodes))), len(nodes)]
    return [nodes[start:end] for start, end in pairwise(cuts) if start < end]


def levels_of(nodes: Nodes) -> Iterator[Nodes]:
    """Yield these nodes, and those of every bracket within."""
    pending = [nodes]
    while pending:
        yield (level := pending.pop())
        pending += (node.nodes for node in level if isinstance(node, Bracket))
