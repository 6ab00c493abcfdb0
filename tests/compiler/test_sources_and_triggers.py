import pytest

from sqlbaton_compiler.model.durations import duration, seconds_in
from sqlbaton_compiler.model.freshness import Freshness
from tests.compiler.projects import only_error, view

DECLARED = ["store.orders", "store.refunds", "ga.events_*", "ga.events_summary"]
FILES = {
    "definitions/sources.js": "\n".join(
        'declare({{schema: "{}", name: "{}"}});'.format(*name.split(".")) for name in DECLARED
    ),
    "definitions/report.sqlx": view("SELECT 1"),
    "definitions/clean_up.sqlx": "SELECT 1",
}


def limits(graph):
    assert graph.diagnostics == ()
    return {a.target.name: a.freshness for a in graph.actions if getattr(a, "freshness", None)}


def with_sources(*lines):
    return FILES | {"sqlbaton.yaml": "\n  ".join(["sources:", *lines])}


def with_trigger(*lines):
    return FILES | {"sqlbaton.yaml": "\n    ".join(["schedules:\n  on_data:", *lines])}


@pytest.mark.parametrize(
    ("text", "seconds"), [("0s", 0), ("45s", 45), ("1h30m", 5400), ("2d5s", 172_805)]
)
def test_a_duration_reads_back_as_it_is_written(text, seconds):
    assert (seconds_in(text), duration(seconds)) == (seconds, text)


@pytest.mark.parametrize("text", ["", "5", "1M", "-5m", "5 minutes", "h", "1y", "999999999w", "٣h"])
def test_what_could_be_misread_is_no_duration(text):
    assert seconds_in(text) is None


def test_a_name_wins_over_a_pattern_and_the_first_pattern_over_the_next(build):
    files = with_sources(
        "store.*: {warn_after: 1h}",
        "store.orders: {warn_after: 6h, error_after: 1d, loaded_at: meta.synced, wait: 1.5h}",
        "'*': {error_after: 1w}",
    )

    assert limits(build(files)) == {
        "orders": Freshness(21_600, 86_400, "meta.synced", 5_400),
        "refunds": Freshness(warn_after=3_600),
        "events_*": Freshness(error_after=604_800),
        "events_summary": Freshness(error_after=604_800),
    }


def test_the_name_of_a_wildcard_table_is_no_pattern(build):
    assert list(limits(build(with_sources("ga.events_*: {warn_after: 1h}")))) == ["events_*"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("store.ordres: {warn_after: 1h}", 'Did you mean "store.orders"?'),
        ("report: {warn_after: 1h}", "is not a source"),
        ("orders: {}", "has no limit"),
        ("orders:", "It must be a mapping"),
        ("orders: {loaded_at: t}", "has no limit"),
        ("orders: {warn_after: 1h, error_after: }", "has no value"),
        ("orders: {warn_after: 6}", "is not a duration"),
        ("orders: {warn_after: 2h, error_after: 1h}", "after the error"),
        ("orders: {warn_after: 1h, wait: 1h}", "Add error_after"),
        ("orders: {error_after: 1h, wait: 2d}", "24h at most"),
        ("orders: {error_after: 1h, loaded_at: 'MAX(t)'}", "not the name of a column"),
        ("orders: {error_after: 1h, loaded_at: 'a`; DROP TABLE b'}", "not the name of a column"),
        ("orders: {error_after: 1h, loaded_at: ''}", "not the name of a column"),
        ("store.refunds: {warn_after: 2h}", "twice"),
    ],
)
def test_a_fault_in_a_source_has_its_line(build, entry, words):
    error = only_error(build(with_sources("refunds: {warn_after: 1h}", entry)))

    assert (str(error.at), words in str(error)) == ("sqlbaton.yaml:3", True), error


def test_a_trigger_watches_whole_names_and_reuses_by_default(build):
    graph = build(with_trigger("when_updated: [store.*, orders, ga.events_*]", "min_gap: 5m"))

    schedule = graph.schedules["on_data"]
    names = [f"{graph.project}.{name}" for name in DECLARED[:3]]
    assert (list(schedule.when_updated), graph.diagnostics) == (names, ())
    assert (schedule.shortest_gap.seconds, schedule.reuses) == (300, True)


def test_an_undeclared_table_is_watched_by_its_whole_name(build):
    graph = build(with_trigger("when_updated: [other-project.crm.leads]"))

    assert graph.schedules["on_data"].when_updated == ("other-project.crm.leads",)
    assert [(each.severity, each.code) for each in graph.diagnostics] == [
        ("warning", "undeclared-trigger")
    ]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("require: all", "when_updated: [store.ordres]", 'Did you mean "store.orders"?'),
        ("require: all", "when_updated: [clean_up]", "is not a table"),
        ("require: all", "when_updated: []", "has no value"),
        ("require: all", "when_updated: orders", "must be a list"),
        ("when_updated: [orders]", "require: both", '"any" or "all"'),
        ("when_updated: [orders]", "min_gap: 5", "is not a duration"),
        ("when_updated: [orders]", "max_gap: 0", "above zero"),
        ("when_updated: [orders]", "cron: ''", "five fields"),
        ("cron: '0 3 * * *'", "min_gap: 5m", "without when_updated"),
    ],
)
def test_a_fault_in_a_trigger_has_its_line(build, first, second, words):
    error = only_error(build(with_trigger(first, second)))

    assert (str(error.at), words in str(error)) == ("sqlbaton.yaml:4", True), error


def test_what_reads_a_source_without_ref_waits_for_it_unless_it_feeds_its_load(build):
    script = """
    declare({schema: "raw", name: "o"});
    publish("resolved", {type: "table"}).query(c => `SELECT * FROM ${c.resolve("o")}`);
    publish("named", {type: "view"}).query("SELECT * FROM raw.o");
    publish("other", {type: "view"}).query("SELECT 'raw.o' AS o FROM elsewhere.o");
    publish("latest", {type: "table"}).query("SELECT MAX(id) AS id FROM raw.o");
    operate("copy").queries("CREATE OR REPLACE TABLE ds.copied AS SELECT * FROM raw.o");
    operate("call").queries(["CALL raw.load()", "SELECT * FROM raw.o"]);
    assert("check").query("SELECT * FROM raw.o WHERE id IS NULL");
    operate("load").queries(c => `INSERT raw.o SELECT id + 1 FROM ${c.ref("latest")}`);
    """
    settings = "sources: {raw.o: {error_after: 1h}}"

    graph = build({"definitions/a.js": script, "sqlbaton.yaml": settings})

    waiting = {each.target.name for each in graph.actions if "proj.raw.o" in each.dependencies}
    assert (graph.errors, waiting) == ([], {"resolved", "named", "copy", "check"})


@pytest.mark.parametrize("source", ["ev_*", "ev_20260101"])
def test_what_reads_a_shard_of_a_source_waits_for_it(build, source):
    tables = {"all": "ev_*", "year": "ev_2026*", "day": "ev_20260101", "wider": "e*", "other": "ex"}
    script = f'declare({{schema: "raw", name: "{source}"}});' + "".join(
        f'publish("{name}").query("SELECT * FROM `raw.{table}`");' for name, table in tables.items()
    )
    settings = f"sources: {{'raw.{source}': {{error_after: 1h}}}}"

    graph = build({"definitions/a.js": script, "sqlbaton.yaml": settings})

    assert {each.target.name for each in graph.actions if each.dependencies} == {*tables} - {
        "other"
    }
