import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from math import inf
from random import Random

import duckdb
import pytest

from tests.local.warehouse.conftest import opened
from tests.support.contracts.warehouse import error_of, rows_of

READ = "SELECT * FROM raw.t"


def schema(**types):
    return json.dumps([{"name": name, "type": type} for name, type in types.items()])


def types_of(warehouse):
    columns = "SELECT * FROM raw.INFORMATION_SCHEMA.COLUMNS ORDER BY ordinal_position"
    return {row["column_name"]: row["data_type"] for row in rows_of(warehouse, columns)}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-20", ""], [1, -20, None]),
        ([" 1", "N/A"], [1, None]),
        (["1", "\u22122.5", "1e-3"], [1.0, -2.5, 0.001]),
        (["007", "12"], ["007", "12"]),
        (["+441234", "+15"], ["+441234", "+15"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["12E345", "1"], ["12E345", "1"]),
        (["TRUE", "false"], [True, False]),
        (["yes", "no"], ["yes", "no"]),
        (["NA", "EU"], ["NA", "EU"]),
        (['"a, ""b""\nc"', '""'], ['a, "b"\nc', ""]),
        (["2026-01-02"], [date(2026, 1, 2)]),
        (["31/01/2026", "01/02/2026"], [date(2026, 1, 31), date(2026, 2, 1)]),
        (["1/31/2026", "1/2/2026"], [date(2026, 1, 31), date(2026, 1, 2)]),
        (["2 Jan 2026"], [date(2026, 1, 2)]),
        (["03:04"], [time(3, 4)]),
        (
            ["2026-01-02 03:04:05", "2026-01-02T03:04:05+02:00"],
            [datetime(2026, 1, 2, hour, 4, 5, tzinfo=UTC) for hour in (3, 1)],
        ),
        (["", ""], [None, None]),
        (["+5", "10", "-3"], [5, 10, -3]),
        (["1", "+2.5", "-Infinity"], [1.0, 2.5, -inf]),
        (["9223372036854775807", "-9223372036854775808"], [2**63 - 1, -(2**63)]),
        (["9223372036854775808", "1"], ["9223372036854775808", "1"]),
        (["1", "2", "abc"], ["1", "2", "abc"]),
        (["12", "12A", "14"], ["12", "12A", "14"]),
        (["$5 off", "-"], ["$5 off", "-"]),
        (["-", "-"], ["-", "-"]),
        (["1.2.10", "10.0.0.1"], ["1.2.10", "10.0.0.1"]),
        (["25:30", "03:04"], ["25:30", "03:04"]),
        (["Total", "Shell"], ["Total", "Shell"]),
    ],
)
def test_a_csv_column_gets_the_type_that_its_values_show(warehouse, save, cells, expected):
    save("t.csv", "id,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))

    found = [row["x"] for row in rows_of(warehouse, f"{READ} ORDER BY id")]

    assert [(each, type(each)) for each in found] == [(each, type(each)) for each in expected]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,name\r\n1,é\r\n",
        "id;name\n1;é",
        "id\tname\n1\té\n",
        '"id","name"\n"1","é"\n',
        "\nid,name\n\n1,é\n,\n\n",
        "id, name\n1, é\n",
        "id,name\r\n1,é\n",
        "id , name,,\n1,é,,\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(warehouse, save, content):
    save("t.CSV", content)

    assert rows_of(warehouse, READ) == [{"id": 1, "name": "é"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "d\n01/02/2026\n", 'column d holds "01/02/2026", a date that could'),
        ("t.csv", "d\n01/02/26\n", 'column d holds "01/02/26"'),
        ("t.csv", "a;n\n1;1,234\n", 'column n holds "1,234"'),
        ("t.csv", "n\n1.5\n(2.5)\n", 'column n holds "(2.5)"'),
        ("t.csv", "a,b\n1,2\n3\n", "same number of fields"),
        ("t.csv", "a,b\n1,2\n3,4,5\n", "same number of fields"),
        ("t.csv", "Orders\na,b\n1,2\n", "same number of fields"),
        ("t.csv", 'a,b\n1,"x"y\n', "unclosed quote"),
        ("t.csv", "a,A\n1,2\n", "a name of its own"),
        ("t.csv", "1,2\n3,4\n", "must name the columns"),
        ("t.csv", "a\né\n".encode("latin-1"), "not UTF-8"),
        ("t.csv", "", "it is empty"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "line"),
        ("t.parquet", "text", ""),
        ("t.schema.json", "{}", "It should look like"),
        ("t.schema.json", schema(n="INTEGR"), 'n has the type "INTEGR". Did you mean "INTEGER"?'),
        ("t.schema.json", schema(n="RECORD"), "without fields"),
        ("t.schema.json", schema(n="RANGE"), "rangeElementType"),
        ("t.schema.json", schema(n="INT64", N="INT64"), "a name of its own"),
        ("t.csv", "Orders\na;b\n1;2\n", "same number of fields"),
        ("t.csv", "d\n2026-02-28\n2026-02-30\n", 'in data row 2, column d holds "2026-02-30"'),
        ("t.csv", "d\n31/01/2026\n01/31/2026\n", "order of day, month and year is unclear"),
        ("t.csv", "d\n2026-02-28\n-\n", 'column d holds "-"'),
        ("t.csv", "n\n$9.00\n$100.00\n", 'in data row 1, column n holds "$9.00"'),
        ("t.csv", "id,n\n,kg\n1,9\n2,10\n", 'column n holds "kg", above numbers'),
        ("t.csv", "a,n\nx,9\ny,100\nTotal,109\n", 'column a holds "Total" in data row 3'),
        ("t.csv", "a,n\nx,9\ny,100\nz,1.5\n,110.5\n", '"110.5" is the sum of column n'),
        ("t.csv", "a,b\nx,y\n\ufeffa,b\nz,w\n", "data row 2, which repeats the header"),
        ("t.csv", "ID,n\n1,9\nid,N\n2,3\n", "repeats the header"),
        ("t.csv", "id,n\n1,9\n2,100\n,109\n", '"109" is the sum of column n'),
        ("t.csv", "id,n\n1,9\n2,100\nAll,109\n", 'column id holds "All"'),
        ("t.json", '{"a": 1}\n5\n', "must be an object"),
        ("t.csv.gz", "n\n1\n", "Not a gzipped file"),
        ("t.json", '{"n": 1}\n{"n": "-"}\n', 'in data row 2, column n holds "-"'),
        ("t.json", '{"s": {"n": 1}}\n{"s": {"N": 2}}\n', 'the keys "n" and "N"'),
        ("t.json", '{"n": [1]}\n{"n": [null]}\n', "in data row 2, column n holds"),
        ("t.json", "[1]\n[2]\n", "must be an object"),
        ("t.json", "", "it is empty"),
    ],
)
def test_a_sample_that_cannot_be_trusted_names_the_cause(warehouse, save, name, content, cause):
    path = save(name, content)

    message = error_of(warehouse, f"BEGIN {READ}; EXCEPTION WHEN ERROR THEN SELECT 1; END")

    assert f"samples/raw/{name}" in message
    assert cause in message
    assert str(path.parent) not in message


