"""Splits GoogleSQL into tokens, to separate code from strings and comments."""

import re
from collections.abc import Iterable, Iterator, Sequence

Token = re.Match[str]

RESERVED_WORDS = frozenset(
    """ALL AND ANY ARRAY AS ASC ASSERT_ROWS_MODIFIED AT BETWEEN BY CASE CAST COLLATE CONTAINS CREATE
    CROSS CUBE CURRENT DEFAULT DEFINE DESC DISTINCT ELSE END ENUM ESCAPE EXCEPT EXCLUDE EXISTS
    EXTRACT FALSE FETCH FOLLOWING FOR FROM FULL GROUP GROUPING GROUPS HASH HAVING IF IGNORE IN INNER
    INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT LOOKUP MERGE NATURAL NEW NO NOT NULL
    NULLS OF ON OR ORDER OUTER OVER PARTITION PRECEDING PROTO QUALIFY RANGE RECURSIVE RESPECT RIGHT
    ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO TREAT TRUE UNBOUNDED UNION UNNEST USING
    WHEN WHERE WINDOW WITH WITHIN""".split()  # noqa: SIM905
)

# An unclosed string or comment runs to its line's or the text's end, which keeps scans linear.
_COMMENT = r"(?:--|\#)[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(
    rf"""
      (?P<comment> {_COMMENT} )
    | (?P<string>
          '''(?:[^'\\]|\\.|'(?!''))*+(?:''')? | \"\"\"(?:[^"\\]|\\.|"(?!""))*+(?:\"\"\")?
        | '(?:[^'\\\n]|\\.)*+'? | "(?:[^"\\\n]|\\.)*+"? )
    | (?P<quoted> `(?:[^`\\\n]|\\.)*+`? )
    | (?P<word> \w+ )
    | (?P<symbol> \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_FIRST_CODE = re.compile(rf"(?:\s+|{_COMMENT})*+\S", re.DOTALL)
_SEMICOLON_WITHOUT_CODE_AFTER = re.compile(r";\s*+(?:\Z|--|#|/\*)")


def tokens(sql: str) -> Iterator[Token]:
    """Yield all but comments; `lastgroup` is "string", "quoted", "word" or "symbol"."""
    return (token for token in _TOKEN.finditer(sql) if token.lastgroup != "comment")


def tokens_and_comments(sql: str) -> Iterator[Token]:
    """Yield all but white space; a comment's `lastgroup` is "comment"."""
    return _TOKEN.finditer(sql)


def keywords(found: Sequence[Token]) -> list[str]:
    """Give each token in capitals. A word after a dot or an @ is only a name, and gives ""."""
    words = [token[0].upper() for token in found]
    for at in range(1, len(found)):
        if words[at - 1] in (".", "@") and found[at].lastgroup == "word":
            ends_number = words[at - 1] == "." and at > 1 and found[at - 2][0].isdigit()
            if not (ends_number and found[at - 1].end() < found[at].start()):  # As in `1. FROM`.
                words[at] = ""
    return words


def is_name(token: Token, keyword: str) -> bool:
    """Say whether a token can begin the name of a table, a column or an alias."""
    is_word = token.lastgroup == "word" and not token[0][0].isdigit()
    return token.lastgroup == "quoted" or (is_word and keyword not in RESERVED_WORDS)


def outside_brackets(words: Sequence[str], start: int = 0) -> Iterator[int]:
    """Yield the index of each token from `start` on, except those between brackets."""
    depth = 0
    for at in range(start, len(words)):
        depth -= words[at] in (")", "]")
        if depth <= 0:
            yield at
        depth += words[at] in ("(", "[")


def has_code(sql: str) -> bool:
    """Say whether there is anything but white space and comments."""
    return bool(_FIRST_CODE.match(sql))


def splice(sql: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace each span, given as its start, its end and its new text, in the order of the SQL."""
    pieces, copied = [], 0
    for start, end, text in edits:
        pieces += [sql[copied:start], text]
        copied = end
    return "".join(pieces) + sql[copied:]


def closed(sql: str) -> str:
    """End any comment on the last line, so that the comment cannot take in what follows."""
    return f"{sql}\n" if "--" in sql or "#" in sql else sql


def without_final_semicolons(sql: str) -> str:
    """Drop the semicolons that end the code, and keep any comments after them."""
    if ";" not in sql or not _SEMICOLON_WITHOUT_CODE_AFTER.search(sql):
        return sql
    final: list[int] = []
    for token in tokens(sql):
        if token[0] == ";":
            final.append(token.start())
        else:
            final.clear()
    return splice(sql, ((at, at + 1, "") for at in final))
