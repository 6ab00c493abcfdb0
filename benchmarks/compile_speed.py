"""Time `sqlbaton compile --json` beside Dataform's, as the CPU of each whole process tree.

Usage: python -m benchmarks.compile_speed [--against CLI:CORE ...] (ACTIONS | FOLDER)...

A number is the size of a project to generate.
Install Dataform with tests/compiler/oracle/install.sh.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.compiler.oracle import dataform

HERE = Path(__file__).parent
SQLBATON = Path(sys.executable).with_name("sqlbaton")
OUR_RUNS = 5  # Dataform is so slow that one run is enough.


def measure(command: list[str]) -> dict[str, float]:
    timer = [sys.executable, str(HERE / "cpu_time.py"), *command]
    # Dataform 2 leaves a log in the folder where it runs.
    ran = subprocess.run(timer, capture_output=True, cwd=tempfile.gettempdir())
    figures: dict[str, float] = json.loads(ran.stdout)
    return figures


def describe(figures: dict[str, float]) -> str:
    failure = f" (exit {figures['exit']})" if figures["exit"] else ""
    return f"{figures['cpu_s']:.2f} s, {figures['peak_mb']:,} MB{failure}"


def row(subject: str, rivals: list[str], scratch: Path) -> list[str]:
    project = Path(subject).resolve()
    if subject.isdigit():
        project = scratch / "generated"
        generator = [sys.executable, str(HERE / "make_project.py")]
        subprocess.run([*generator, str(project), "--actions", subject], check=True)
    runs = [measure([str(SQLBATON), "compile", str(project), "--json"]) for _ in range(OUR_RUNS)]
    ours = sorted(runs, key=lambda figures: figures["cpu_s"])[OUR_RUNS // 2]
    cells = [Path(subject).name, describe(ours)]
    for index, (cli, _, core) in enumerate(rival.partition(":") for rival in rivals):
        dataform.prepare(project, copy := scratch / f"copy-{index}", core)
        theirs = measure(dataform.command(copy, core, cli))
        cells.append(f"{describe(theirs)}: {theirs['cpu_s'] / ours['cpu_s']:.0f} times")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+")
    parser.add_argument("--against", action="append", default=[], metavar="CLI:CORE")
    args = parser.parse_args()
    for package in ("compiler", "functions"):  # An install compiles the bytecode too.
        compileall.compile_dir(HERE.parent / package, quiet=1)
    print("| Project | SQLBaton |", *(f"Dataform {rival} |" for rival in args.against))
    for subject in args.subjects:
        with tempfile.TemporaryDirectory() as scratch:
            print("|", " | ".join(row(subject, args.against, Path(scratch))), "|", flush=True)


if __name__ == "__main__":
    main()
