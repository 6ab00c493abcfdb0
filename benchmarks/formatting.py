"""Measure `sqlbaton format` on real projects, and on GoogleSQL's compliance queries.

    python -m benchmarks.formatting [--compliance TESTDATA_DIR] [PROJECT ...]

Each project is copied, compiled, formatted, checked with --check and compiled again. The two graphs
must be equal but for white space and the case of keywords in their SQL. Each compliance query that
parses is formatted as it is and after mangling, and must keep its syntax tree and its comments.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from sqlbaton.editor.formatting.files import compare_compiles, new_text, rewrite, sqlx_files
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.sql.tokens import tokens_and_comments
from tests.editor.formatting.mangling import check, mangled

_SQL_KEY = re.compile(r"(?i)query|queries|ops$|^where$")


def graph_of(project: Path) -> dict:
    command = [sys.executable, "-m", "sqlbaton", "compile", "--json", "--now", "2026-01-01"]
    graph = json.loads(subprocess.run([*command, project], capture_output=True).stdout)
    # An error's line may move.
    return graph | {"graphErrors": len(graph["graphErrors"].get("compilationErrors", ()))}


def differences(before, after, recased: Counter, key: str = "") -> int:
    """Count the values that differ. Words that differ only in case are noted in `recased`."""
    if before == after:
        return 0
    if isinstance(before, dict) and before.keys() == after.keys():
        return sum(differences(before[name], after[name], recased, name) for name in before)
    if isinstance(before, list) and len(before) == len(after):
        return sum(differences(*pair, recased, key) for pair in zip(before, after, strict=True))
    if not (isinstance(before, str) and _SQL_KEY.search(key)):
        return 1
    old, new = (list(tokens_and_comments(sql)) for sql in (before, after))
    changed = [(a, b[0]) for a, b in zip(old, new, strict=False) if a[0] != b[0]]
    recased.update(text for _, text in changed)
    is_recased = all(a.lastgroup == "word" and a[0].upper() == text for a, text in changed)
    return int(len(old) != len(new) or not is_recased)


def measure_project(source: Path, totals: Counter, recased: Counter) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(source, Path(scratch, "p"), ignore=shutil.ignore_patterns(".git"))
        before = graph_of(project)
        counts = Counter(errors=before["graphErrors"])
        texts = {}
        for file in sqlx_files([project]):
            counts["files"] += 1
            try:
                started = time.process_time()
                texts |= {file: text} if (text := new_text(file)) is not None else {}
                totals["cpu_ms"] += round(1000 * (time.process_time() - started))
                counts["formatted"] += 1
            except UserError as error:
                print(error)
        for file in compare_compiles(texts, CompileOptions(now=datetime.now(UTC))).harmed:
            print(f"Left alone: {file}")
            counts["formatted"] -= 1
            del texts[file]
        for file, text in texts.items():
            rewrite(file, text)
            counts.update({"changed": 1, "changed again": new_text(file) is not None})
        counts["differences"] = differences(before, graph_of(project), recased)
    print(source.name, dict(counts))
    totals.update(counts)


def measure_queries(testdata: Path) -> Counter:
    counts: Counter = Counter()
    for path in sorted(testdata.glob("*.test")):
        for case in path.read_text("utf-8", "replace").split("\n==\n"):
            sql = re.sub(r"(?ms)\A(?:\s*(?:#.*?$|\[.*?\]$))*", "", case.partition("\n--\n")[0])
            if "${" in sql or parse_script(sql).errors:
                continue
            for text, fillings in ((sql, ()), mangled(sql, random.Random(sql))):
                try:
                    check(text, fillings)
                    counts["kept"] += 1
                except (UserError, AssertionError) as error:
                    counts["refused" if isinstance(error, UserError) else "changed"] += 1
                    print(f"{path.name}: {error}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", type=Path)
    parser.add_argument("--compliance", type=Path)
    arguments = parser.parse_args()
    totals: Counter = Counter()
    recased: Counter = Counter()
    for project in arguments.projects:
        measure_project(project, totals, recased)
    print("In all:", dict(totals), "\nPut in capitals:", *sorted(recased))
    if arguments.compliance:
        print("Compliance queries:", dict(measure_queries(arguments.compliance)))


if __name__ == "__main__":
    main()
