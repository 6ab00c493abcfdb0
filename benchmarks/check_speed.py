"""Time `sqlbaton check` beside a compile, and beside SQLGlot's optimizer on the same queries.

Usage: python -m benchmarks.check_speed ACTIONS...

SQLGlot qualifies each query's columns and annotates their types, in the graph's order, and each
table's columns join the schema for the next. That is as much of `check` as it can do.
"""

import compileall
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from graphlib import TopologicalSorter
from pathlib import Path

from benchmarks.compile_speed import HERE, SQLBATON, describe, measure
from sqlbaton_compiler.model.action_sql import jobs_of
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import compile_project

RUNS = 3


def median(*words: str) -> dict[str, float]:
    runs = [measure([str(SQLBATON), *words]) for _ in range(RUNS)]
    return sorted(runs, key=lambda figures: figures["cpu_s"])[RUNS // 2]


def sqlglot_seconds(project: Path) -> float:
    from sqlglot import MappingSchema, parse_one
    from sqlglot.optimizer.annotate_types import annotate_types
    from sqlglot.optimizer.qualify import qualify

    graph = compile_project(project, CompileOptions(now=datetime.now(UTC)))
    actions = {action.name: action for action in graph.actions}
    schema, started = MappingSchema(dialect="bigquery"), time.process_time()
    for name in TopologicalSorter({n: a.dependencies for n, a in actions.items()}).static_order():
        for (query,) in jobs_of(actions[name]):
            tree = qualify(parse_one(query, dialect="bigquery"), dialect="bigquery", schema=schema)
            selects = annotate_types(tree, schema=schema, dialect="bigquery").selects
            schema.add_table(f"`{name}`", {each.alias_or_name: each.type for each in selects})
    return time.process_time() - started


def main() -> None:
    for package in ("compiler", "functions"):  # As installing does.
        compileall.compile_dir(HERE.parent / package, quiet=1)
    print("| Actions | Compile | Check, with its compile | Ratio | SQLGlot, after the compile |")
    for size in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            project = f"{scratch}/generated"
            generator = [sys.executable, str(HERE / "make_project.py")]
            subprocess.run([*generator, project, "--actions", size], check=True)
            compiled, checked = median("compile", project, "--json"), median("check", project)
            ratio = f"{checked['cpu_s'] / compiled['cpu_s']:.1f}"
            theirs = f"{sqlglot_seconds(Path(project)):.1f} s"
            print(
                "|", " | ".join([size, describe(compiled), describe(checked), ratio, theirs]), "|"
            )


if __name__ == "__main__":
    main()
