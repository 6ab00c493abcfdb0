"""The SQLX lexer.

It splits a file into blocks, SQL text and JavaScript, and changes none of them. Comments and SQL
strings are never reinterpreted. `${…}` is a placeholder everywhere except in a comment, and `\\${`
writes those two characters.
"""

import re
from difflib import get_close_matches

from msgspec import Struct

from sqlbaton_compiler.sqlx.jinja_tags import end_of_tag, literal, opens_tag, raw_tags
from sqlbaton_compiler.sqlx.js_lexer import SIMPLE_CODE, JsLexer, run_without, skip

_KEYWORDS = ("config", "js", "pre_operations", "post_operations", "incremental_where")

_ORDINARY = run_without("'\"`#/$\\{}-")
# SQL up to the next character that matters. Simple strings are skipped whole. If a placeholder
# with no braces, templates or slashes follows, the group takes its code.
_SQL = re.compile(
    rf"""(?: {_ORDINARY}
           | -(?!-) | /(?!\*) | \$(?!\{{) | \\\\ | \\(?!\$\{{)
           | '(?!'')[^'\\${{\n]*+' | "(?!"")[^"\\${{\n]*+" | `[^`\\${{\n]*+` )*+
         (?: \$\{{ ({SIMPLE_CODE}) \}} )?""",
    re.VERBOSE,
)
_STRING_TEXT = {
    quote: re.compile(rf"(?:[^{plain}\\${{]++|\\(?!\$\{{).|\$(?!\{{){more})*+", re.DOTALL)
    for quote, plain, more in (
        ("'", r"'\n", ""),
        ('"', r'"\n', ""),
        ("`", r"`\n", ""),
        ("'''", "'", "|'(?!'')"),
        ('"""', '"', '|"(?!"")'),
    )
}
_OPERATIONS = re.compile(r"(p(?:re|ost)_operations) \{")
_LAST_WORD = re.compile(r"(?<![\w.])\w++\Z")
_LABEL = r"""(?:"[^"\n]*+"|'[^'\n]*+')"""
_INPUT = re.compile(rf"(?<![\w.])input\s*+({_LABEL}(?:\s*+,\s*+{_LABEL}){{0,2}})\Z")
_LONGEST_INPUT_HEADER = (
    2200  # BigQuery's longest project, dataset and table names, with room to spare.
)


class Script(Struct, gc=False):
    """JavaScript, and where in the file it starts."""

    offset: int
    code: str
    is_raw: bool = False  # It is between Jinja's raw and endraw.


class Jinja(Struct, gc=False):
    """A part of a template, and where in the file it starts. See template.py."""

    offset: int
    source: str


class Statement(Struct):
    """SQL text and placeholders. Each statement after a block's first starts at its `---`."""

    offset: int
    pieces: list[str | Script | Jinja]
    text_offsets: list[int] = []  # Where each piece of plain text starts in the file.


class Block(Struct):
    """The file's own SQL, whose keyword is empty, or a block of it such as `pre_operations`."""

    keyword: str
    statements: list[Statement]
    labels: tuple[str, ...] = ()
    end: int = 0  # The offset of its closing brace.


class Remark(Struct):
    """A warning about something that is allowed but is probably a mistake."""

    offset: int
    message: str
    fix: str
    code: str


class Sqlx(Struct):
    """A SQLX file. Its first block is its own SQL."""

    blocks: list[Block]
    config: Script | None = None
    scripts: list[Script] = []
    remarks: list[Remark] = []


class SqlxError(Exception):
    def __init__(self, offset: int, message: str, fix: str) -> None:
        super().__init__(message)
        self.offset = offset
        self.fix = fix


def parse(text: str, *, jinja: bool = False) -> Sqlx:
    """Split a file in linear time, or raise SqlxError.

    With `jinja`, the SQL is returned as parts of a template, and tags in comments are escaped.
    """
    return _Lexer(text, jinja).parse()


def backslash_remark(text: str, offset: int) -> Remark:
    """Warn of an escape that means one thing in a pattern and another in a JavaScript string."""
    escape = text[offset : offset + 2]
    gives = "a control character" if escape[1] in "b1234567" else f'"{escape[1]}"'
    fix = f"If the SQL needs the backslash, write \\{escape} or use String.raw`…`."
    return Remark(
        offset, f'In a JavaScript string, "{escape}" gives {gives}.', fix, code="lost-backslash"
    )


