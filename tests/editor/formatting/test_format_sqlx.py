from pathlib import Path
from random import Random

import pytest

from sqlbaton.editor.formatting import sqlx
from sqlbaton.editor.formatting.sqlx import format_sqlx
from sqlbaton_compiler.model.errors import UserError
from tests.editor.formatting.mangling import check, mangled
from tests.support.commands import REPOSITORY

CASES = sorted(Path(__file__).with_name("cases").glob("*.in.sqlx"))
VALID = (REPOSITORY / "tests/analysis/lint/valid.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_the_layout(case):
    expected = case.with_name(case.name.replace(".in.", ".out.")).read_text("utf-8")

    assert format_sqlx(case.read_text("utf-8")) == expected
    assert format_sqlx(expected) == expected


@pytest.mark.parametrize("seed", range(8))
def test_the_parser_reads_the_same_script_and_a_second_run_changes_nothing(seed):
    random = Random(seed)
    for line in VALID:
        check(*mangled(line.replace("⏎", "\n"), random))


@pytest.mark.parametrize(
    "piece",
    [
        "`TEMPERATURE--BODY`",
        "'''a\n   b  '''",
        "r'\\d  ${ x }'",
        "'${ {a: \"'\"}.a }  '",
        "\\${x}",
        "@@script.job_id",
        "t.select",
        "1.5e-3",
        "${n}e-3",
        "- -1",
        "a_${x}_b",
        "${a}${b}",
        "${a}.${b}",
        "a<${equals}1",
        "${prefix}'text'",
        "my-all-project.ds.f(1)",
        "my-${env}-project.ds.f(1)",
        "${f} (1)",
        "${`a\n      b`}",
        "f(name => 1)",
        "'{{ d['a  b'] }}'",
        "'{{a' || '{%'",
        "{% set x %}a  ,b{% endset %}",
        "a{%- if x -%}b{% endif %}",
    ],
)
def test_what_white_space_or_case_would_change_stays_whole(piece):
    assert piece in format_sqlx(f"select 1,{piece} from t")


@pytest.mark.parametrize(
    "table",
    ["my-project.ds.t", "ds.events_*", "in-house.ds.order", "a.com:my-p.ds.t", "p-${n}.ds.t$2026"],
)
@pytest.mark.parametrize(
    "before", ["select * from", "select * from a,", "insert into", "drop table"]
)
def test_a_tables_name_stays_whole(before, table):
    assert f" {table}\n" in format_sqlx(f"{before} {table}")


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("create table t as select sum(a) returns from u", "returns"),
        ("create table function as (select 1)", "function"),
        ("with offset as (select 1) select 2", "offset"),
        ("select case when matched then 1 end", "matched"),
        ("select a as qualify, b from t", "qualify"),
        ("incremental_where { update > 1 }", "update"),
    ],
)
def test_a_name_that_is_a_keyword_elsewhere_keeps_its_case(sql, name):
    assert f" {name}" in format_sqlx(sql)


@pytest.mark.parametrize("placeholder", ['${when(quick, "--")}', "${off}"])
def test_a_placeholder_that_may_start_a_comment_keeps_its_line(placeholder):
    formatted = format_sqlx(f"select a {placeholder} , b , c from\nt")

    assert f"{placeholder}, b, c FROM\n" in formatted


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_are_kept(start, end):
    text = "config {\ntype: 'view' }\nselect a -- note\nfrom t"

    expected = start + format_sqlx(text).replace("\n", end)
    assert format_sqlx(start + text.replace("\n", end)) == expected


@pytest.mark.parametrize("text", ["", " \n\n"])
def test_an_empty_file_is_left_empty(text):
    assert format_sqlx(text) == ""


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("select\n(a", "never closed"),
        ("select ${'('}\na)", "Nothing opens"),
        ("select\n'a", "never closed"),
        ("select\n/* a", "never ends"),
        ("select\n${a", "never closed"),
        ("\n" + "(" * 100_000, "nested more than"),
    ],
    ids=range(6),
)
def test_a_refusal_gives_the_place(text, problem):
    with pytest.raises(UserError, match=f"a.sqlx:2: .*{problem}"):
        format_sqlx(text, "a.sqlx")


@pytest.mark.parametrize(("right", "wrong"), [("-- c\n", "-- c "), ("<=", "< ="), ("a_b", "a_c")])
def test_a_layout_that_changes_the_code_is_never_returned(monkeypatch, right, wrong):
    lay_out = sqlx._lay_out
    monkeypatch.setattr(sqlx, "_lay_out", lambda atoms: lay_out(atoms).replace(right, wrong))

    with pytest.raises(UserError, match="would change"):
        format_sqlx("select a_b -- c\nfrom t where a <= 1")


@pytest.mark.parametrize(
    "text",
    [
        "SELECT *\nFROM raw.users_\n{%- if n -%} all {%- else -%} new {%- endif %}\n",
        "ALTER TABLE a ADD FOREIGN KEY (x) REFERENCES t (x) NOT ENFORCED\n",
        "CREATE TABLE y (a int64, PRIMARY KEY (a) NOT ENFORCED)\n",
        "CREATE TABLE y CLONE x\n",
        "CREATE ROW ACCESS POLICY p ON t GRANT TO ('u') FILTER USING (a)\n",
        "CREATE EXTERNAL TABLE y WITH CONNECTION c OPTIONS(a = 1)\n",
        "CREATE PROCEDURE p(IN a int64, OUT b int64)\nBEGIN\n  SELECT 1;\nEND\n",
        "SELECT *\nFROM t PIVOT (sum(a) FOR b IN (1))\n",
    ],
)
def test_all_keywords_and_no_names_are_put_in_capitals(text):
    assert format_sqlx(text.lower()).split() == text.split()


def test_a_choice_in_a_config_is_spaced():
    assert format_sqlx('config {a:true?"x":b?.c}') == 'config { a: true ? "x" : b?.c }\n'


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_comment_after_the_last_column_stays_with_the_columns(indent):
    formatted = format_sqlx(f"select\n{indent}a,\n{indent}b\n{indent}-- , c\nfrom t")

    assert "\n  b\n  -- , c\nFROM" in formatted