@pytest.mark.parametrize("above", [2, 300])
@pytest.mark.parametrize("declared", [None, "INTEGER", "NUMERIC"])
@pytest.mark.parametrize(
    "stray",
    [
        "$9",
        "9 €",
        "-$1.50",
        "9%",
        "USD 9",
        "-",
        "\u2014",
        "$ -",
        "Total",
        "n",
        "1 234",
        "<5",
        "TBD",
    ],
)
def test_a_stray_among_numbers_is_an_error_that_names_it(warehouse, save, stray, declared, above):
    save("t.csv", "n\n" + "7\n" * above + f"{stray}\n8\n")
    if declared:
        save("t.schema.json", schema(n=declared))

    message = error_of(warehouse, READ)

    assert "samples/raw/t.csv" in message
    assert f'holds "{stray}"' in message
    assert f"data row {above + 1}" in message
    save("t.schema.json", schema(n="STRING"))
    assert rows_of(warehouse, READ)[above] == {"n": stray}


@pytest.mark.parametrize(("last", "expected"), [("0.5", 0.5), (" 8 ", 8), ("NA", None), ("a", "a")])
def test_a_late_value_counts_towards_the_type(warehouse, save, last, expected):
    save("t.csv", "n\n" + "7\n" * 5000 + last)

    assert rows_of(warehouse, READ)[-1] == {"n": expected}


