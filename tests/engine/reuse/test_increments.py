"""An incremental table is reused only when another increment would leave its rows alone."""

import pytest

from sqlbaton_compiler.model.graph import Build, Increment, Snapshot, TableOptions
from tests.support.graphs import table

COPY = "SELECT * FROM ds.source"
LOAD = "INSERT INTO ds.source VALUES (3, 30)"
NEWEST = "(SELECT MAX(id) FROM ds.t)"
MARK = "DECLARE m DEFAULT 1"
KEY = {"unique_key": ("id",)}


def incremental(later, first=COPY, pre=(), post=(), **fields):
    return table("t", first, increment=Increment(Build(later, pre, post), **fields))


def runs_until_reused(rig, action, most=4):
    return next((runs for runs in range(most) if not rig.ran(action)), None)


@pytest.mark.parametrize(
    ("action", "after_full_build", "after_a_load"),
    [
        (incremental(COPY, **KEY), 1, 1),
        (table("t", COPY, snapshot=Snapshot(("id",))), 1, 1),
        (incremental(COPY, strategy="delete_insert", **KEY), 1, 1),
        (incremental(f"{COPY} WHERE id > {NEWEST}"), 1, 1),
        (incremental(f"{COPY} WHERE id >= {NEWEST}", **KEY), 1, 1),
        (incremental(COPY, where="id > (SELECT IFNULL(MAX(id), 0) FROM ds.t)"), 1, 1),
        (
            incremental(
                f"SELECT s.id, SUM(n) n FROM ds.source s WHERE n>0 AND s.id > {NEWEST} GROUP BY 1",
                first="SELECT s.id, SUM(n) n FROM ds.source s WHERE n>0 GROUP BY 1",
            ),
            1,
            1,
        ),
        (incremental(f"{COPY} WHERE id > {NEWEST} - 2", **KEY), 1, 1),
        (incremental(f"{COPY} WHERE id >= {NEWEST} - 1", strategy="delete_insert", **KEY), 1, 1),
        # The first build is other SQL.
        (incremental("SELECT id, -n AS n FROM ds.source", **KEY), 2, 1),
        (incremental(f"{COPY} WHERE id > {NEWEST}", first=f"{COPY} WHERE id = 1"), 2, 1),
        (incremental(f"{COPY} WHERE id > 1", pre=("DELETE FROM ds.t WHERE id > 1",)), 2, 1),
        (incremental(COPY, pre=("TRUNCATE TABLE ds.t",)), 2, 1),
        (
            incremental(
                "SELECT id, n FROM ds.source WHERE id > ABS(m)",
                pre=(MARK, "DELETE ds.t WHERE id > ABS(m)"),
            ),
            2,
            1,
        ),
        (incremental(f"SELECT id, SUM(n) n FROM ds.source WHERE id > {NEWEST} GROUP BY ALL"), 2, 1),
        # Only a run that changes no row shows that these have come to rest.
        (incremental(f"{COPY} WHERE id NOT IN (SELECT id FROM ds.t)"), 2, 2),
        (incremental(f"{COPY} WHERE id > mark", pre=(f"DECLARE mark DEFAULT {NEWEST}",)), 2, 2),
        (incremental(f"{COPY} WHERE id > {NEWEST} ORDER BY id LIMIT 1", f"{COPY} LIMIT 1"), 3, 2),
    ],
)
def test_it_comes_to_rest_with_the_rows_that_more_runs_would_leave(
    rig, action, after_full_build, after_a_load
):
    assert runs_until_reused(rig, action) == after_full_build
    rig.sql(LOAD)
    assert runs_until_reused(rig, action) == after_a_load

    at_rest = rig.sql("SELECT * FROM ds.t")
    rig.ran(action, skip_unchanged=False)
    assert rig.sql("SELECT * FROM ds.t") == at_rest
    assert len(at_rest) == 3


