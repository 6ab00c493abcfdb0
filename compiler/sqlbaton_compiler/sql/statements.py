"""Splits a script into statements, and says what each one changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.tokens import Token, keywords, outside_brackets, tokens

QUERIES = frozenset({"SELECT", "WITH", "FROM", "("})
ROW_CHANGES = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE"})
# Control flow. The verb is empty for `BEGIN` or `ELSE` on its own.
STEERING = frozenset({"", "END", "UNTIL", "BREAK", "LEAVE", "CONTINUE", "ITERATE", "RETURN"})
TRANSACTION_VERBS = frozenset({"BEGIN", "COMMIT", "ROLLBACK"})
NO_OPERATION = "ASSERT TRUE"  # Replaces a statement in a block that may not be empty.

# Control flow that can precede a statement: one word, or a clause and the word that ends it.
_OPENERS = frozenset({"BEGIN", "ELSE", "LOOP", "REPEAT"})
_CLAUSES = dict.fromkeys(("IF", "ELSEIF", "CASE", "WHEN", "EXCEPTION"), "THEN") | {
    "WHILE": "DO",
    "FOR": "DO",
}
_CONTINUATIONS = frozenset({"ELSE", "ELSEIF", "WHEN", "EXCEPTION"})


@dataclass(frozen=True)
class Statement:
    """The code between two semicolons, such as `IF late THEN DELETE …` or `END IF`.

    Its *lead* is the control flow that comes first, and its *body* is the rest.
    """

    lead: Sequence[Token]
    body: Sequence[Token]
    words: Sequence[str]  # The body's `keywords`.
    depth: int  # How many blocks, branches and loops are around the body.

    @property
    def start(self) -> int:
        return (self.lead or self.body)[0].start()

    @property
    def end(self) -> int:
        return (self.body or self.lead)[-1].end()

    @property
    def sql(self) -> str:
        return (self.lead or self.body)[0].string[self.start : self.end]

    @property
    def body_sql(self) -> str:
        return self.sql[self.body[0].start() - self.start :] if self.body else ""

    def with_body(self, sql: str) -> str:
        return self.sql.removesuffix(self.body_sql) + sql

    @property
    def verb(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def loops(self) -> bool:
        return any(token[0].upper() in ("LOOP", "REPEAT", "DO") for token in self.lead)

    @property
    def is_temporary(self) -> bool:
        """Whether the statement makes a variable, table or function that ends with the job."""
        modifier = self.words[3 if "REPLACE" in self.words[2:3] else 1 :][:1]
        is_marked = "TEMP" in modifier or "TEMPORARY" in modifier
        return self.verb == "DECLARE" or (self.verb == "CREATE" and is_marked)

    @property
    def leaves_nothing(self) -> bool:
        """Whether the statement is certain to change nothing that outlasts the job."""
        if dynamic := self.dynamic:
            return dynamic.leaves_nothing
        return self.is_temporary or self.verb in QUERIES or self.verb in ("SET", "ASSERT")

    @property
    def dynamic(self) -> "Statement | None":
        """The start of what EXECUTE IMMEDIATE runs, if a string literal gives that start."""
        if self.verb != "EXECUTE":
            return None
        pairs = zip(self.body[2:], self.words[2:], strict=True)
        first = next((t for t, word in pairs if word not in ("FORMAT", "CONCAT", "(", "R")), None)
        if first is None or first.lastgroup != "string":
            return None
        return next(statements(unquote(first[0])), None)

    @property
    def column_changes(self) -> Iterator[tuple[str, str, str]]:
        """For an ALTER TABLE, each ADD, DROP or RENAME with its column and any new name."""
        words = [*self.words, "", "", ""]
        for at in outside_brackets(self.words):
            if words[at] in ("ADD", "DROP", "RENAME") and words[at + 1] == "COLUMN":
                name = at + 2 + (words[at + 2] == "IF") * (2 + (words[at + 3] == "NOT"))
                old, _, new = [*(unquote(t[0]) for t in self.body[name : name + 3]), "", "", ""][:3]
                yield words[at], old, new if words[at] == "RENAME" else ""

    @property
    def sets(self) -> str:
        """The system variable that the statement assigns, such as `time_zone`, if any."""
        is_setting = list(self.words[:3]) == ["SET", "@", "@"] and len(self.body) > 3
        return unquote(self.body[3][0]).lower() if is_setting else ""

    @property
    def variables(self) -> list[str]:
        """The variables that the statement declares or assigns, in capitals."""
        match self.verb, self.words[1:2] == ["("]:
            case "DECLARE", _:
                start = 1
            case "SET", is_tuple:
                start = 1 + is_tuple
            case "EXECUTE", _ if "INTO" in self.words:
                start = self.words.index("INTO") + 1
            case _:
                return []
        names = self.words[start:]
        commas = len(list(takewhile(",".__eq__, names[1::2])))
        return [unquote(name) for name in names[: 2 * commas + 1 : 2] if name != "@"]


def statements(sql: str) -> Iterator[Statement]:
    """Yield a script's statements. The definition of a procedure is one statement."""
    depth = 0
    pieces = _between_semicolons(sql)
    for found in pieces:
        words = keywords(found)
        start, opened = _lead(words)
        depth += opened - _closes_block(words[start:])
        if (inside := procedure_body(words[start:])) is not None:
            found = _through_end_of_block(found, start + inside, pieces)
            words = keywords(found)
        yield Statement(found[:start], found[start:], words[start:], depth)


