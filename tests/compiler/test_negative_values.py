import pytest

VALUE = "${dataform.projectConfig.vars.n}"


def codes(build, sql, value):
    files = {
        "definitions/t.sqlx": f'config {{type: "table"}}\n{sql}',
        "sqlbaton.yaml": f"parameters: {{n: {value}}}",
    }
    return [error.code for error in build(files).errors]


@pytest.mark.parametrize("value", ["-5", "-0.5", "-5.0", "'-5'"])
@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT 9-{VALUE} AS n",
        "SELECT 9-${dataform.projectConfig.vars.n * 2} AS n",
        "SELECT {{ [9, n]|join('-') }} AS n",
    ],
)
def test_a_negative_value_that_would_start_a_comment_is_an_error(build, sql, value):
    assert codes(build, sql, value) == ["value-starts-comment"]


@pytest.mark.parametrize(
    "sql",
    [f"SELECT 9 - {VALUE} AS n", f"SELECT '9-{VALUE}' AS n", "SELECT 9-{{ n }} AS n --5 rows"],
)
def test_a_negative_value_elsewhere_is_no_error(build, sql):
    assert codes(build, sql, "-5") == []
