"""`pull` against replies written as the API's reference gives them, for what the emulator lacks."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from random import Random

import pytest

from sqlbaton.local.warehouse.adapter import DuckDBWarehouse
from tests.support.contracts.warehouse import rows_of
from tests.support.emulators.proxy import ALWAYS, Reply, google_error
from tests.support.projects import sqlx

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TEXTS = ["", " ", "NULL", "007", "true", "2026-01-31", 'é"\\\n\t', "\0😀\u2028", '{"a": 1}']
JSONS = [
    "null",
    '"null"',
    '""',
    '"1"',
    "1.5",
    "[]",
    "{}",
    "18446744073709551615",
    '{"A": [null, {"a": 1}], "a": "x"}',
]
INSTANTS = [0, -1, 1769821323000004, -62135596800000000, 253402300799999999]
BIG = "-578960446186580977117854925043439539266.34992332820282019728792003956564819968"
NULL_JSON = object()
# For each type, values as tabledata.list sends them, and as a query must give them.
VALUES = {
    "INTEGER": [(str(n), n) for n in (0, -(2**63), 2**63 - 1)],
    "FLOAT": [
        (t, float(t))
        for t in ("1.0E300", "4.9E-324", "0.1", "3.0", "NaN", "-Infinity", "1.2345678901234567E19")
    ],
    "NUMERIC": [(t, Decimal(t)) for t in ("0", "-0.000000001", "9" * 29 + "." + "9" * 9)],
    "BIGNUMERIC": [(t, Decimal(t)) for t in ("1", BIG)],
    "BOOLEAN": [("true", True), ("false", False)],
    "STRING": [(text, text) for text in TEXTS],
    "BYTES": [("", b""), ("AP/+", b"\x00\xff\xfe"), ("AA==", b"\0")],
    "DATE": [(t, date.fromisoformat(t)) for t in ("0001-01-01", "9999-12-31")],
    "TIME": [(t, time.fromisoformat(t)) for t in ("00:00:00", "23:59:59.999999")],
    "DATETIME": [
        (t, datetime.fromisoformat(t))
        for t in ("0001-01-01T00:00:00", "9999-12-31T23:59:59.999999")
    ],
    "TIMESTAMP": [(str(n), EPOCH + timedelta(microseconds=n)) for n in INSTANTS],
    "INTERVAL": [(t, t) for t in ("0-0 0 0:0:0", "-1-2 3 -4:5:6.789")],
    "JSON": [(text, json.loads(text)) for text in JSONS],
    "GEOGRAPHY": [("POINT(1.5 -2)", "POINT(1.5 -2)")],
    "RANGE DATE": [("[2026-01-01, UNBOUNDED)", {"start": date(2026, 1, 1), "end": None})],
    "RANGE DATETIME": [
        (
            "[UNBOUNDED, 2026-01-01T00:00:00.000001)",
            {"start": None, "end": datetime.fromisoformat("2026-01-01T00:00:00.000001")},
        )
    ],
    "RANGE TIMESTAMP": [("[-1, 0)", {"start": EPOCH - timedelta(microseconds=1), "end": EPOCH})],
}


def serve(replies, name, fields, *pages, project="proj", **properties):
    place = f"projects/{project}/datasets/raw/tables/{name}"
    reference = {"projectId": project, "datasetId": "raw", "tableId": name}
    table = {"tableReference": reference, "type": "TABLE", "schema": {"fields": fields}}
    for number, rows in enumerate(pages, 1):
        token = {"pageToken": f"page{number}"} if number < len(pages) else {}
        replies.inject(f"{place}/data", Reply(200, {"rows": rows} | token))
    replies.inject(rf"{place}\?", Reply(200, table | properties), ALWAYS)


def row(*values):
    return {"f": [{"v": value} for value in values]}


def random_field(random, name, kind=None, depth=0):
    kind = kind or random.choice([*VALUES, *["RECORD"] * 6 * (depth < 3)])
    type, _, element = kind.partition(" ")
    field = {"name": name, "type": type, "mode": random.choice(["NULLABLE", "REPEATED"])}
    if type == "RECORD":
        field["fields"] = [random_field(random, n, depth=depth + 1) for n in ("a", "Order", "c")]
    return field | ({"rangeElementType": {"type": element}} if element else {})


def random_value(random, field, is_element=False):
    if field["mode"] == "REPEATED" and not is_element:
        pairs = [random_value(random, field, True) for _ in range(random.randrange(3))]
        return [{"v": sent} for sent, _ in pairs], [value for _, value in pairs]
    if not is_element and random.random() < 0.25:
        return None, None
    if field["type"] == "RECORD":
        pairs = {each["name"]: random_value(random, each) for each in field["fields"]}
        return row(*(sent for sent, _ in pairs.values())), {n: v for n, (_, v) in pairs.items()}
    element = field.get("rangeElementType", {}).get("type", "")
    return random.choice(VALUES[f"{field['type']} {element}".strip()])


def type_of(field):
    legacy = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
    type = legacy.get(field["type"], field["type"])
    if type == "RECORD":
        members = (f"{f['name'].replace('Order', '`Order`')} {type_of(f)}" for f in field["fields"])
        type = f"STRUCT<{', '.join(members)}>"
    elif type == "RANGE":
        type = f"RANGE<{field['rangeElementType']['type']}>"
    return f"ARRAY<{type}>" if field["mode"] == "REPEATED" else type


@pytest.mark.parametrize(("seed", "count"), [(0, 0), (1, 1), (2, 2), (3, 40)])
def test_rows_of_every_type_load_with_the_same_types_and_values(project, replies, seed, count):
    random = Random(seed)
    kinds = [*VALUES, *["RECORD"] * 4]
    fields = [random_field(random, f"c{n}", kind) for n, kind in enumerate(kinds)]
    table = {"type": "RECORD", "mode": "NULLABLE", "fields": fields}
    rows = [random_value(random, table, True) for _ in range(count)]
    sent = [each for each, _ in rows]
    serve(replies, "t", fields, sent[:1], [], sent[1:])
    project.write(v=sqlx("view", "FROM raw.t"))

    project("pull", "--rows", "100")

    root = project.root
    with DuckDBWarehouse(root / "w.duckdb", project="proj", samples=root / "samples") as warehouse:
        types = rows_of(warehouse, "SELECT data_type FROM raw.INFORMATION_SCHEMA.COLUMNS")
        assert [each["data_type"] for each in types] == list(map(type_of, fields))
        warehouse.read_lacking_types_as_text()
        assert repr(rows_of(warehouse, "FROM raw.t")) == repr([values for _, values in rows])


def test_jsons_null_stays_apart_from_sqls(project, replies):
    serve(replies, "t", [{"name": "j", "type": "JSON"}], [row("null"), row(None)])
    project.write(v=sqlx("view", "FROM raw.t"))

    project("pull", "--rows", "2")

    assert project.rows("SELECT JSON_TYPE(j) FROM raw.t") == [("null",), (None,)]


def test_the_unguarded_fields_of_a_repeated_record_are_pulled(project, replies):
    masked = {"name": "ssn", "type": "STRING", "mode": "REQUIRED", "dataPolicies": [{"name": "p"}]}
    inner = [masked, {"name": "age", "type": "INTEGER"}]
    fields = [{"name": "people", "type": "RECORD", "mode": "REPEATED", "fields": inner}]
    serve(replies, "t", fields, [row([{"v": row("3")}])])
    project.write(v=sqlx("view", "FROM raw.t"))

    project("pull", "--rows", "2")

    assert replies.seen(r"/data\?")[0].query["selectedFields"] == "people.age"
    assert project.rows("FROM raw.t") == [([{"ssn": None, "age": 3}],)]


def test_an_external_table_has_its_file_name_and_no_rows(project, replies):
    serve(replies, "t", [{"name": "n", "type": "INTEGER"}], type="EXTERNAL")
    project.write(copy=sqlx("table", "SELECT *, _FILE_NAME AS file FROM raw.t"))

    assert "external" in project("pull", "--rows", "2").stderr

    project("run")
    assert not replies.seen(r"/data\?|POST")


def test_a_refusal_halfway_leaves_the_earlier_rows_whole(project, replies):
    serve(replies, "t", [{"name": "n", "type": "INTEGER"}], [row("1")])
    project.write(v=sqlx("view", "FROM raw.t"))
    project("pull", "--rows", "2")
    replies.inject(r"/data\?", Reply(200, {"rows": [row("2")], "pageToken": "more"}))
    replies.inject(r"/data\?", google_error(403, "accessDenied", "No more."))

    assert "No more." in project("pull", "--rows", "2", exits=1).stderr

    assert project.rows("FROM raw.t") == [(1,)]
    assert sorted(p.name for p in (project.root / "samples/raw").iterdir()) == [
        "t.jsonl",
        "t.schema.json",
    ]


@pytest.mark.parametrize("oldest", ["e_20260101", "e_intraday_20260101"])
def test_a_wildcard_takes_rows_from_an_intraday_table_only_if_there_is_no_daily_one(
    project, replies, oldest
):
    names = [oldest, *(f"e_intraday_2025123{day}" for day in range(5))]
    place = {"projectId": "proj", "datasetId": "raw"}
    tables = [
        {"tableReference": place | {"tableId": name}, "type": "TABLE", "creationTime": str(age)}
        for age, name in enumerate(names, 1)
    ]
    replies.inject(r"datasets/raw/tables\?", Reply(200, {"tables": tables}))
    for name in names:
        serve(replies, name, [{"name": "n", "type": "INTEGER"}], [row("1")])
    project.write(v=sqlx("view", "FROM `raw.e_*`"))

    project("pull", "--rows", "1")

    expected = names[-1] if "intraday" in oldest else oldest
    assert project.rows("SELECT _TABLE_SUFFIX FROM `raw.e_*`") == [(expected[2:],)]


@pytest.mark.parametrize(
    ("change", "warns"),
    [
        ({"description": "New."}, False),
        ({"type": "DATE"}, True),
        ({"name": "m"}, True),
        ({"mode": "REQUIRED"}, True),
        ({"policyTags": {"names": ["tag"]}}, True),
    ],
)
def test_edited_rows_are_kept_with_a_warning_if_the_renewed_schema_may_not_fit(
    project, replies, change, warns
):
    field = {"name": "n", "type": "INTEGER"}
    place = {"projectId": "proj", "datasetId": "raw", "tableId": "t"}
    replies.inject(
        r"tables/t\?", Reply(200, {"tableReference": place, "schema": {"fields": [field]}})
    )
    serve(replies, "t", [field | change], [row("1")])
    project.write(v=sqlx("view", "FROM raw.t"))
    project("pull", "--rows", "1")
    (rows := project.root / "samples/raw/t.jsonl").write_text('{"n": 2}\n')

    [source] = project.json("pull")["sources"]

    assert [(p["code"], p["severity"]) for p in source["problems"]] == [
        ("rows-outdated", "warning")
    ] * warns
    assert all(p["message"].endswith(": n.") for p in source["problems"])
    assert rows.read_text() == '{"n": 2}\n'


def test_names_that_differ_in_case_get_files_that_differ_in_more(project, replies):
    serve(replies, "Orders", [{"name": "big", "type": "INTEGER"}], [row("1")])
    serve(replies, "orders", [{"name": "small", "type": "INTEGER"}], [row("2")])
    project.write(v=sqlx("view", "SELECT big, small FROM raw.Orders AS a, raw.orders AS b"))

    project("pull", "--rows", "1")
    project("pull")
    project("run")

    assert len({path.name.lower() for path in (project.root / "samples/raw").iterdir()}) == 4
    assert project.rows("FROM ds.v") == [(1, 2)]


@pytest.mark.parametrize(("theirs", "exits"), [("INTEGER", 0), ("STRING", 1)])
def test_two_projects_share_a_sample_only_if_their_tables_are_alike(
    project, replies, theirs, exits
):
    serve(replies, "t", [{"name": "n", "type": "INTEGER"}])
    serve(replies, "t", [{"name": "n", "type": theirs}], project="other")
    project.write(v=sqlx("view", "FROM raw.t AS a, other.raw.t AS b"))

    project("pull", exits=exits)

    assert (project.root / "samples/raw/t.schema.json").exists() == (exits == 0)


def test_a_source_never_seeds_another_projects_incremental_table(project, replies):
    serve(replies, "t", [{"name": "n", "type": "INTEGER"}], project="other")
    project.write(t=sqlx("incremental", "SELECT n AS m FROM other.raw.t", 'schema: "raw"'))

    assert "would also seed" in project("pull", exits=1).stderr
    assert not (project.root / "samples").exists()


def test_routines_of_each_kind_run_locally_with_what_they_read(project, replies):
    number = {"typeKind": "INT64"}
    pair = {"typeKind": "STRUCT", "structType": {"fields": [{"name": "from", "type": number}]}}
    routines = {
        "js": {
            "routineType": "SCALAR_FUNCTION",
            "language": "JAVASCRIPT",
            "arguments": [
                {"name": "xs", "dataType": {"typeKind": "ARRAY", "arrayElementType": pair}}
            ],
            "returnType": {"typeKind": "STRING"},
            "definitionBody": "return '\"\\n' + xs[0].from;",
        },
        "above": {
            "routineType": "TABLE_VALUED_FUNCTION",
            "arguments": [{"name": "low", "argumentKind": "ANY_TYPE"}],
            "definitionBody": "SELECT n FROM raw.t WHERE n > low -- the rest",
        },
        "give": {
            "routineType": "PROCEDURE",
            "arguments": [{"name": "x", "mode": "OUT", "dataType": number}],
            "definitionBody": "BEGIN SET x = 7; END",
        },
    }
    for name, routine in routines.items():
        replies.inject(f"routines/{name}", Reply(200, routine))
    serve(replies, "t", [{"name": "n", "type": "INTEGER"}], [row("1"), row("9")])
    script = "DECLARE x INT64; CALL raw.give(x); SELECT raw.js([STRUCT(n)]) FROM raw.above(x)"
    project.write(o=script)

    project("pull", "--rows", "2")

    assert project.rows(script) == [('"\n9',)]