@pytest.mark.parametrize("last", ["c,30", ",30", "Total,7"])
def test_a_last_row_that_only_resembles_totals_is_data(warehouse, save, last):
    save("t.csv", f"name,n\na,10\nb,20\n{last}\n")

    assert len(rows_of(warehouse, READ)) == 3


def test_a_folder_may_have_brackets_in_its_name(tmp_path):
    (samples := tmp_path / "it's [1]" / "samples" / "raw").mkdir(parents=True)
    (samples / "t.csv").write_text("n\n1\n2\n")

    with opened(samples.parents[1]) as warehouse:
        assert rows_of(warehouse, READ) == [{"n": 1}, {"n": 2}]


def test_a_late_key_is_a_column(warehouse, save):
    save("t.json", '{"n": 1, "s": {}}\n' * 5000 + '{"n": 0.5, "s": {"late": true}}')

    assert rows_of(warehouse, READ)[-1] == {"n": 0.5, "s": {"late": True}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "CITY,note,code\nOslo,,a\nLyon,gift,b\n"),
        ("t.ndjson", '{"code": "a", "CITY": "Oslo"}\n{"code":"b","note":"gift","CITY":"Lyon"}'),
    ],
)
def test_columns_have_the_order_and_spelling_of_the_schema(warehouse, save, name, content):
    save(name, content)
    save("t.schema.json", schema(code="STRING", note="STRING", city="STRING").encode("utf-16"))

    assert [list(row.items()) for row in rows_of(warehouse, READ)] == [
        [("code", "a"), ("note", None), ("city", "Oslo")],
        [("code", "b"), ("note", "gift"), ("city", "Lyon")],
    ]


