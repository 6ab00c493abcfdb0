"""A Python task's SQL does not outlive the task, even if its host dies."""

from contextlib import closing
from datetime import timedelta

import pytest

from sqlbaton.engine.execution import job_runner, queries
from sqlbaton.engine.messages import Status
from sqlbaton.engine.ports import Fault
from sqlbaton.engine.state.records import RunRequest
from sqlbaton.engine.state.releases import save_release
from sqlbaton.local.runner import Interrupt, Runner
from sqlbaton.tasks.host import TaskHost
from sqlbaton_compiler.model.options import CompileOptions
from tests.engine.simulation.memory_store import MemoryStore
from tests.engine.simulation.world import EPOCH
from tests.local.warehouse.conftest import opened
from tests.support import graphs


@pytest.fixture
def abandoned(tmp_path, monkeypatch):
    """A run whose host died while the second job of its task was running."""
    requests = []

    def perform(host, session, files):
        session.answer("read", "SELECT 1")
        session.check = die
        session.answer("execute", "LOOP END LOOP")

    def die():
        dead.interrupt()
        raise SystemExit

    with opened(tmp_path) as warehouse, monkeypatch.context() as patch:
        submit, store = warehouse.submit, MemoryStore()
        patch.setattr(job_runner, "PATIENCE", timedelta(seconds=0.01))
        patch.setattr(queries, "_WAIT_SECONDS", 0.01)
        patch.setattr(TaskHost, "perform", perform)
        patch.setattr(warehouse, "submit", lambda each: (requests.append(each), submit(each)))
        with (
            patch.context() as dying,
            closing(Runner(store, warehouse, "duckdb", tmp_path)) as dead,
        ):
            dying.setattr(warehouse, "cancel", lambda ref: None)
            dying.setattr(dead.engine.control, "cancel", lambda *_: None)
            graph = graphs.graph_of(graphs.python_task("load", ""), python={"tasks.py": ""})
            release = save_release(dead.engine.ledger, graph)
            dead.engine.control.start("run", release, RunRequest(), CompileOptions(now=EPOCH))
            next(news for news in dead.follow("run") if isinstance(news, Interrupt))
        with closing(Runner(store, warehouse, "duckdb", tmp_path)) as runner:
            yield runner, requests


def test_the_next_command_stops_the_job_before_it_frees_the_tasks_locks(abandoned):
    runner, (_, endless) = abandoned
    assert runner.warehouse.job(endless.ref).ended_at is None

    runner.end_orphans()

    assert runner.warehouse.job(endless.ref).error.fault is Fault.STOPPED
    assert runner.engine.history.report("run").actions[0].status is Status.FAILED
    assert 0 < endless.timeout_seconds < 500
