"""Renders the Jinja of a parsed SQLX file.

The file becomes one template, with a mark for each thing that is not SQL: a block, a `---`, a
piece of JavaScript. The file is rebuilt from the marks in the output. The rest of the output is SQL
or the contents of a string, so no parameter's value can become a placeholder or a block.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlbaton_compiler.sqlx.jinja_tags import template_of_string
from sqlbaton_compiler.sqlx.js_lexer import JsLexer, unescaped
from sqlbaton_compiler.sqlx.lexer import Block, Jinja, Script, Sqlx, Statement

# Marks depend on this secret and the file's text. So no parameter can forge a mark, and yet one
# text always gives the same template.
_SECRET = os.urandom(8)


class _Mark(NamedTuple):
    """`then` says what follows the mark: SQL, a quoted string, or part of a template literal."""

    offset: int
    kind: Literal["block", "own", "separator", "config", "js", "placeholder", "code"]
    code: str = ""
    then: Literal["sql", "quoted", "template"] = "sql"
    block: Block | None = None


class SqlxTemplate:
    """A file as a template. `source` keeps the file's line numbers, for Jinja's errors."""

    def __init__(self, sqlx: Sqlx, text: str) -> None:
        self._sqlx = sqlx
        self._flow = sorted(_flow_of(sqlx), key=lambda item: item.offset)
        self._key = f"\0{abs(hash((_SECRET, text)))}:"  # No filter changes digits.
        parts: list[str] = []
        offset = owed = 0
        for index, item in enumerate(self._flow):
            following = self._flow[index + 1].offset if index + 1 < len(self._flow) else len(text)
            owed += text.count("\n", offset, following)
            offset = following
            breaks = "\n" * owed
            parts.append(
                item.source if isinstance(item, Jinja) else f"{self._key}{index}{breaks}\0"
            )
            owed -= parts[-1].count("\n")
        self.source = "".join(parts)

    def parse(self, rendered: str) -> Sqlx:
        block = own = Block("", [Statement(0, [])])
        sqlx = Sqlx([own], remarks=self._sqlx.remarks)
        scripts: list[tuple[Script, list[str]]] = []  # Each with the parts of its code.
        script, code = Script(0, ""), list[str]()
        first, *rest = re.split(rf"{self._key}([0-9]+)\s*\0", rendered)
        own.statements[0].pieces.append(first)
        for index, text in zip(rest[::2], rest[1::2], strict=True):
            mark = self._flow[int(index)]
            assert isinstance(mark, _Mark)
            if mark.kind in ("config", "js", "placeholder"):
                script, code = Script(mark.offset, ""), []
                scripts.append((script, code))
            if mark.block:
                block = Block(mark.block.keyword, [Statement(mark.offset, [])], mark.block.labels)
                sqlx.blocks.append(block)
            elif mark.kind == "own":
                block = own
            elif mark.kind == "separator":
                block.statements.append(Statement(mark.offset, []))
            elif mark.kind == "config":
                sqlx.config = script
            elif mark.kind == "js":
                sqlx.scripts.append(script)
            elif mark.kind == "placeholder":
                block.statements[-1].pieces.append(script)
            code.append(mark.code)
            if mark.then == "sql":
                block.statements[-1].pieces.append(text)
            else:
                code.append(json.dumps(text) + "}" * (mark.then == "template"))
        for script, code in scripts:
            script.code = "".join(code)
        return sqlx


def _flow_of(sqlx: Sqlx) -> Iterator[_Mark | Jinja]:
    if sqlx.config:
        yield from _script_flow(sqlx.config, "config", 1)
    yield from (_Mark(script.offset, "js", script.code) for script in sqlx.scripts)
    for block in sqlx.blocks:
        if block.keyword:
            yield _Mark(block.statements[0].offset, "block", block=block)
        for index, statement in enumerate(block.statements):
            if index:
                yield _Mark(statement.offset, "separator")
            for piece in statement.pieces:
                if isinstance(piece, Script):
                    yield from _script_flow(piece, "placeholder", 2)
                elif isinstance(piece, Jinja):
                    yield piece
        if block.keyword:
            yield _Mark(block.end, "own")


def _script_flow(
    script: Script, kind: Literal["config", "placeholder"], opening: int
) -> Iterator[_Mark | Jinja]:
    """Yield JavaScript as marks, and between them the contents of strings that hold Jinja."""
    code, base = script.code, script.offset + opening
    lexer = JsLexer(code)
    lexer.closing_brace(0)
    mark, taken = _Mark(script.offset, kind), 0
    for start, stop, sort in () if script.is_raw else lexer.texts_with_braces:
        inside = code[start:stop]
        source = template_of_string(inside if sort == "tagged" else unescaped(inside))
        if source is None:
            continue
        if sort == "quoted":
            yield mark._replace(code=code[taken : start - 1], then="quoted")
        else:  # The lines are kept for JavaScript's errors.
            opener = "${" + "\n" * inside.count("\n")
            yield mark._replace(code=code[taken:start] + opener, then="template")
        yield Jinja(base + start, source)
        mark, taken = _Mark(base + stop, "code"), stop + (sort == "quoted")
    yield mark._replace(code=code[taken:])