class _Lexer:
    def __init__(self, text: str, jinja: bool) -> None:
        self._text = text
        self._jinja = jinja
        self._js = JsLexer(text)
        self._taken = 0  # Text before this offset has gone into a piece, or been dropped.
        self._block = Block("", [Statement(0, [])])
        self._file = Sqlx([self._block])
        self._keywords: set[str] = set()  # The keywords of the blocks so far.
        self._depth = 0  # How many of the SQL's own braces are open.
        self._raw = range(0)  # The offsets of the latest endraw tag, which may lie ahead.

    def parse(self) -> Sqlx:
        text, position = self._text, 0
        while True:
            scanned = _SQL.match(text, position)
            assert scanned  # The pattern matches empty text.
            stop, code = scanned.end(), scanned[1]
            if code is not None:
                position = self._add_placeholder(stop - len(code) - len("${}"), code)
            elif stop == len(text):
                break
            elif (character := text[stop]) in "$\\":
                position = self._placeholder(stop)
            elif character in "-#":
                position = self._line_comment(stop)
            elif character == "{":
                position = self._tag(stop, in_string=False) or self._opening_brace(position, stop)
            elif character == "}":
                position = self._closing_brace(stop)
            elif character == "/":
                position = self._block_comment(stop)
            else:
                position = self._string(stop)
        if self._block.keyword:
            raise _unclosed(self._block.statements[0].offset, f"{self._block.keyword} block")
        self._take(len(text), len(text))
        for offset in self._js.lost_backslashes:
            self._file.remarks.append(backslash_remark(text, offset))
        return self._file

    def _take(self, stop: int, resume: int) -> int:
        """Keep the text up to `stop` as SQL, and drop it from there to `resume`."""
        if stop > self._taken:
            sql = self._text[self._taken : stop]
            statement = self._block.statements[-1]
            statement.pieces.append(Jinja(self._taken, literal(sql)) if self._jinja else sql)
            statement.text_offsets.append(self._taken)
        self._taken = resume
        return resume

    def _placeholder(self, start: int) -> int:
        if self._text[start] == "\\":
            return self._take(start, start + 1) + 2
        end = self._js.closing_brace(start + 2)
        if end is None:
            raise _unclosed(start, "placeholder", " To write ${ itself, write \\${.")
        return self._add_placeholder(start, self._text[start + 2 : end])

    def _add_placeholder(self, start: int, code: str) -> int:
        if not code.strip():
            raise SqlxError(start, "This placeholder is empty.", "Fill it, or write \\${}.")
        end = self._take(start, start + len(code) + 3)
        self._block.statements[-1].pieces.append(Script(start, code, start < self._raw.stop))
        return end

    def _tag(self, start: int, in_string: bool) -> int | None:
        if not self._jinja or start < self._raw.start:
            return None
        if start in self._raw:
            return self._raw_tag(start, self._raw.stop)
        if not opens_tag(self._text, start, in_string):
            return None
        if tags := raw_tags(self._text, start):
            opening, self._raw = tags
            return self._raw_tag(start, opening.stop)
        if (end := end_of_tag(self._text, start)) is None:
            fix = "Close it, or put {% raw %} and {% endraw %} round what is not Jinja."
            raise SqlxError(start, "This Jinja tag is never closed.", fix)
        self._take(start, end)
        self._block.statements[-1].pieces.append(Jinja(start, self._text[start:end]))
        return end

    def _raw_tag(self, start: int, end: int) -> int:
        """Turn the tag into a comment, which strips the same spaces. Raw text is still SQLX."""
        self._take(start, end)
        comment = "{#" + self._text[start + 2 : end - 2] + "#}"
        self._block.statements[-1].pieces.append(Jinja(start, comment))
        return end

    def _line_comment(self, start: int) -> int:
        text = self._text
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        is_separator = (
            text.startswith("---", start)
            and text[text.rfind("\n", 0, start) + 1 : end].strip() == "---"
        )
        if text[start] == "#" and not self._block.keyword:
            self._note_commented_blocks(start, end)
        if is_separator:
            if self._block.keyword in ("input", "incremental_where"):
                message = f'An {self._block.keyword} block takes one statement, and "---" ends it.'
                raise SqlxError(start, message, "Remove this line.")
            self._take(start, end)
            self._block.statements.append(Statement(start, []))
        elif self._jinja and end < len(text):
            # A `{%-` would strip the line's end, and so put the next line into the comment.
            end = self._take(end + 1, end + 1)
            self._block.statements[-1].pieces.append(Jinja(end, "{##}"))
        return end

    def _note_commented_blocks(self, start: int, end: int) -> None:
        """Add an empty block for each after a `#`. Dataform sees it, and drops earlier ones."""
        for found in _OPERATIONS.finditer(self._text, start, end) if self._keywords else ():
            if found[1] in self._keywords:
                self._file.blocks.append(Block(found[1], [Statement(start, [])], end=start))

    def _block_comment(self, start: int) -> int:
        end = self._text.find("*/", start + 2)
        if end >= 0:
            return end + 2
        self._file.remarks.append(
            Remark(start, "This comment never ends.", "End it with */.", code="unclosed-comment")
        )
        return len(self._text)

    def _string(self, start: int) -> int:
        text = self._text
        quote = text[start : start + 3] if text.startswith(("'''", '"""'), start) else text[start]
        position = start + len(quote)
        while True:
            stop = skip(_STRING_TEXT[quote], text, position)
            if text.startswith("{", stop):
                position = self._tag(stop, in_string=True) or stop + 1
            elif text.startswith(("${", "\\${"), stop):
                position = self._placeholder(stop)
            else:
                return stop + len(quote) if text.startswith(quote, stop) else stop

    def _opening_brace(self, code_start: int, brace: int) -> int:
        """Start a block if the code before a brace ends in its keyword. Otherwise it is SQL."""
        header = self._text[code_start:brace].rstrip()
        if not self._block.keyword:
            word = _LAST_WORD.search(header, len(header) - 20)
            if word and word[0] in ("config", "js"):
                return self._script_block(word[0], code_start + word.start(), brace)
            if word and word[0] in _KEYWORDS:
                return self._sql_block(word[0], (), code_start + word.start(), brace)
            if named := _INPUT.search(header, len(header) - _LONGEST_INPUT_HEADER):
                labels = tuple(label[1:-1] for label in re.findall(_LABEL, named[1]))
                return self._sql_block("input", labels, code_start + named.start(), brace)
            if word and (close := get_close_matches(word[0].lower(), _KEYWORDS, 1, 0.8)):
                message = f'"{word[0]}" is not a kind of block, so this is taken as SQL.'
                fix = f'Did you mean "{close[0]}"?'
                self._file.remarks.append(Remark(brace, message, fix, code="unknown-block"))
        self._depth += 1
        return brace + 1

    def _script_block(self, keyword: str, start: int, brace: int) -> int:
        end = self._js.closing_brace(brace + 1)
        if end is None:
            raise _unclosed(start, f"{keyword} block")
        script = Script(brace, self._text[brace + 1 : end], start < self._raw.stop)
        if keyword == "js":
            self._file.scripts.append(script)
        elif self._file.config is None:
            self._file.config = script
        else:
            raise SqlxError(start, "This is a second config block.", "Join the two.")
        return self._take(start, end + 1)

    def _sql_block(self, keyword: str, labels: tuple[str, ...], start: int, brace: int) -> int:
        if keyword in self._keywords and keyword == "incremental_where":
            raise SqlxError(start, "This is a second incremental_where block.", "Join the two.")
        self._keywords.add(keyword)
        self._take(start, brace + 1)
        self._block = Block(keyword, [Statement(start, [])], labels)
        self._file.blocks.append(self._block)
        self._depth = 0
        return brace + 1

    def _closing_brace(self, brace: int) -> int:
        if self._depth:
            self._depth -= 1
        elif self._block.keyword:
            self._take(brace, brace + 1)
            self._block.end = brace
            self._block = self._file.blocks[0]
        return brace + 1


def _unclosed(offset: int, what: str, advice: str = "") -> SqlxError:
    fix = f"Add its }}, or look in it for a quote that is left open.{advice}"
    return SqlxError(offset, f"This {what} is never closed.", fix)