@pytest.mark.parametrize(
    ("type", "written", "expected"),
    [
        ("TIMESTAMP", "1740823200.5", datetime(2025, 3, 1, 10, 0, 0, 500_000, UTC)),
        ("TIMESTAMP", '"1.7408232E9"', datetime(2025, 3, 1, 10, tzinfo=UTC)),
        ("TIMESTAMP", "1.534680695e12", datetime(2018, 8, 19, 12, 11, 35, tzinfo=UTC)),
        ("TIMESTAMP", '"2018/08/19T12:11"', datetime(2018, 8, 19, 12, 11, tzinfo=UTC)),
        ("TIMESTAMP", '"2018-08-19T12:11Z"', datetime(2018, 8, 19, 12, 11, tzinfo=UTC)),
        ("TIMESTAMP", '"2018-08-19T07:11 -05:00"', datetime(2018, 8, 19, 12, 11, tzinfo=UTC)),
        ("TIMESTAMP", '"2018-08-19 07:11:00-5"', datetime(2018, 8, 19, 12, 11, tzinfo=UTC)),
        ("TIMESTAMP", '"2018-08-19 14:11 Europe/Oslo"', datetime(2018, 8, 19, 12, 11, tzinfo=UTC)),
        ("NUMERIC", "12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
        ("INTEGER", '"007"', 7),
        ("BOOLEAN", '"Y"', True),
        ("BOOLEAN", "0", False),
        ("BYTES", '"-_8"', b"\xfb\xff"),
        ("STRING", "12", "12"),
    ],
)
def test_a_declared_type_reads_what_bigquery_does(warehouse, save, type, written, expected):
    fields = [{"name": "x", "type": type}]
    record = {"name": "s", "type": "RECORD", "mode": "REPEATED", "fields": fields}
    save("t.schema.json", json.dumps([*fields, record]))
    save("t.json", f'{{"x": {written}, "s": [{{"x": {written}}}]}}\n' * 2)

    assert rows_of(warehouse, READ) == [{"x": expected, "s": [{"x": expected}]}] * 2


@pytest.mark.parametrize(
    ("field", "written", "cause"),
    [
        ({"type": "INTEGER"}, "1.5", '"1.5" in data row 2'),
        ({"type": "INTEGER"}, '"9223372036854775808"', 'row 2, column x holds "92233720368547'),
        ({"type": "INTEGER", "mode": "REQUIRED"}, "null", "row 2, column x is empty: x is REQ"),
        ({"type": "BOOLEAN"}, "2", 'row 2, column x holds "2"'),
        ({"type": "TIMESTAMP"}, "1740823200000000", "between the years 1 and 9999"),
        ({"type": "STRING", "maxLength": "2"}, '"abc"', 'row 2, column x holds "abc"'),
        ({"type": "NUMERIC", "precision": "3", "scale": "1"}, "100", "does not fit"),
        ({"type": "numeric(3, 1)"}, "100", "does not fit"),
        ({"type": "NUMERIC"}, '"$9"', "$9"),
    ],
)
def test_a_value_that_bigquery_would_reject_is_named(warehouse, save, field, written, cause):
    save("t.schema.json", json.dumps([{"name": "x"} | field]))
    save("t.json", f'{{"x": 1}}\n{{"x": {written}}}\n')

    for sql in (READ, f"BEGIN TRANSACTION; {READ}; COMMIT"):
        assert cause in error_of(warehouse, sql)


def test_a_failed_load_leaves_the_table_as_it_was(warehouse, save):
    save("t.csv", "d\n2026-02-28\n")
    rows_of(warehouse, "INSERT raw.t VALUES ('2026-03-01')")
    save("t.csv", "d\n2026-02-30\n")
    assert "2026-02-30" in error_of(warehouse, READ)

    save("t.csv", "d\n2026-02-28\n")

    assert len(rows_of(warehouse, READ)) == 2


@pytest.mark.parametrize(("mode", "nulls"), [("NULLABLE", [(None, None)]), ("REQUIRED", [])])
def test_an_empty_row_is_data_where_the_schema_allows_it(warehouse, save, mode, nulls):
    fields = [{"name": "a", "type": "STRING", "mode": mode}, {"name": "b", "type": "STRING"}]
    save("t.schema.json", json.dumps(fields))
    save("t.csv", 'a,b\n"",\n\n,\n')

    assert [tuple(row.values()) for row in rows_of(warehouse, READ)] == [("", None), *nulls]


def test_the_only_declared_column_may_hold_any_separator(warehouse, save):
    save("t.schema.json", schema(a="STRING"))
    save("t.csv", 'a\nx,y\nx;y\n"x\ty"\n')

    assert [row["a"] for row in rows_of(warehouse, READ)] == ["x,y", "x;y", "x\ty"]


def test_a_csv_without_a_header_follows_its_schema(warehouse, save):
    save("t.schema.json", schema(name="STRING", n="INTEGER"))
    save("t.csv", "a,1\nb,2\n")

    assert rows_of(warehouse, READ) == [{"name": "a", "n": 1}, {"name": "b", "n": 2}]


def test_a_schema_file_gives_descriptions_and_defaults(warehouse, save):
    inner = {"name": "a", "type": "STRING", "description": "Inner"}
    outer = {"name": "s", "type": "RECORD", "description": "Outer", "fields": [inner]}
    number = {"name": "n", "type": "INTEGER", "defaultValueExpression": "7"}
    save("t.schema.json", json.dumps([outer, number]))

    paths = rows_of(warehouse, "SELECT * FROM raw.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS")

    assert [row["description"] for row in paths] == ["Outer", "Inner", None]
    assert rows_of(warehouse, f"INSERT raw.t (s) VALUES (NULL); {READ}") == [{"s": None, "n": 7}]


@pytest.mark.parametrize("name", ["events_*.schema.json", "events_.schema.json"])
def test_one_schema_serves_every_table_of_a_wildcard(warehouse, save, name):
    read = "SELECT _TABLE_SUFFIX AS day, * FROM `raw.events_*` ORDER BY day"
    save(name, schema(id="STRING", n="NUMERIC"))
    assert rows_of(warehouse, read) == []

    save("events_1.json", '{"n": "1", "id": "7"}')
    save("events_2.csv", "id\n8\n")
    assert rows_of(warehouse, read) == [
        {"day": "1", "id": "7", "n": 1},
        {"day": "2", "id": "8", "n": None},
    ]
    assert len(rows_of(warehouse, "SELECT * FROM raw.INFORMATION_SCHEMA.TABLES")) == 2

    save(name, schema(id="INTEGER"))
    assert [row["id"] for row in rows_of(warehouse, read)] == [7, 8]


def test_text_in_one_sample_of_a_wildcard_keeps_the_digits_of_another_as_text(warehouse, save):
    save("events_1.json", '{"p": [{"v": "a"}]}')
    save("events_2.json", '{"p": [{"v": "12"}]}')

    rows = rows_of(warehouse, "SELECT v FROM `raw.events_*`, UNNEST(p) ORDER BY v")

    assert rows == [{"v": "12"}, {"v": "a"}]


def test_a_schema_file_sets_the_types_of_the_columns_it_lists(warehouse, save):
    save("t.csv", 'id,price,at,extra,n\n12,1.10,2026-01-02 03:04,"{""a"": 1}",7\n')
    save("t.schema.json", schema(id="STRING", price="NUMERIC", at="DATETIME", extra="JSON"))

    assert rows_of(warehouse, READ) == [
        {
            "id": "12",
            "price": Decimal("1.1"),
            "at": datetime(2026, 1, 2, 3, 4),  # noqa: DTZ001
            "extra": {"a": 1},
            "n": 7,
        }
    ]
    save("t.schema.json", schema(price="INTEGER"))
    assert 'price is declared as INT64, but holds "1.10"' in error_of(warehouse, READ)


def test_a_schema_file_alone_makes_an_empty_table(warehouse, save):
    fields = [{"name": "key", "type": "STRING"}]
    save(
        "t.schema.json",
        json.dumps([{"name": "p", "type": "RECORD", "mode": "REPEATED", "fields": fields}]),
    )

    assert rows_of(warehouse, "SELECT key FROM raw.t, UNNEST(p)") == []


def test_json_keeps_its_nesting_and_reads_quoted_numbers(warehouse, save):
    first = {"id": "1", "day": "2026-01-02", "items": [{"sku": "007", "on": "01-02-2026"}]}
    first["s"] = {"n": "10"}
    save("t.jsonl", f'{json.dumps(first)}\n\n{{"id": "2", "late": 1.5}}\n')

    assert rows_of(warehouse, f"{READ} ORDER BY id") == [
        first | {"id": 1, "day": date(2026, 1, 2), "s": {"n": 10}, "late": None},
        {"id": 2, "day": None, "items": [], "s": None, "late": 1.5},
    ]


def test_parquet_types_become_bigquerys(warehouse, save):
    path = save("t.parquet", "")
    row = "SELECT 1::SMALLINT AS n, 1.5 AS d, TIMESTAMP '2026-01-02' AS t, [{'a': '1'}] AS xs"
    with duckdb.connect() as scratch:
        scratch.execute(f"COPY ({row}) TO '{path}'")

    assert list(types_of(warehouse).values()) == [
        "INT64",
        "NUMERIC",
        "TIMESTAMP",
        "ARRAY<STRUCT<a STRING>>",
    ]


def test_inserted_rows_stay_until_the_file_changes_even_behind_a_view(tmp_path, save):
    total = "SELECT SUM(n) AS n FROM ds.v"
    save("t.csv", "n\n1\n")
    with opened(tmp_path) as warehouse:
        rows_of(warehouse, f"CREATE VIEW ds.v AS {READ}; INSERT raw.t VALUES (2)")
    save("t.csv", "n\n1\n")

    with opened(tmp_path) as warehouse:
        assert rows_of(warehouse, total) == [{"n": 3}]
        path = save("t.csv", "n\n7\n")
        assert rows_of(warehouse, total) == [{"n": 7}]
        path.unlink()
        assert "samples/raw/t.csv" in error_of(warehouse, total)


def test_a_sample_never_replaces_a_table_that_sql_made(warehouse, save):
    save("t.csv", "n\n1\n")
    rows_of(warehouse, "CREATE OR REPLACE TABLE raw.t AS SELECT n + 1 AS n FROM raw.t")

    save("t.csv", "n\n9\n")

    assert rows_of(warehouse, READ) == [{"n": 2}]


def test_a_sample_first_read_in_a_transaction_survives_its_rollback(warehouse, save):
    save("t.csv", "n\n1\n")

    assert rows_of(warehouse, f"BEGIN; DELETE raw.t WHERE TRUE; ROLLBACK; {READ}") == [{"n": 1}]


def test_a_wildcard_finds_samples(warehouse, save):
    save("events_1.csv", "n\n1\n")
    save("events_2.csv", "n\n2\n")

    assert rows_of(warehouse, "SELECT SUM(n) AS n FROM `other.raw.events_*`") == [{"n": 3}]


def test_a_missing_table_says_how_to_get_it(warehouse):
    declared = error_of(warehouse, "SELECT * FROM raw.declared")
    other = error_of(warehouse, "SELECT 1;\nSELECT * FROM ds.orders")

    assert "source proj.raw.declared" in declared
    assert "samples/raw/declared.csv" in declared
    assert other.startswith("Not found: Table proj.ds.orders. Run the action")


def test_two_samples_of_one_table_are_an_error(warehouse, save):
    save("t.csv", "n\n1\n")
    save("t.jsonl", '{"n": 2}')

    assert "Keep one" in error_of(warehouse, READ)


def test_a_link_out_of_the_samples_folder_is_not_followed(warehouse, save, tmp_path):
    (tmp_path / "private.csv").write_text("n\n1\n")
    save("other.csv", "").with_name("t.csv").symlink_to(tmp_path / "private.csv")

    assert "outside samples/" in error_of(warehouse, READ)


@pytest.mark.parametrize("seed", range(25))
def test_a_csv_reads_the_same_with_any_mix_of_line_ends(warehouse, save, seed):
    rng = Random(seed)
    ends = rng.sample(["\n", "\r\n", "\r", "\r\r\n", "\n\r", "\r\n\r\n"], rng.randint(1, 2))
    lines = [*rng.choices(["", ","], k=rng.randint(0, 2)), "id,v", "1,a", '2,"b\nc"', "3,d"]
    save("t.csv", "".join(line + rng.choice(ends) for line in lines).encode())

    assert rows_of(warehouse, READ) == [
        {"id": n, "v": v} for n, v in enumerate(["a", "b\nc", "d"], 1)
    ]


def test_a_csv_that_two_separators_fit_is_refused_until_its_names_are_quoted(warehouse, save):
    save("t.csv", "name;kind, colour\ntea;hot, green\n")
    assert "could separate its columns" in error_of(warehouse, READ)

    save("t.csv", '"name";"kind, colour"\ntea;hot, green\n')
    assert [row["name"] for row in rows_of(warehouse, READ)] == ["tea"]
