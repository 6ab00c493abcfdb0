"""No kind of source makes a trigger silently never fire, or stale data look fresh.

Each table is a resource as BigQuery's API gives it, read by the real adapter's code.
"""

import json
from datetime import timedelta
from functools import partial

import pytest
from google.cloud.bigquery import Table

from sqlbaton.engine.arrival.freshness import age_of, judge
from sqlbaton.engine.arrival.newest_row import newest_row
from sqlbaton.engine.messages import Look, Status
from sqlbaton.engine.ports import Column, Rejected, RoutineInfo, TableInfo
from sqlbaton.gcp.bigquery_tables import table_info
from sqlbaton.service.status import service_status
from sqlbaton.service.watcher import Surveyor, Watcher
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.model.schedules import Schedule
from tests.engine.simulation.arrivals import WatchingCloud
from tests.engine.simulation.instant import CountingStore
from tests.engine.simulation.memory_store import MemoryStore
from tests.engine.simulation.warehouse import SimulatedWarehouse
from tests.engine.simulation.world import EPOCH, Faults, World
from tests.support import graphs
from tests.support.googlesql import Analysis

DENIED = {}


def at(hours):
    return str(int((EPOCH + timedelta(hours=hours)).timestamp() * 1000))


def table(hours, rows=1, **more):
    return {"type": "TABLE", "lastModifiedTime": at(hours), "numRows": str(rows), **more}


def streaming(hours, since, rows, stored=1):
    buffer = {"estimatedRows": str(rows), "oldestEntryTime": at(since)}
    return table(hours, stored, streamingBuffer=buffer)


def view(query, kind="view", **more):
    type = {"view": "VIEW", "materializedView": "MATERIALIZED_VIEW"}[kind]
    return table(0, 0, type=type, **{kind: {"query": query}}, **more)


EXTERNAL = table(0, 0, type="EXTERNAL")
OLD, NEW = table(-100), table(0)


class Resources(SimulatedWarehouse):
    def __init__(self, world):
        super().__init__(world)
        self.tables, self.routines = {}, {}
        self.newest_row = {"micros": 1, "row_count": 1}

    def describe_input(self, target):
        if (resource := self.tables.get(target.name)) is DENIED:
            raise Rejected(Diagnostic("Access Denied."))
        place = {"projectId": "proj", "datasetId": "raw", "tableId": target.name}
        whole = {"tableReference": place, "creationTime": at(-200)} | (resource or {})
        return resource and table_info(Table.from_api_repr(whole))

    def describe_routine(self, target):
        if (sql := self.routines.get(target.name)) is None:
            return None
        return RoutineInfo(kind="FUNCTION", parameters=(), types="", sql=sql, modified_at=None)

    def rows(self, ref):
        return self.ask(self.jobs[ref.id].request.sql)

    def ask(self, sql):
        if "__TABLES__" not in sql:
            return [self.newest_row]
        return [
            {"table_id": n, "last_modified_time": t["lastModifiedTime"], "row_count": t["numRows"]}
            for n, t in self.tables.items()
            if n.startswith("e_")
        ]


def freshness_of(tables):
    warehouse = Resources(None)
    warehouse.tables, warehouse.routines = tables, {"recent": "SELECT * FROM raw.a"}
    source = Target("proj", "raw", "s" if "s" in tables else "e_*")
    age = age_of(source, "", "proj", warehouse, warehouse.ask, EPOCH)
    return judge(age, Freshness(error_after=86_400), EPOCH)


@pytest.mark.parametrize(
    ("tables", "status"),
    [
        ({"s": NEW}, "fresh"),
        ({"s": OLD}, "error"),
        ({"s": streaming(-100, since=-1, rows=5)}, "fresh"),
        ({"s": streaming(-100, since=-99, rows=5)}, "error"),
        ({"s": streaming(-100, since=0, rows=0)}, "error"),
        ({"s": view("SELECT * FROM raw.a"), "a": OLD}, "error"),
        ({"s": view("SELECT * FROM raw.a, raw.b"), "a": NEW, "b": OLD}, "error"),
        ({"s": view("SELECT * FROM raw.a", "materializedView"), "a": NEW}, "fresh"),
        ({"s": view("SELECT * FROM raw.recent()"), "a": OLD}, "error"),
        ({"s": view("SELECT * FROM `raw.e_*`"), "e_1": OLD}, "error"),
        ({"e_20260101": NEW, "e_20251231": OLD}, "fresh"),
        ({"e_20251228": OLD, "e_20240101": NEW}, "error"),
        ({"e_9": NEW, "e_10": OLD}, "error"),
        ({"e_20251228": OLD, "e_20260101": table(0, rows=0)}, "error"),
        ({"e_20251228": OLD, "e_intraday_20260101": streaming(-30, -1, 5, stored=0)}, "fresh"),
        ({"e_20260101": NEW, "e_intraday_20240101": OLD}, "fresh"),
    ],
)
def test_the_age_is_that_of_the_rows(tables, status):
    assert freshness_of(tables).status == status


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({}, "does not exist"),
        ({"s": EXTERNAL}, "is external"),
        ({"s": DENIED}, "Access Denied"),
        ({"s": view("SELECT 1")}, "reads no table"),
        ({"s": view("")}, "cannot be read"),
        ({"s": view("SELECT * FROM raw.a, raw.b"), "a": NEW, "b": EXTERNAL}, "is external"),
        ({"s": view("SELECT * FROM raw.a, raw.b"), "a": NEW, "b": DENIED}, "Access Denied"),
        ({"s": view("SELECT * FROM raw.a, raw.b"), "a": NEW}, "does not exist"),
        ({"s": view("SELECT * FROM raw.a, EXTERNAL_QUERY('c', 'q')"), "a": NEW}, "another data"),
        ({"s": view("SELECT * FROM raw.a, raw.secret()"), "a": NEW}, "routine"),
        ({"s": view("FROM raw.a, raw.INFORMATION_SCHEMA.TABLES"), "a": NEW}, "has no time"),
        ({"s": view("FROM raw.a", "materializedView", maxStaleness="0-0 3"), "a": NEW}, "lags"),
    ],
)
def test_an_age_that_metadata_cannot_give_is_unknown_and_stops_a_run(tables, words):
    check = freshness_of(tables)

    assert (check.status, check.stops_a_run, words in check.message) == ("unknown", True, True)


