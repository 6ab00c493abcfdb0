import json
import sys

import pytest

from tests.compiler.projects import actions, only_error, query, view

KEYS = "parameters: {x: value, names: [a, b], m: {k: v}, n: -1, nothing: , on: true}"


def project(sql, config=""):
    return {"sqlbaton.yaml": KEYS, "definitions/t.sqlx": view(sql, config)}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT '{{ m['k'] }}', `{{x}}`, {{ task.name }}", "SELECT 'v', `value`, t"),
        ("SELECT {% for c in names -%} {{ c }}, {% endfor %}1", "SELECT a, b, 1"),
        ("SELECT '{% if on %}y{% else %}n{% endif %}'", "SELECT 'y'"),
        ("SELECT {# it's\ngone #}1", "SELECT 1"),
        ("SELECT {% raw %}'{{ x }}'{% endraw %}", "SELECT '{{ x }}'"),
        ("SELECT {{ {'a': {'b': '}}'}}.a.b }}", "SELECT }}"),
        ("SELECT ${when(true, `{{ x }} ${1 + 1} '\\n'`)}", "SELECT value 2 '\n'"),
        ("SELECT ${String.raw`\\d{{ x }}`}", "SELECT \\dvalue"),
        ("SELECT {% if not on %}${fails()}{% endif %}1", "SELECT 1"),
        ("SELECT '{{ nothing }}{{ nothing ~ 1 }}{{ [nothing] | join | upper }}'", "SELECT '1'"),
        ("SELECT 1-{{ n }}, 'a-{{ n }}'", "SELECT 1- -1, 'a--1'"),
        ("SELECT 1-{{ n }}-{{ n }} -- a-{{ n }}", "SELECT 1- -1- -1 -- a-{{ n }}"),
        ("{% macro f(v) %}1-{{ v }}{% endmacro %}SELECT {{ f(n) }}, 2", "SELECT 1- -1, 2"),
        ("{% macro f(v) %}{{ v }}*2{% endmacro %}SELECT 1-{{ f(n) }}", "SELECT 1- -1*2"),
        ("{% set s %}a-{{ n }}{% endset %}SELECT {{ s }}, '{{ s }}'", "SELECT a- -1, 'a--1'"),
        ("SELECT {{ 'a-' ~ n }}, '{{ 'a-' ~ n }}'", "SELECT a- -1, 'a--1'"),
        ("SELECT {{ n }} --1. A comment\n, 2", "SELECT -1 --1. A comment\n, 2"),
    ],
)
def test_jinja_works_in_sqlx(build, sql, expected):
    assert query(build(project(sql))) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a LIKE '{%', b LIKE '{%}', c LIKE '{%set%}', d LIKE \"{%'a'%}\"",
        "SELECT REPLACE(REPLACE(a, '{{', ''), '}}', '{#'), '{{1,2},{3,4}}', '{'",
        'SELECT \'{"a": {"b": 1}}\' -- {{ missing }}\n/* {% if %} */ # {#',
    ],
)
def test_sql_that_looks_like_jinja_stays_sql(build, sql):
    assert query(build(project(sql + "\n{{ x }}"))) == sql + "\nvalue"


@pytest.mark.parametrize(
    "value",
    ["{{ 7 * 7 }}", "${1 + 1}", '"+(1+1)+"', "`+1+`", "a\n---\nb", "} config { a\\", "\0001:0\0"],
)
def test_a_value_is_never_evaluated(build, value):
    files = project("<{{ x }}|${'{{ x }}'}|${`{{ x }}`}>", 'description: "{{ x }}"')

    table = actions(build(files, parameters={"x": json.dumps(value)}))["t"]

    assert (table.build.query, table.description) == (f"<{value}|{value}|{value}>", value)


