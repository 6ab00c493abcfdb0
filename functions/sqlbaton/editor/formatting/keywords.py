"""Finds where unreserved words are keywords. Elsewhere they are names, whose case may matter."""

import re
from itertools import takewhile

from sqlbaton.editor.formatting.atoms import Atom
from sqlbaton.editor.formatting.nesting import Node, Nodes, first_atom, key_at, last_atom, levels_of
from sqlbaton.editor.formatting.statements import Part
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS

# Patterns see a letter for each kind of node: v is a value or a name with dots, and b is a bracket.
_THING = (
    r"(?:(?:TABLE|AGGREGATE) FUNCTION(?= IF | (?!AS |OPTIONS )\w+ b)"
    "|TABLE|VIEW|FUNCTION|PROCEDURE|SCHEMA|MODEL|INDEX|ROW ACCESS POLICY)"
)
_SORT = "(?:(?:TEMP|TEMPORARY|MATERIALIZED|EXTERNAL|SNAPSHOT|SEARCH|VECTOR) )?"
_OPENING = re.compile(
    f"(?:(?:CREATE(?: OR REPLACE)?|DROP|ALTER|TRUNCATE) {_SORT}{_THING}"
    "|DECLARE|INSERT|UPDATE|DELETE|CALL|ASSERT|EXECUTE IMMEDIATE|EXPORT DATA|LOAD DATA|GRANT|REVOKE"
    "|(?:BEGIN|COMMIT|ROLLBACK)(?: TRANSACTION)?|RAISE(?: USING MESSAGE)?|EXCEPTION WHEN ERROR"
    "|LOOP|REPEAT|UNTIL|WHILE|ELSEIF|BREAK|LEAVE|CONTINUE|ITERATE|RETURN"
    "|END (?:LOOP|WHILE|REPEAT)) "
)
# Each match's groups are keywords.
_ANYWHERE = (
    r"CURRENT (ROW)|NULLS (FIRST|LAST)|WITH (OFFSET) (?!AS b)|GROUPING (SETS)|AT (TIME ZONE)"
    r"|FOR (SYSTEM_TIME) AS|\* (?:EXCEPT b )?(REPLACE) b|(SAFE_CAST) b|LIMIT v (OFFSET)"
    r"|SELECT AS (VALUE)"
    r"|(?:[vb]|(?:FROM|JOIN) \w+) (?:AS \w+ |\w+ )?(PIVOT|UNPIVOT) b|UNPIVOT (INCLUDE)"
    r"|\|> (EXTEND|AGGREGATE|RENAME|DROP|CALL|PIVOT|UNPIVOT)"
)
_KEYS = (
    r"((?:PRIMARY|FOREIGN) KEY)|(REFERENCES) \w+ b|NOT (ENFORCED)|(CONSTRAINT) \w+(?= FOREIGN KEY)"
)
# In the first bracket of a CREATE, which lists columns or arguments.
_IN_LISTS = {
    "TABLE": rf"{_KEYS}|(OPTIONS) b",
    "PROCEDURE": r"(?<![^,] )(OUT|INOUT) \w+ \w+",
}
_IN_STATEMENTS = {
    "CREATE": r"(CLUSTER) BY|(OPTIONS) b|b (RETURNS)|(LANGUAGE) JS|(GRANT) TO|(FILTER) USING b"
    r"|(?:TABLE|EXISTS) \w+ (CLONE|COPY) (?!AS )\w+|(REMOTE) WITH|WITH (CONNECTION) (?!AS b)"
    r"|WITH PARTITION (COLUMNS)|b (?:NOT )?(DETERMINISTIC)",
    "ALTER": r"((?:ADD|DROP|ALTER|RENAME) (?:COLUMN|CONSTRAINT))|(RENAME) TO|(OPTIONS) b"
    rf"|(ADD|DROP)(?= (?:PRIMARY|FOREIGN) KEY)|SET (DATA TYPE)|(DROP) (?:NOT|DEFAULT)|{_KEYS}",
    "EXPORT": r"(OPTIONS) b|WITH (CONNECTION) (?!AS b)",
    **dict.fromkeys(("GRANT", "REVOKE"), r"ON (TABLE|VIEW|SCHEMA) (?!TO |FROM )"),
    "INSERT": r"(?:[vb]|INTO \w+) (VALUES) b",
    "MERGE": r"(?:WHEN|NOT) (MATCHED)(?: BY (SOURCE|TARGET))?|THEN (UPDATE|DELETE|INSERT(?: ROW)?)"
    r"|(?<=b )(VALUES) b",
}
_SUBSCRIPTS = ("OFFSET", "ORDINAL", "SAFE_OFFSET", "SAFE_ORDINAL")
# Every word that may be put in capitals.
KEYWORDS = RESERVED_WORDS | {
    *("DO", *_SUBSCRIPTS, *_IN_STATEMENTS),
    *re.findall(
        "[A-Z_]{2,}",
        " ".join([_OPENING.pattern, _ANYWHERE, *_IN_STATEMENTS.values(), *_IN_LISTS.values()]),
    ),
    "QUALIFY",
}


