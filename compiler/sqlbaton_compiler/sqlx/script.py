"""Translates a SQLX file into the script that defines its action. See runtime/sqlx.js.

The script holds only the file's JavaScript. The SQL between the placeholders goes beside it as
data, which V8 reads much faster than code.

Each piece of JavaScript starts a line with its offset in the SQLX file, as `/*@42*/`. So a script
is its own source map, and no position is worked out until there is an error.
"""

import json
import re
from collections.abc import Callable

from sqlbaton_compiler.files.lines import Lines
from sqlbaton_compiler.sqlx.lexer import Script, Sqlx

# For each statement of each block, the SQL before, between and after its placeholders.
PlainSql = list[list[list[str]]]

CONFIG_LINE = 2  # The line of every script on which the config starts.
_PARAMETERS = "$block,$at,ctx,self,ref,resolve,name,when,incremental,schema,database,EXPECT"
_NO_CONFIG = Script(0, "")
_MARK = re.compile(r"/\*@(\d+)\*/")


def translate(sqlx: Sqlx) -> tuple[str, PlainSql]:
    """Return a file's script, and the SQL that goes round the values of its placeholders."""
    config = sqlx.config or _NO_CONFIG
    body, plain_sql = _placeholders_and_sql(sqlx)
    if sqlx.scripts:  # In a function of their own, js blocks may redeclare the context's names.
        body = f"return(function(){{{js_blocks_of(sqlx)}\n;{body}}})()"
    # V8 compiles a function in parentheses at once. Otherwise it would parse the function twice.
    function = f"(function({_PARAMETERS}){{{body}}})"
    definition = f"\n/*@{config.offset}*/$sqlx.define({{{config.code}}},{function});"
    return definition + _blocks_and_separator(sqlx), plain_sql


def js_blocks_of(sqlx: Sqlx) -> str:
    return "".join(f"\n/*@{e.offset}*/;$at({e.offset});{e.code}" for e in sqlx.scripts)


def source_lines(source: str, script: str) -> Callable[[int], int]:
    """Return a function from a line of a script to the line of the SQLX file that it came from."""
    lines, line, step = Lines(source), 1, 0
    origins = []
    for text in script.split("\n"):
        line += step
        if mark := _MARK.match(text):
            line, step = lines.line_at(int(mark[1])), 1
        origins.append(line)
    return lambda line: origins[max(1, min(line, len(origins))) - 1]


def _placeholders_and_sql(sqlx: Sqlx) -> tuple[str, PlainSql]:
    """Return code that evaluates the placeholders of the block `$block`, and the plain SQL."""
    code, plain_sql = [], []
    for index, block in enumerate(sqlx.blocks):
        code.append(f"if($block==={index}){{")
        statements = []
        for statement in block.statements:
            texts, text = [], ""
            for piece in statement.pieces:
                if isinstance(piece, str):
                    text += piece
                elif isinstance(piece, Script):  # Any Jinja has been rendered by now.
                    offset = str(piece.offset)
                    code.append(f"\n/*@{offset}*/$at({offset})(({piece.code}));")
                    texts.append(text)
                    text = ""
            statements.append([*texts, text])
        code.append("}")
        plain_sql.append(statements)
    return "".join(code) + "return $at", plain_sql


def _blocks_and_separator(sqlx: Sqlx) -> str:
    """Return the calls that declare a file's further blocks, and a `---` in its own SQL."""
    calls = []
    if others := sqlx.blocks[1:]:
        # Blocks are compared by offset, since a block that a Jinja loop repeats is still one block.
        last = {block.keyword: block.statements[0].offset for block in others}
        for index, block in enumerate(others, 1):
            offset = block.statements[0].offset
            arguments = [block.keyword, index, block.labels, offset == last[block.keyword]]
            calls.append(f"\n/*@{offset}*/$sqlx.block({json.dumps(arguments)[1:-1]});")
    if len(statements := sqlx.blocks[0].statements) > 1:
        calls.append(f"\n/*@{statements[1].offset}*/$sqlx.separator();")
    return "".join(calls)
