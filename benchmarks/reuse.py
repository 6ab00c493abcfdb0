"""Measure reuse on the local warehouse, or hold it to many random histories.

Usage: python -m benchmarks.reuse [histories FIRST_SEED COUNT]
"""

import sys
import time
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from sqlbaton_compiler.model.graph import Action
from sqlbaton_compiler.model.selectors import reachable, reversed_edges
from tests.engine.reuse.histories import History
from tests.engine.reuse.rig import Rig, local_warehouse
from tests.support.graphs import assertion, declaration, full_name, incremental, table

SOURCES, ACTIONS = 20, 1000


def project() -> list[Action]:
    """Each action reads two relations of its source's family, or one time in 50 of another."""
    rng = Random(0)
    families = [[f"s{number}"] for number in range(SOURCES)]
    actions = [declaration(source) for (source,) in families]
    for number in range(ACTIONS):
        name, family = f"t{number}", families[number % SOURCES]
        other = rng.choice(families) if rng.random() < 0.02 else family
        parents = [rng.choice(family), rng.choice(other)]
        query = "SELECT id, a.n + b.n AS n FROM ds.{} a JOIN ds.{} b USING (id)".format(*parents)
        after = sorted(set(parents))
        match rng.choices(["table", "view", "incremental", "assertion"], [6, 1, 2, 1])[0]:
            case "assertion":
                actions.append(assertion(name, f"{query} WHERE a.n < 0", after=after))
                continue
            case "incremental":
                key = {"unique_key": ("id",)}
                actions.append(incremental(name, query, increment=key, after=after))
            case kind:
                actions.append(table(name, query, type=kind, after=after))
        family.append(name)
    return actions


def measure(folder: Path) -> None:
    actions = project()
    children = reversed_edges({each.name: each.dependencies for each in actions})
    below = reachable(children[full_name("s0")], children)
    with local_warehouse(folder) as warehouse:
        rig = Rig(warehouse)
        for number in range(SOURCES):
            rig.sql(f"CREATE TABLE ds.s{number} AS SELECT id, 1 AS n FROM UNNEST([1, 2]) AS id")

        def run(label: str, skip_unchanged: bool) -> set[str]:
            started = time.process_time()
            ran = set(map(full_name, rig.ran(*actions, skip_unchanged=skip_unchanged)))
            cells = len(ran), len(rig.submitted), f"{time.process_time() - started:.1f} s"
            print("|", " | ".join(map(str, [label, *cells])), "|", flush=True)
            return ran

        print("| Run | Actions run | Jobs | CPU |")
        run("The first build", False)
        run("Again, without reuse", False)
        assert not run("Nothing changed", True)
        assert not rig.submitted
        rig.sql("INSERT INTO ds.s0 VALUES (3, 1)")
        assert run("One source changed", True) == below


def histories(folder: Path, seeds: range) -> None:
    folders, totals = [folder / "reusing", folder / "plain"], Counter[str]()
    with local_warehouse(folders[0]) as reusing, local_warehouse(folders[1]) as plain:
        for seed in seeds:
            try:
                totals += History(seed, (reusing, plain), folders).play(steps=20)
            except AssertionError as error:
                sys.exit(f"Seed {seed}: {error}")
    print(dict(totals))


def main() -> None:
    with TemporaryDirectory() as folder:
        match sys.argv[1:]:
            case []:
                measure(Path(folder))
            case ["histories", first, count]:
                histories(Path(folder), range(int(first), int(first) + int(count)))
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