def procedure_body(words: Sequence[str]) -> int | None:
    """Find the BEGIN of a statement that defines a procedure in SQL."""
    if "CREATE" not in words[:1] or "PROCEDURE" not in (*words[1:2], *words[3:4]):
        return None
    return next((at for at in outside_brackets(words) if words[at] == "BEGIN"), None)


def declared_variables(sql: str) -> set[str]:
    """Return the names of a script's variables, in capitals."""
    return {name for each in statements(sql) if each.verb == "DECLARE" for name in each.variables}


def leaves_transaction_open(sql: str) -> bool:
    marks = [each.verb for each in statements(sql) if each.verb in TRANSACTION_VERBS]
    return marks[-1:] == ["BEGIN"]


def _between_semicolons(sql: str) -> Iterator[list[Token]]:
    found: list[Token] = []
    for token in tokens(sql):
        if token[0] != ";":
            found.append(token)
        elif found:
            yield found
            found = []
    if found:
        yield found


def _through_end_of_block(
    found: list[Token], begin: int, pieces: Iterator[list[Token]]
) -> list[Token]:
    piece, depth = found[begin:], 0
    while piece:
        words = keywords(piece)
        start, opened = _lead(words)
        depth += opened - _closes_block(words[start:])
        piece = next(pieces, []) if depth > 0 else []
        found += piece
    return found


def _closes_block(body: Sequence[str]) -> bool:
    return "END" in body[:1] or "UNTIL" in body[:1]


def _lead(words: Sequence[str]) -> tuple[int, int]:
    """Return how many words of control flow come first, and how many blocks they open."""
    at = opened = 0
    while at < len(words):
        word, following = words[at], words[at + 1 : at + 2]
        if ":" in following:  # A label.
            at += 2
            continue
        if word == "BEGIN" and (not following or "TRANSACTION" in following):
            break
        end = at + 1 if word in _OPENERS else word in _CLAUSES and _end_of_clause(words, at)
        if not end:
            break
        at, opened = end, opened + (word not in _CONTINUATIONS)
    return at, opened


def _end_of_clause(words: Sequence[str], start: int) -> int | None:
    cases = 0  # A CASE expression in the condition has a THEN of its own.
    for at in outside_brackets(words, start + 1):
        cases += (words[at] == "CASE") - (words[at] == "END")
        if cases == 0 and words[at] == _CLAUSES[words[start]]:
            return at + 1
    return None
