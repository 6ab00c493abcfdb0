"""infra/deployment.yaml agrees with the code. test_roles.py does the same for permissions."""

import json
import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import msgspec
import pytest
from werkzeug import Request

from sqlbaton.engine.execution import job_runner as walk
from sqlbaton.engine.messages import Message, Push, Topic
from sqlbaton.gcp import connection, deployment
from sqlbaton.git import repository
from sqlbaton.notifications.posting import DEADLINE_SECONDS
from sqlbaton.notifications.sender import TIME_PER_MESSAGE
from sqlbaton.service.sandbox import Limits
from sqlbaton.service.web import Router
from tests.deployment.table import FUNCTIONS, ROOT, TABLE


def test_the_functions_are_the_entry_points():
    main = runpy.run_path(str(ROOT / "functions" / "main.py"))

    assert {name for name in main if hasattr(main[name], "__wrapped__")} == set(FUNCTIONS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_given_exactly_the_variables_and_secrets_that_it_reads(
    name, cloud, monkeypatch, loopback_only
):
    variables, secrets = set(), set()
    for variable in (*cloud.variables, "BIGQUERY_EMULATOR_HOST"):
        monkeypatch.setenv(variable, cloud.url)
    monkeypatch.setattr(deployment, "setting", lambda name, **_: variables.add(name) or "any")
    monkeypatch.setattr(deployment, "secret", secrets.add)

    getattr(deployment, name).build()

    assert variables == set(FUNCTIONS[name]["variables"])
    assert secrets == set(FUNCTIONS[name].get("secrets", {}))


def test_the_module_has_a_value_for_every_variable():
    module = (ROOT / "infra" / "functions.tf").read_text()

    valued = set(re.findall(r"^ +(SQLBATON_\w+) += ", module, re.MULTILINE))
    assert valued == {name for function in FUNCTIONS.values() for name in function["variables"]}


def test_every_topic_has_one_subscriber():
    assert sorted(each["topic"] for each in FUNCTIONS.values() if "topic" in each) == sorted(Topic)


def test_the_poll_publishes_a_push():
    message = msgspec.convert(TABLE["poll"]["message"], Message)

    assert (message, message.topic) == (Push(), TABLE["poll"]["topic"])


def test_deadlines_outlast_the_work():
    seconds = {name: function["timeout_seconds"] for name, function in FUNCTIONS.items()}
    slowest_call = 2 * connection.REQUEST_SECONDS

    assert seconds["worker"] > walk.PATIENCE.total_seconds() + 2 * slowest_call
    assert seconds["compiler"] > 3 * Limits().seconds + 2 * slowest_call
    assert seconds["api"] > deployment.RECOMPILE_SECONDS > Limits().seconds
    assert seconds["api"] <= 180  # Scheduler's default patience.
    assert seconds["tasks"] > deployment.TASK_SECONDS + slowest_call
    assert (
        seconds["notifier"] > TIME_PER_MESSAGE.total_seconds() + DEADLINE_SECONDS + 2 * slowest_call
    )
    assert max(seconds.values()) + 30 <= 600  # The longest that a push subscription waits.


def test_the_compiler_has_memory_for_every_compile_that_it_takes_at_once():
    files_mb = (repository.MAX_DOWNLOAD_BYTES >> 20) + 4 * repository.MAX_PROJECT_MB
    compiler = FUNCTIONS["compiler"]

    assert compiler["memory_mb"] > compiler["concurrency"] * (Limits().memory_mb + files_mb)


@pytest.mark.parametrize(("resource", "quota"), [("cpu", 20), ("memory_mb", 40 * 1024)])
def test_the_functions_fit_the_quota_of_a_new_project(resource, quota):
    most = {name: each[resource] * each["max_instances"] for name, each in FUNCTIONS.items()}

    assert max(most.values()) < quota
    widest_runs = most["dispatcher"] + most["worker"] + most["tasks"]
    assert widest_runs + FUNCTIONS["compiler"][resource] + FUNCTIONS["api"][resource] <= quota


def test_the_manual_gives_the_quota_that_all_the_functions_take():
    cpus, memory_mb = (
        sum(each[resource] * each["max_instances"] for each in FUNCTIONS.values())
        for resource in ("cpu", "memory_mb")
    )

    assert f"| {cpus} | {memory_mb / 1024:g} |" in (ROOT / "docs" / "deployment.md").read_text()


def test_every_request_has_a_connection_and_bigquery_is_not_flooded():
    worker = FUNCTIONS["worker"]

    assert max(function["concurrency"] for function in FUNCTIONS.values()) <= connection.THREADS
    assert worker["concurrency"] * worker["max_instances"] <= 300


def test_a_function_that_cannot_start_logs_why(monkeypatch, capsys):
    monkeypatch.delenv("SQLBATON_PROJECT", raising=False)

    response = deployment.webhook(Request.from_values())

    line = json.loads(capsys.readouterr().out)
    assert response.status_code == 503
    assert line["event"] == "handler.failed"
    assert "SQLBATON_PROJECT is not set" in line["message"]


def test_a_cold_function_is_built_once_for_all_its_threads():
    built, together = [], Barrier(8)
    function = deployment.Function(lambda: built.append(True) or Router([], None))

    def request(_):
        together.wait()
        return function(Request.from_values()).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(request, range(8))) == {404}
    assert len(built) == 1
