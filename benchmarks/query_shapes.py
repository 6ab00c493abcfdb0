"""Time `sqlbaton run` on shapes of generated SQL, each at one size and at four times that size.

Usage: python -m benchmarks.query_shapes [SHAPE ...]
"""

import sys
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compile_speed import SQLBATON, describe, measure

Files = dict[str, str]
SETTINGS = "defaultProject: p\ndefaultDataset: d\ndefaultLocation: US\n"


def table(query: str) -> Files:
    return {"definitions/t.sqlx": f'config {{ type: "table" }}\n{query}'}


def listed(query: str, item: str, separator: str, size: int) -> Files:
    items = (item.format(n=n, next=n + 1) for n in range(size))
    return table(query.format(separator.join(items), size=size))


def nested(call: str, innermost: str, size: int) -> Files:
    expression = reduce(lambda inner, _: call.format(inner), range(size), "x")
    return table(f"SELECT {expression} AS y FROM UNNEST([{innermost}]) AS x")


def views(size: int) -> Files:
    queries = ["SELECT 1 AS x", *(f"SELECT x + 1 AS x FROM ${{ref('v{n}')}}" for n in range(size))]
    files = {
        f"definitions/v{n}.sqlx": f'config {{ type: "view" }} {q}' for n, q in enumerate(queries)
    }
    return files | table(f"SELECT * FROM ${{ref('v{size}')}}")


def shards(size: int) -> Files:
    files = {f"samples/raw/events_{n}.jsonl": f'{{"id": {n}, "name": "a"}}\n' for n in range(size)}
    return files | table("SELECT COUNT(*) AS n FROM `raw.events_*`")


_FROM = " FROM UNNEST([1.5, 2]) AS x"
_WHERE = "SELECT x FROM UNNEST([1, 2]) AS x WHERE {}"
_WITH = "WITH c0 AS (SELECT 1 AS x), {} SELECT * FROM c{size}"
SHAPES: dict[str, tuple[int, Callable[[int], Files]]] = {
    "columns": (2000, partial(listed, "SELECT {}", "{n} AS c{n}", ", ")),
    "ctes": (200, partial(listed, _WITH, "c{next} AS (SELECT x + 1 AS x FROM c{n})", ", ")),
    "literal-union": (2000, partial(listed, "{}", "SELECT {n} AS id, 'a' AS s", " UNION ALL ")),
    "query-union": (500, partial(listed, "{}", "SELECT x + {n} AS y" + _FROM, " UNION ALL ")),
    "case": (2000, partial(listed, "SELECT CASE {} END AS y" + _FROM, "WHEN x = {n} THEN 1", " ")),
    "or": (4000, partial(listed, _WHERE, "x = {n}", " OR ")),
    "sum": (100, partial(listed, "SELECT {} AS y" + _FROM, "IFNULL(x, {n})", " + ")),
    "structs": (4000, partial(listed, "SELECT * FROM UNNEST([{}])", "STRUCT({n} AS id)", ", ")),
    "nested-substr": (40, partial(nested, "SUBSTR({}, 1, 9)", "'a'")),
    "nested-divide": (40, partial(nested, "SAFE_DIVIDE({}, 2)", "1.5")),
    "views": (50, views),
    "shards": (50, shards),
}


def cost(files: Files) -> str:
    with TemporaryDirectory() as project:
        for name, text in (files | {"workflow_settings.yaml": SETTINGS}).items():
            (path := Path(project, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return describe(measure([str(SQLBATON), "run", project]))


if __name__ == "__main__":
    print(f"A project of one small table: {cost(table('SELECT 1 AS x'))}")
    for shape in sys.argv[1:] or SHAPES:
        size, write = SHAPES[shape]
        print(f"| {shape} | {size:,} | {cost(write(size))} | {cost(write(4 * size))} |")