def test_jinja_can_repeat_and_drop_whatever_sqlx_has(build):
    files = project(
        "{% for name in names %}${ref('{{ name }}')} {% endfor %}\n"
        "{% if on %}pre_operations { {# } #} SET a = 1 }{% endif %}\n"
        "{% if not on %}post_operations { DROP TABLE a }{% endif %}end"
    )
    files["definitions/a.sqlx"] = view("SELECT 1")
    files["definitions/b.sqlx"] = (
        "config { hasOutput: true }\n{% for name in names %}{{ name }}\n---\n{% endfor %}"
    )

    found = actions(build(files))

    assert found["t"].build.query.split() == ["`proj.ds.a`", "`proj.ds.b`", "end"]
    assert found["t"].dependencies == ("proj.ds.a", "proj.ds.b")
    assert (found["t"].build.pre_operations, found["t"].build.post_operations) == (
        ("SET a = 1",),
        (),
    )
    assert found["b"].queries == ("a", "b")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("{{ nmaes }}", 'Did you mean "names"?'),
        ("{{ [missing] }}", '"missing" is not defined'),
        ("{% fro a in b %}", "not valid Jinja"),
        ("{{ x", "never closed"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ src('a.b.c.d') }}", "does not name a table"),
        ("${'{{ missing }}'}", '"missing" is not defined'),
        ("${missing()}", "missing is not defined"),
    ],
)
def test_an_error_has_the_users_line(build, fault, words):
    text = (
        'config {\n type: "view",\n description: "a\\n{{ x }}"\n}\njs {\n}\n'
        "pre_operations\n{ ${[\n]} }\n{% for a in names %}\n{% endfor %}\n" + fault
    )

    error = only_error(build({"sqlbaton.yaml": KEYS, "definitions/t.sqlx": text}))

    assert (str(error.at), words in str(error)) == ("definitions/t.sqlx:12", True)


def test_macros_are_imported_from_the_project(build):
    macros = {"macros/m.sql": "{% macro q(a) %}{{ a }}_{{ task.name }}{% endmacro %}\n{{ 1 / n }}"}
    files = project("{% import 'macros/m.sql' as m %}{{ m.q(x) }}") | macros

    assert query(build(files)) == "value_t"
    assert str(only_error(build(files, parameters={"n": "0"})).at) == "macros/m.sql:2"


def test_one_template_cannot_change_the_parameters_of_another(build):
    sql = "{% set _ = names.append(task.name) %}{{ names | join }}"

    graph = build(project(sql) | {"definitions/u.sqlx": view(sql)})

    assert (query(graph, "t"), query(graph, "u")) == ("abt", "abu")


@pytest.mark.parametrize(
    "sql",
    [
        "{{ x.__class__ }}",
        "{{ src.__globals__ }}",
        "{{ cycler.__init__.__globals__ }}",
        "{{ '{0.__class__}'.format(x) }}",
        "{{ x | attr('__class__') }}",
        "{% include '../outside.txt' %}",
        "{% include 'link.txt' %}",
        "{% include '.df-credentials.json' %}",
    ],
)
def test_a_template_cannot_reach_the_host(build, root, sql):
    root.mkdir()
    (root.parent / "outside.txt").write_text("hunter2")
    (root / "link.txt").symlink_to(root.parent / "outside.txt")

    graph = build(project(sql) | {".df-credentials.json": "hunter2"})

    assert str(only_error(graph).at) == "definitions/t.sqlx:2"
    assert "hunter2" not in repr(graph)


LOOP = "{% for a in range(100000) %}{% for b in range(100000) %}BODY{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (LOOP.replace("BODY", "x" * 100), "8,000,000 characters"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "past a limit"),
        ("{{ range(10 ** 9) | list }}", "past a limit"),
    ],
)
def test_a_template_that_makes_too_much_is_stopped(build, sql, words):
    assert words in only_error(build(project(sql))).message


def test_templates_together_have_a_limit(build):
    files = {f"definitions/t{n}.sqlx": "{{ x * 1500000 }}" for n in range(5)}

    graph = build({"sqlbaton.yaml": KEYS} | files, memory_limit_mb=100)

    assert "25 MB in all" in only_error(graph).message


