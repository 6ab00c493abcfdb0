"""Time a compile in which one selector for each ten actions matches nothing, beside a plain one.

Usage: python -m benchmarks.stale_selectors [ACTIONS...]
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.compile_speed import SQLBATON
from benchmarks.local_run import cpu_seconds, generate

ROUNDS = 3


def compile_seconds(project: Path) -> float:
    return median(cpu_seconds([SQLBATON, "compile", project]) for _ in range(ROUNDS))


def main() -> None:
    print("| Actions | Plain | With stale selectors | Ratio |")
    for size in sys.argv[1:] or ["5000", "20000"]:
        with TemporaryDirectory() as scratch:
            project = generate(Path(scratch, "project"), size, "dataform")
            plain = compile_seconds(project)
            names = (f"bench.old.int_orders_{number:05}" for number in range(int(size) // 10))
            rule = f"reservations: [{{reservation: none, actions: [{', '.join(names)}]}}]"
            (project / "sqlbaton.yaml").write_text(rule)
            stale = compile_seconds(project)
        print(f"| {int(size):,} | {plain:.2f} s | {stale:.2f} s | {stale / plain:.1f} |")


if __name__ == "__main__":
    main()
