"""Cuts a statement, or the inside of a bracket, into clauses and into the operands of operators."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from sqlbaton.editor.formatting.atoms import Atom
from sqlbaton.editor.formatting.nesting import (
    Node,
    Nodes,
    first_atom,
    key_at,
    last_atom,
    split_before,
)

_SIDE = "(?:(?:NATURAL|INNER|CROSS|LEFT|RIGHT|FULL|OUTER) )*"
# Each group is named for the way that its clause is laid out. The patterns see only keywords.
_HEAD = re.compile(
    r"(?:\|> )?(?:"
    "(?P<select>SELECT(?: DISTINCT| ALL)?(?: AS STRUCT| AS VALUE)?)"
    f"|(?P<join>{_SIDE}JOIN)"
    f"|(?P<set_operator>{_SIDE}(?:UNION|INTERSECT|EXCEPT) (?:ALL|DISTINCT))"
    "|(?P<conditions>WHERE|HAVING|QUALIFY)"
    "|(?P<list>FROM|(?:GROUP|ORDER|PARTITION|CLUSTER) BY|WINDOW|SET|VALUES|EXTEND|AGGREGATE(?! FU))"
    r"|(?P<with>WITH RECURSIVE|WITH(?= - AS \())"
    r"|(?P<plain>LIMIT|ROWS|RANGE(?= BETWEEN)|PIVOT|UNPIVOT|\|>)"
    ") "
)
_OUTERMOST_HEADS = {
    "MERGE": {"USING": "join", "WHEN": "when"},
    "CREATE": dict.fromkeys(("OPTIONS", "RETURNS", "LANGUAGE"), "plain"),
    "ALTER": dict.fromkeys(("ADD", "DROP", "ALTER", "RENAME"), "plain"),
}
# A placeholder stands for a clause if its first string starts with one of these keywords.
_CLAUSE_IN_STRING = re.compile(
    r"""[^`'"]*+[`'"]\s*+(?:WHERE|GROUP|HAVING|QUALIFY|ORDER|LIMIT|UNION|FROM|SELECT|WITH"""
    r"|LEFT|RIGHT|FULL|INNER|CROSS|JOIN)\s",
    re.IGNORECASE,
)
_LONGEST_HEAD = 6


class Clause(NamedTuple):
    style: str
    head: Nodes  # Its keywords.
    body: Nodes

    @property
    def nodes(self) -> Nodes:
        return [*self.head, *self.body]


def clauses_of(nodes: Nodes, first_style: str) -> list[Clause]:
    """`first_style` is for what comes before any clause's keyword."""
    own_heads = _OUTERMOST_HEADS.get(key_at(nodes, 0), {})
    starts = [(0, 0, first_style)]
    at = 0
    while at < len(nodes):
        style, length = _head_at(nodes, at, own_heads, starts[-1][2])
        if style:
            starts.append((at, at + length, style))
        at += max(1, length)
    starts.append((len(nodes), len(nodes), ""))
    return [
        Clause(style, nodes[start:body], nodes[body:end])
        for (start, body, style), (end, _, _) in pairwise(starts)
        if start < end
    ]


def _head_at(nodes: Nodes, at: int, own_heads: dict[str, str], current: str) -> tuple[str, int]:
    node, before = nodes[at], key_at(nodes, at - 1)
    if not isinstance(node, Atom):
        follows_list = current == "with" and last_atom(nodes[at - 1]).key == ")"
        return ("plain" if current == "set_operator" or follows_list else ""), 0
    if node.is_template:
        return ("plain" if _stands_for_clause(nodes, at, current) else ""), 0
    if not node.is_keyword and node.key != "|>":
        return "", 0
    if at and (style := own_heads.get(node.key)) and before not in ("SET", "TABLE"):
        return (style, 1) if node.key != "USING" or current == "plain" else ("", 0)
    if current == "when" or (node.key == "FROM" and before in ("DISTINCT", "DELETE")):
        return "", 0
    return _query_head_at(nodes, at)


def _query_head_at(nodes: Nodes, at: int) -> tuple[str, int]:
    words = "".join(f"{_keyword(node)} " for node in nodes[at : at + _LONGEST_HEAD])
    head = _HEAD.match(words)
    return (head.lastgroup or "", head[0].count(" ")) if head else ("", 0)


def _keyword(node: Node) -> str:
    return node.key if first_atom(node).is_keyword or node.key in ("(", "|>") else "-"


def _stands_for_clause(nodes: Nodes, at: int, current: str) -> bool:
    template = first_atom(nodes[at])
    if not at or not (last_atom(nodes[at - 1]).ends_value or nodes[at - 1].key == "*"):
        return False
    if _CLAUSE_IN_STRING.match(template.text):
        return True
    if not template.started_line:
        return False
    if template.text.startswith("{%"):
        return at + 1 == len(nodes) or bool(_query_head_at(nodes, at + 1)[0])
    is_closed_join = current == "join" and "AND" not in template.text.upper()
    return current in ("list", "plain") or is_closed_join


def items_of(nodes: Nodes) -> list[Nodes]:
    """Cut a list after its commas.

    A comma cannot move past a comment. If any comma must start a line, all leading commas stay.
    """
    commas = {at: first_atom(node) for at, node in enumerate(nodes) if node.key == ","}
    may_lead = any(comma.starts_line for comma in commas.values())
    cuts = {at if may_lead and comma.started_line else at + 1 for at, comma in commas.items()}
    return split_before(nodes, cuts.__contains__)


def operands_of(nodes: Nodes, operators: Collection[str]) -> list[Nodes]:
    """Cut an expression before the given operators, except for signs and the AND of BETWEEN."""
    cuts, in_between = set(), False
    for at, node in enumerate(nodes):
        is_between_and = in_between and node.key == "AND"
        in_between = node.key == "BETWEEN" or (in_between and not is_between_and)
        if node.key in operators and not is_between_and:
            is_binary = node.key in ("AND", "OR") or last_atom(nodes[at - 1]).ends_value
            cuts |= {at} if is_binary else set()
    return split_before(nodes, cuts.__contains__)


def template_lines_of(nodes: Nodes) -> list[Nodes]:
    """Cut around each placeholder that has a line to itself and is not an operand."""

    def starts_part(at: int) -> bool:
        before, atom = last_atom(nodes[at - 1]), first_atom(nodes[at])
        is_beside = (atom.is_template and before.ends_value) or before.is_template
        return is_beside and atom.starts_line and atom.key not in (",", ";")

    return split_before(nodes, starts_part)