def mark_keywords(part: Part) -> None:
    """Mark the keywords of a part, and put them in capitals."""
    nodes = part.nodes
    start = int(first_atom(nodes[0]).text.endswith(":"))  # After a loop's label.
    if part.role != "condition" and (opening := _OPENING.match(_outline(nodes[start:8]))):
        _mark(nodes[start : start + opening[0].count(" ")])
    if part.role == "control" and nodes[-1].key in ("DO", "BEGIN", "LOOP", "REPEAT"):
        _mark(nodes[-1:])
    if pattern := _IN_STATEMENTS.get(nodes[0].key):
        # In the query of a CREATE or an INSERT, such a word is a name.
        _mark_matches(pattern, list(takewhile(lambda node: node.key != "SELECT", nodes)))
    if nodes[0].key == "CREATE":
        _mark_list(nodes)
    for level in levels_of(nodes):
        if len(level) > 1:
            _mark_matches(_ANYWHERE, level)
        for at, node in enumerate(level):
            if isinstance(node, Atom):
                if node.key == "QUALIFY":  # Older SQL may use this word as a name.
                    node.is_keyword = _starts_qualify(level, at)
                if node.is_keyword:
                    _mark([node])
            else:
                _mark([node.opener, node.closer] if node.key == "CASE" else [])
                is_subscript = node.key == "[" and key_at(node.nodes, 1) == "("
                _mark(node.nodes[:1] if is_subscript and node.nodes[0].key in _SUBSCRIPTS else [])


def _mark_list(nodes: Nodes) -> None:
    head = list(takewhile(lambda node: isinstance(node, Atom) and node.key != "AS", nodes))
    for bracket in nodes[len(head) : len(head) + 1]:
        for node in head:
            if node.key in _IN_LISTS and not isinstance(bracket, Atom):
                _mark_matches(_IN_LISTS[node.key], bracket.nodes)


def _starts_qualify(nodes: Nodes, at: int) -> bool:
    is_last = at + 1 == len(nodes) or nodes[at + 1].key in (",", ";", "FROM")
    return at > 0 and last_atom(nodes[at - 1]).ends_value and not is_last


def _outline(nodes: Nodes) -> str:
    return "".join(f"{_letter_or_key(node)} " for node in nodes)


def _letter_or_key(node: Node) -> str:
    if not isinstance(node, Atom):
        return "b"
    return "*" if node.text.endswith(".*") else node.key or "v"


def _mark_matches(pattern: str, nodes: Nodes) -> None:
    outline = _outline(nodes)
    at = counted = 0
    for found in re.finditer(rf"(?<!\S)(?:{pattern})(?:(?<= )|(?= ))", outline):
        for group, words in enumerate(found.groups(), 1):
            if words:
                at += outline.count(" ", counted, found.start(group))
                counted = found.start(group)
                _mark(nodes[at : at + words.count(" ") + 1])


def _mark(nodes: Nodes) -> None:
    for atom in map(first_atom, nodes):
        atom.is_keyword, atom.text = True, atom.text if atom.may_be_joined else atom.key