def watching(tables, *names, sql="SELECT 1", loaded_at="", store=MemoryStore, **keys):
    cloud = WatchingCloud(World(0, Faults()), store, Resources)
    cloud.warehouse.tables = dict(tables)
    watched = tuple(f"proj.raw.{name}" for name in names or ["s" if "s" in tables else "e_*"])
    limits = Freshness(warn_after=1, loaded_at=loaded_at)
    schedule = Schedule(when_updated=watched, actions=("work",), skip_unchanged=False, **keys)
    actions = graphs.declaration(watched[0], freshness=limits), graphs.operation("work", sql)
    cloud.release(graphs.graph_of(*actions, schedules={"on_data": schedule}))
    cloud.pass_minutes(1)
    return cloud


def runs_after(cloud, changes, minutes=3):
    cloud.warehouse.tables |= changes
    cloud.pass_minutes(minutes)
    return len(cloud.triggered())


SHARDS = {f"e_{number}": table(-200 + number) for number in range(60)}


@pytest.mark.parametrize(
    ("tables", "change"),
    [
        ({"s": OLD}, {"s": NEW}),
        ({"s": None}, {"s": NEW}),
        ({"s": OLD}, {"s": streaming(-100, since=0, rows=1)}),
        ({"s": streaming(-100, since=-1, rows=1)}, {"s": streaming(-100, since=-1, rows=2)}),
        ({"s": view("FROM raw.v"), "v": view("FROM raw.a"), "a": OLD}, {"a": NEW}),
        ({"s": view("FROM raw.a"), "a": OLD}, {"s": view("FROM raw.a WHERE n")}),
        ({"s": view("FROM raw.a, raw.b"), "a": OLD, "b": EXTERNAL}, {"a": NEW}),
        (SHARDS, {"e_60": NEW}),
        (SHARDS, {"e_0": NEW}),
        (SHARDS, {"e_59": streaming(-141, since=0, rows=1)}),
    ],
)
def test_a_change_under_a_watched_table_starts_one_run(tables, change):
    cloud = watching(tables)

    assert (runs_after(cloud, {}), runs_after(cloud, change), runs_after(cloud, {})) == (0, 1, 1)


@pytest.mark.parametrize("meanwhile", [None, DENIED])
def test_a_table_that_is_out_of_sight_for_a_while_has_not_changed(meanwhile):
    cloud = watching({"s": OLD})

    assert (runs_after(cloud, {"s": meanwhile}), runs_after(cloud, {"s": OLD}, 12)) == (0, 0)


def test_a_table_that_cannot_be_watched_fails_a_run_and_shows_in_the_status():
    cloud = watching({"s": EXTERNAL})

    assert (runs_after(cloud, {}, 8), runs_after(cloud, {}, 30)) == (0, 1)
    [run], [schedule] = cloud.triggered(), service_status(cloud.ledger, EPOCH).schedules
    assert (run.status, "loaded_at" in run.reason) == (Status.FAILED, True)
    assert list(schedule.unwatchable) == ["proj.raw.s"]
    assert [json.loads(line)["event"] for line in cloud.lines].count("trigger.blind") == 1


def test_an_external_table_is_watched_by_its_column_every_five_minutes():
    cloud = watching({"s": EXTERNAL}, loaded_at="synced")

    assert runs_after(cloud, {}, 14) == 0
    assert len(cloud.warehouse.jobs) == 3
    cloud.warehouse.newest_row = {"micros": 1, "row_count": 2}
    assert runs_after(cloud, {}, 14) == 1