def test_a_template_that_never_ends_is_stopped(build):
    error = only_error(build(project(LOOP.replace("BODY", "")), time_limit_seconds=1))

    assert (error.at.file, "more than 1 seconds" in error.message) == ("definitions/t.sqlx", True)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory")
def test_a_template_has_limited_memory(build):
    error = only_error(build(project("{{ (x * 10 ** 8) | length }}"), memory_limit_mb=100))

    assert "100 MB" in error.message


@pytest.mark.parametrize("value", [True, False])
def test_a_switch_or_a_number_may_come_from_a_parameter(build, value):
    config = 'disabled: "{{ off }}", partitionBy: "d", partitionExpirationDays: "{{ days }}"'
    files = {
        "sqlbaton.yaml": f"parameters: {{off: {value}, days: 30}}",
        "definitions/t.sqlx": f'config {{ type: "table", {config} }} SELECT 1',
        "tasks/base.yaml": "tasks: {task: {type: dummy, disabled: '{{ off }}'}}",
    }

    found = actions(build(files))

    assert (found["t"].disabled, found["task"].disabled) == (value, value)
    assert found["t"].options.partition_expiration_days == 30


@pytest.mark.parametrize("text", ["{{ 0 }}", "{{ false | lower }}", "FALSE", "no"])
def test_text_that_only_looks_false_is_an_error(build, text):
    assert "cannot be" in only_error(build(project("SELECT 1", f'disabled: "{text}"'))).message


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("{% raw %}'{{ x }}' ${1} ${'{{ x }}'}{% endraw %} {{ x }}", "'{{ x }}' 1 {{ x }} value"),
        ("a {%- raw -%} '{%' {%- endraw -%} b", "a'{%'b"),
        ("'{% raw %}{{ x }}{% endraw %}{{ x }}'", "'{{ x }}value'"),
        ("1 -- note\n{%- if on %} WHERE a{% endif %}", "1 -- note\n WHERE a"),
        ("1 # note\n  {{- x }}", "1 # note\nvalue"),
    ],
)
def test_jinja_hides_no_placeholder_and_lengthens_no_comment(build, sql, expected):
    assert query(build(project(sql))) == expected


@pytest.mark.parametrize(("given", "expected"), [("Team #1", "Team #1"), ("'a' #1", "a")])
def test_text_on_the_command_line_is_not_cut_at_a_hash(build, given, expected):
    assert query(build(project("{{ x }}"), parameters={"x": given})) == expected


def test_a_tag_that_names_a_variable_where_jinja_is_off_gets_a_warning(build):
    graph = build({"definitions/t.sqlx": view("'{{ other }}',\n'{{ x }}'")}, vars={"x": "1"})

    assert query(graph) == "'{{ other }}',\n'{{ x }}'"
    assert [str(each.at) for each in graph.diagnostics] == ["definitions/t.sqlx:3"]


@pytest.mark.parametrize(
    ("written", "key", "expected"),
    [
        ('{from: "2020-01-01"}', "from", "2020-01-01"),
        ("{class: 'a', /* } */ is: null, $x: 1,}", "class", "a"),
        ("{a: `two\nlines \\u00e9`}", "a", "two\nlines é"),
        ("{a: '\\u0041\\/😀'}", "a", "A/😀"),
        ("{a: [0x10, 1_000, -1.5e1, true]}", "a", "[16, 1000, -15.0, True]"),
        ("{a: {2024: 'x'}}", "a", "{'2024': 'x'}"),
    ],
)
def test_parameters_in_a_config_are_read_as_javascript(build, written, key, expected):
    assert query(build(project(f"SELECT {{{{ {key} }}}}", f"parameters: {written}"))) == (
        f"SELECT {expected}"
    )


@pytest.mark.parametrize("written", ["{a: 1 + 1}", "{a: `${b}`}", "{a: None}", "{a}", "[" * 500])
def test_parameters_that_javascript_must_compute_are_refused(build, written):
    written += "]" * written.count("[")

    error = only_error(build(project("SELECT {{ a }}", f"parameters: {written}")))

    assert error.code == "not-a-literal"
