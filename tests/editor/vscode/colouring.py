"""Compares the grammar, as VS Code's tokenizer reads it, with the compiler's own lexers.

Usage: python -m tests.editor.vscode.colouring FOLDER
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from sqlbaton.editor.formatting.masking import Kind, mask_non_sql
from sqlbaton_compiler.sql.tokens import tokens_and_comments
from tests.support.commands import REPOSITORY

_LETTERS = {"comment": "c", "string": "s", "quoted": "s"}


def coloured(texts):
    """Give a letter for each character. scopes.js says what the letters mean."""
    modules = {"NODE_PATH": str(REPOSITORY / ".tools/textmate/node_modules")}
    command = ["node", Path(__file__).with_name("scopes.js")]
    printed = subprocess.check_output(
        command, input=json.dumps(texts).encode(), env=os.environ | modules
    )
    return json.loads(printed)


def first_disagreement(text, letters):
    """Return the first line on which code, comments, strings or JavaScript are mistaken."""
    sql, masks = mask_non_sql(text, jinja=False)
    expected = ["."] * len(text)
    for token in tokens_and_comments(sql):
        letter = "?" if token[0].upper() in ("R", "B", "RB", "BR") else "."  # Maybe a prefix.
        expected[slice(*token.span())] = _LETTERS.get(token.lastgroup, letter) * len(token[0])
    for start, end, kind in masks:
        is_placeholder = kind in (Kind.VALUE, Kind.PLACEHOLDER)
        expected[start:end] = ("j" if is_placeholder else "?") * (end - start)
        if kind in (Kind.CONFIG, Kind.JS):
            inside = text.index("{", start) + 1
            expected[inside : end - 1] = "j" * (end - 1 - inside)
    for at, (wanted, given) in enumerate(zip(expected, letters.replace("k", "."), strict=True)):
        if wanted not in ("?", given) and not text[at].isspace():
            return text.count("\n", 0, at) + 1
    return None


def disagreements(paths):
    texts = [path.read_text("utf-8-sig") for path in paths]
    lines = map(first_disagreement, texts, coloured(texts))
    return [f"{path}:{line}" for path, line in zip(paths, lines, strict=True) if line]


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).rglob("*.sqlx"))
    wrong = disagreements(files)
    print(*wrong, f"{len(files) - len(wrong)} of {len(files)} files agree.", sep="\n")