def test_with_all_a_run_waits_for_every_table_and_takes_their_changes_together():
    cloud = watching({"a": OLD, "b": OLD}, "a", "b", require="all")
    changes = [{"a": table(1)}, {"a": table(2)}, {"b": table(3)}, {"b": table(4)}, {"a": table(5)}]

    assert [runs_after(cloud, change) for change in changes] == [0, 0, 1, 1, 2]
    assert cloud.triggered()[0].triggered_by == ("proj.raw.a", "proj.raw.b")


def test_changes_within_min_gap_make_one_run_and_max_gap_makes_one_without():
    cloud = watching({"s": OLD}, min_gap="10m", max_gap="30m")

    assert [runs_after(cloud, {"s": table(hour)}) for hour in (1, 2, 3)] == [1, 1, 1]
    assert [runs_after(cloud, {}, minutes) for minutes in (4, 20, 12)] == [2, 2, 3]


def test_a_failed_run_is_not_repeated_until_the_next_change():
    cloud = watching({"s": OLD}, sql="SELECT doomed")

    assert [runs_after(cloud, change) for change in ({"s": NEW}, {}, {"s": table(1)})] == [1, 1, 2]


def test_a_new_shard_that_the_schedule_makes_under_a_watched_view_is_its_own():
    tables = SHARDS | {"s": view("FROM `raw.e_*`")}
    cloud = watching(tables, sql="CREATE TABLE raw.e_61 AS SELECT mine")
    warehouse, submit = cloud.warehouse, cloud.warehouse.submit

    def submit_and_write(job):
        submit(job)
        warehouse.tables |= {"e_61": table(9)} if "mine" in job.sql else {}

    warehouse.submit = submit_and_write

    assert runs_after(cloud, {"e_60": NEW}, 6) == 1


def test_a_look_at_an_unchanged_table_makes_two_billed_reads_and_no_write():
    cloud = watching({"s": OLD}, store=CountingStore)
    survey = Surveyor(cloud.ledger, cloud.world)
    watcher = Watcher(cloud.ledger, cloud, cloud.world, None, partial(survey.see, cloud.warehouse))
    watcher.handle(Look("on_data"))
    cloud.store.counts.clear()

    watcher.handle(Look("on_data"))

    assert (+cloud.store.counts, cloud.warehouse.jobs) == ({"reads": 2}, {})


@pytest.mark.bigquery_emulator
@pytest.mark.parametrize("column", ["moment", "civil", "day", "select.from"])
def test_googles_analyser_takes_the_query_of_a_column(column):
    types = {"moment": "TIMESTAMP", "civil": "DATETIME", "day": "DATE", "source": "STRING"}
    columns = [Column(*each) for each in types.items()]
    columns.append(Column("select", "STRUCT", (Column("from", "TIMESTAMP"),)))
    info = TableInfo(
        type="table",
        columns=tuple(columns),
        created_at=EPOCH,
        partition_by="day",
        requires_partition_filter=True,
    )

    def ask(sql):
        Analysis({"proj.raw.s": columns}).follow(sql)
        return [{"micros": None, "row_count": 0}]

    assert newest_row(Target("proj", "raw", "s"), info, column, EPOCH, ask) == (None, 0)


def test_a_write_by_a_procedure_that_the_schedule_calls_is_its_own():
    cloud = watching({"s": OLD}, sql="CALL raw.outer()")
    warehouse = cloud.warehouse
    warehouse.routines = {"outer": "CALL raw.inner()", "inner": "DELETE raw.s WHERE done"}
    submit = warehouse.submit
    warehouse.submit = lambda job: (submit(job), warehouse.tables.update(s=table(9)))

    assert runs_after(cloud, {"s": NEW}, 6) == 1


@pytest.mark.parametrize(
    ("before", "query", "meanwhile", "runs"),
    [
        (None, "FROM raw.a", {}, 1),
        (view("FROM raw.a"), "FROM raw.a, raw.b, raw.v, `raw.e_*`", {}, 1),
        (view("FROM raw.a"), "FROM raw.a, raw.b", {"b": table(6)}, 2),
        (view("FROM raw.a, raw.b"), "FROM raw.b, raw.a", {"b": table(4)}, 2),
        (view("FROM `raw.e_*`"), "FROM `raw.e_*`, raw.a", {"e_2": table(4)}, 2),
    ],
)
@pytest.mark.parametrize("kind", ["view", "materializedView"])
def test_what_the_schedules_own_view_begins_to_read_is_no_change(
    before, query, meanwhile, runs, kind
):
    tables = {"s": before, "a": OLD, "b": OLD, "e_1": OLD, "v": view("FROM raw.b")}
    cloud = watching(tables, "a", "s", sql="CREATE OR REPLACE VIEW raw.s AS SELECT mine")
    warehouse, submit = cloud.warehouse, cloud.warehouse.submit
    made = view(query, kind, creationTime=at(5), lastModifiedTime=at(5))

    def submit_and_write(job):
        submit(job)
        warehouse.tables |= {"s": made} | meanwhile if "mine" in job.sql else {}

    warehouse.submit = submit_and_write

    assert runs_after(cloud, {"a": NEW}, 6) == runs
    assert runs_after(cloud, {"a": table(7)}, 6) == runs + 1
