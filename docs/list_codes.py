"""Write error-codes.md from the codes in the source.

Usage: make docs
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/error-codes.md"
HEADING = """\
# Error codes

In JSON, each error and warning has a `code`, and so has each failed action of a run. This page only
lists the codes, because each message carries its own fix. An error that quotes the warehouse or a
Python task may have only their words.

A message may be reworded and a code may not, so test the code. `make docs` writes this page from
the source.

Two kinds are not listed. A lint finding's code is the name of [its rule](lint.md). A request that
the API refuses before reading it, or cannot serve just now, has the name of the HTTP status, such
as `method-not-allowed` or `service-unavailable`.
"""
_PARTS = {
    "compiler/": "Compiling",
    "functions/sqlbaton/analysis/": "Checking",
    "functions/sqlbaton/googlesql/": "Checking",
    "functions/sqlbaton/engine/": "Running",
    "functions/sqlbaton/cli/": "The command line",
    "functions/sqlbaton/doctor/": "The doctor",
    "functions/sqlbaton/importer/": "Importing",
    "functions/sqlbaton/gcp/": "Google Cloud",
    "functions/sqlbaton/local/": "On one machine",
    "functions/sqlbaton/git/": "Releases and the API",
    "functions/sqlbaton/service/": "Releases and the API",
}
_WORDS = "[a-z][a-z0-9-]+"
_JAVASCRIPT_CODE = re.compile(rf'\bcode: "({_WORDS})"')


def codes_by_part() -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for path in sorted([*ROOT.glob("compiler/**/*.*"), *ROOT.glob("functions/**/*.*")]):
        if path.suffix in (".py", ".js"):
            name = path.relative_to(ROOT).as_posix()
            part = next((_PARTS[each] for each in _PARTS if name.startswith(each)), "Others")
            find = _python_codes if path.suffix == ".py" else _JAVASCRIPT_CODE.findall
            for code in find(path.read_text("utf-8")):
                found[part].add(code)
    return found


def _python_codes(source: str) -> Iterator[str]:
    """Find the text given to an argument, a variable or a field named `code`, or to a `Code`."""
    tree = ast.parse(source)
    constants = dict(_assignments(tree.body))
    values = [value for name, value in _assignments(ast.walk(tree)) if name == "code"]
    values += (value for name, value in constants.items() if name.endswith("_CODE"))
    for node in ast.walk(tree):
        match node:
            case ast.keyword("code", value):
                values.append(value)
            case ast.ClassDef("Code", body=members):
                values += (value for _, value in _assignments(members))
    return (text for value in values for text in _texts(value, constants))


def _assignments(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value:
                    yield name, value


def _texts(value: ast.expr, constants: dict[str, ast.expr]) -> Iterator[str]:
    """Give each text that an expression can be, through conditions and the file's constants."""
    match value:
        case ast.Constant(str(text)) if re.fullmatch(_WORDS, text):
            yield text
        case ast.Name(name) if name in constants:
            yield from _texts(constants[name], constants)
        case ast.IfExp(_, one, other) | ast.BoolOp(_, [one, other]):
            yield from _texts(one, constants)
            yield from _texts(other, constants)


def page() -> str:
    sections = (
        f"\n## {part}\n\n" + "".join(f"- `{code}`\n" for code in sorted(codes))
        for part, codes in codes_by_part().items()
    )
    return HEADING + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