@pytest.mark.parametrize(
    "action",
    [
        incremental("SELECT id, n + 1 AS n FROM ds.t", **KEY),
        incremental(COPY, post=("UPDATE ds.t SET n = n + 1 WHERE TRUE",), **KEY),
        incremental(f"{COPY} WHERE id >= {NEWEST}"),
        incremental(f"{COPY} WHERE n > {NEWEST}"),
        incremental(f"{COPY} WHERE id > {NEWEST} - 1"),
        incremental(f"{COPY} WHERE n > (SELECT MAX(n) - 5 FROM ds.t)", **KEY),
        incremental(
            f"SELECT 0 AS id, n FROM ds.source WHERE id > {NEWEST}", first="SELECT 0 id, 0 n"
        ),
        incremental(f"SELECT id, COUNT(*) OVER () n FROM ds.source WHERE id >= {NEWEST}", **KEY),
        incremental(f"{COPY} WHERE id > (SELECT MAX(id) FROM ds.t WHERE id < 2)"),
        incremental(f"{COPY} WHERE id > {NEWEST} OR TRUE"),
        *(
            incremental(f"SELECT id, COUNT(*) n FROM ds.source WHERE id > {NEWEST} GROUP BY {keys}")
            for keys in ("ROLLUP(id)", "CUBE(id)", "GROUPING SETS (id, ())")
        ),
        incremental(f"SELECT 5 id, COUNT(*) n FROM ds.source WHERE 5 > {NEWEST}"),
        incremental(
            f"SELECT m id, COUNT(*) n FROM ds.source WHERE m > {NEWEST} GROUP BY ALL", pre=(MARK,)
        ),
        incremental(COPY, pre=("DELETE ds.t WHERE id > 1",)),
        incremental(COPY, pre=("IF FALSE THEN TRUNCATE TABLE ds.t; END IF",)),
        incremental(
            "SELECT -id AS id, n FROM ds.source WHERE id > 1", pre=("DELETE ds.t WHERE id > 1",)
        ),
        # In the query, a column hides the variable that the DELETE reads.
        incremental(
            "SELECT id, n FROM (SELECT *, 0 AS low FROM ds.source) WHERE id > low",
            pre=("DECLARE low DEFAULT 1", "DELETE ds.t WHERE id > low"),
        ),
        incremental(
            "SELECT id, 0 AS k FROM ds.source WHERE n > 0",
            pre=("DECLARE n DEFAULT 0", "DELETE ds.t WHERE n > 0"),
            first="SELECT id, 0 AS k FROM ds.source",
        ),
        incremental(COPY, predicates=("DATAFORM_DEST.id > 1",), **KEY),
        incremental(f"{COPY} UNION ALL SELECT NULL, 0", null_keys="insert", **KEY),
    ],
)
def test_one_that_changes_its_rows_each_time_always_runs(rig, action):
    assert runs_until_reused(rig, action, most=3) is None


@pytest.mark.parametrize("strategy", [{"unique_key": ("day",)}, {"strategy": "insert_overwrite"}])
def test_one_that_looks_back_rests_unless_its_table_was_empty(rig, strategy):
    days = "SELECT DATE '2026-01-01' + id AS day, n FROM ds.source"
    since = "SELECT DATE_SUB(COALESCE(MAX(day), DATE '2026-01-04'), INTERVAL 1 DAY) FROM ds.t"
    increment = Increment(Build(f"SELECT * FROM ({days}) WHERE day >= ({since})"), **strategy)
    action = table("t", f"SELECT * FROM ({days})", increment=increment, options=TableOptions("day"))
    assert runs_until_reused(rig, action) == 1

    rig.sql("TRUNCATE TABLE ds.t")

    assert runs_until_reused(rig, action) == 2
    assert len(rig.sql("SELECT * FROM ds.t")) == 2


def test_a_plain_append_of_unchanged_inputs_is_not_made_again(rig):
    for _ in range(2):
        rig.ran(incremental(COPY))

    assert len(rig.sql("SELECT * FROM ds.t")) == 2
