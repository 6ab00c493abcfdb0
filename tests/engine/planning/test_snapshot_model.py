"""A snapshot's rows equal those of a plain Python model, after any sequence of sources."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import structs

from sqlbaton.engine.execution.queries import fetch_rows
from sqlbaton.engine.planning.steps import plan_action
from sqlbaton.local.warehouse.adapter import DuckDBWarehouse
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Snapshot
from tests.engine.planning.direct_inspection import DirectInspector
from tests.support.graphs import table

START, TICK, HOUR = datetime(2026, 1, 9, tzinfo=UTC), timedelta(microseconds=1), timedelta(hours=1)
ITEM = "STRUCT<n INT64, tags ARRAY<STRING>>"
NOTHINGS = ["CAST(NULL AS JSON)", "JSON 'null'", "JSON '\"null\"'"]
# Each column's type, and values that a careless comparison would confuse.
COLUMNS = {
    "text": ("STRING", ["NULL", "''", "'null'", "'a'"]),
    "ratio": ("FLOAT64", ["NULL", "CAST('nan' AS FLOAT64)", "0.1", "CAST('inf' AS FLOAT64)"]),
    "doc": ("JSON", ["NULL", "JSON 'null'", "JSON '{\"a\":1}'", 'JSON \'{"a":"1"}\'']),
    "list": ("ARRAY<INT64>", ["[]", "[1, 2]", "[2, 1]", "[1]"]),
    "home": (
        "STRUCT<city STRING, lat FLOAT64>",
        ["NULL", "(NULL, NULL)", "('x', NULL)", "('x', CAST('nan' AS FLOAT64))"],
    ),
    "items": (f"ARRAY<{ITEM}>", ["[]", "[(NULL, ['a'])]", "[(1, ['a'])]", "[(1, ['a', 'b'])]"]),
    "notes": ("ARRAY<STRUCT<doc JSON>>", ["[]", *(f"[STRUCT({each})]" for each in NOTHINGS)]),
}
CONFIGS = [
    Snapshot(("id", "part")),
    Snapshot(("id", "part"), close_missing=False),
    Snapshot(("id", "part"), check_columns=("text", "home")),
    Snapshot(("id", "part"), updated_at="updated"),
    Snapshot(("id", "part"), updated_at="updated", close_missing=False),
]
KEYS = [(id, part) for id in range(8) for part in "ab"]


class Model:
    """Each key's versions, as [row, valid_from, valid_to]."""

    def __init__(self, config):
        self.config = config
        self.versions = {key: [] for key in KEYS}

    def current(self):
        return {k: past[-1] for k, past in self.versions.items() if past and past[-1][2] is None}

    def take(self, rows, now):
        current = self.current()
        for key, past in self.versions.items():
            new, old = rows.get(key), current.get(key)
            when = new["updated"] if new and self.config.updated_at else now
            if old and (self._differs(old[0], new) if new else self.config.close_missing):
                old[2] = max(when if when > old[1] else now, old[1] + TICK)
                past += [[new, old[2], None]] if new else []
            elif new and not old:
                left = past[-1][2] if past else when
                past.append([new, when if when >= left else max(now, left), None])

    def _differs(self, old, new):
        if self.config.updated_at:
            return new["updated"] > old["updated"]
        return any(old[name] != new[name] for name in self.config.check_columns or new)


class Subject:
    """Runs the planner's SQL on the local warehouse, at an instant of the test's choice."""

    def __init__(self, warehouse, config):
        self.inspector = DirectInspector(warehouse, "proj", "US")
        self.action = table("t", "SELECT * FROM ds.source", snapshot=config)

    def rows(self, sql):
        return list(fetch_rows(self.inspector.warehouse, sql, "proj", "US"))

    def take(self, rows, now, full_refresh):
        self.rows(f"CREATE OR REPLACE TABLE ds.source AS {_select(rows)}")
        for step in plan_action(self.action, self.inspector, full_refresh).steps:
            self.rows(step.sql.replace("CURRENT_TIMESTAMP()", f"TIMESTAMP '{now}'"))


def _select(rows, ends=False):
    types = {"id": "INT64", "part": "STRING", "updated": "TIMESTAMP"}
    types |= {name: type for name, (type, _) in COLUMNS.items()}
    types |= {"valid_from": "TIMESTAMP", "valid_to": "TIMESTAMP"} if ends else {}

    def literal(name, value):
        if name in COLUMNS:
            return COLUMNS[name][1][value]
        return "NULL" if value is None else str(value) if name == "id" else f"'{value}'"

    values = (f"({', '.join(literal(name, row[name]) for name in types)})" for row in rows)
    struct = ", ".join(f"{name} {type}" for name, type in types.items())
    return f"SELECT * FROM UNNEST(ARRAY<STRUCT<{struct}>>[{', '.join(values)}])"


def _changed(rng, row, now):
    """Change one column at most, so that each difference alone must be noticed."""
    row = dict(row)
    if rng.random() < 0.7:
        name = rng.choice(list(COLUMNS))
        row[name] = (row[name] + rng.choice([-1, 1])) % 4  # Neighbours are the most alike.
    if rng.random() < 0.2:
        row["updated"] = now + rng.randint(-30, 2) * HOUR
    return row


def _texts(rows):
    return sorted(json.dumps(row, default=str) for row in rows)


def check(seed, folder):
    rng, config = random.Random(seed), CONFIGS[seed % len(CONFIGS)]
    if seed % 2:
        config = structs.replace(config, unique_key=config.unique_key[::-1])
    source = {
        key: {"id": key[0], "part": key[1], "updated": START - HOUR}
        | {name: rng.randrange(4) for name in COLUMNS}
        for key in KEYS
    }
    model, now, rows = Model(config), START, {}
    with DuckDBWarehouse(folder / "w.duckdb", project="proj", samples=folder) as warehouse:
        subject = Subject(warehouse, config)
        for event in ["change", *rng.sample(["change"] * 4 + ["repeat", "empty", "unfit"], 7)]:
            now += rng.choice([0, 0, -1, 24, 24]) * HOUR
            if event == "change":
                source = {key: _changed(rng, row, now) for key, row in source.items()}
                rows = {key: row for key, row in source.items() if rng.random() < 0.75}
            given = {} if event == "empty" else rows
            listed = list(given.values())
            if event == "unfit":
                listed.append(rng.choice(listed) | rng.choice([{}, {"id": None}, {"part": None}]))
            if event == "unfit" or (event == "empty" and config.close_missing):
                with pytest.raises(UserError, match="snapshot is unchanged"):
                    subject.take(listed, now, full_refresh=False)
            else:
                subject.take(listed, now, full_refresh=rng.random() < 0.3)
                model.take(given, now)
        versions = [
            row | {"valid_from": start, "valid_to": end}
            for past in model.versions.values()
            for row, start, end in past
        ]
        shown = "SELECT *, doc IS NULL AS a, notes[SAFE_OFFSET(0)].doc IS NULL AS b FROM ({})"
        expected = subject.rows(shown.format(_select(versions, ends=True)))
        assert _texts(subject.rows(shown.format("SELECT * FROM ds.t"))) == _texts(expected)
    assert len(versions) > len(KEYS)


@pytest.mark.parametrize("seed", range(len(CONFIGS)))
def test_a_snapshot_holds_the_rows_of_the_model(seed, tmp_path):
    check(seed, tmp_path)
