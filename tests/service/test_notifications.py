from datetime import timedelta

import pytest

from sqlbaton.engine.requests import control
from sqlbaton.notifications.outbox import Outbox, waiting_receivers
from sqlbaton.service.api import SCHEDULE_TIME
from tests.service.harness import SECRET, Service
from tests.support.emulators.proxy import Reply
from tests.support.projects import project_files, sqlx
from tests.support.receivers import bodies, running_receiver

SETTINGS = """
schedules:
  a: {cron: "0 3 * * *", actions: [t]}
  b: {cron: "0 3 * * *", actions: [other]}
notifications:
  team:
  audit: {events: [succeeded]}
"""
BROKEN = 'SELECT 1 FROM ${ref("gone")}'


def project(query, settings=SETTINGS):
    tables = {"t": sqlx("table", query), "other": sqlx("table", "SELECT 1")}
    return project_files({"sqlbaton.yaml": settings}, **tables)


@pytest.fixture
def receiver(service):
    with running_receiver() as receiver:
        service.secrets.update(
            {name: f"{receiver.url}/{name}/s3cret" for name in ("team", "audit")}
        )
        yield receiver
    assert "s3cret" not in repr([service.lines, service.cloud.store.objects])


def run(service, path="/runs", **body):
    service.wait(60)
    started = service.post(path, json=body).json["id"]
    service.finish_runs()
    return started


def told(service, receiver, name="team"):
    service.send_notices()
    return [(body["event"], body["run"] or body["commit"]) for body in bodies(receiver, name)]


def test_a_schedule_recovers_only_by_its_own_next_success(service, receiver):
    service.release(project("SELECT doomed"))
    failed, unrelated = run(service, "/schedules/a"), run(service, "/schedules/b")
    service.release(project("SELECT 1"))
    by_hand = run(service, actions=["t"])
    mended, ordinary = run(service, "/schedules/a"), run(service, "/schedules/a")

    assert told(service, receiver) == [("failed", failed), ("recovered", mended)]
    successes = [unrelated, by_hand, mended, ordinary]
    assert told(service, receiver, "audit") == [("succeeded", each) for each in successes]
    assert waiting_receivers(service.cloud.ledger) == []


def test_the_outbox_remembers_a_sent_notice_for_a_week(service, receiver):
    service.release(project("SELECT doomed"))
    for days in (0, 7, 1):
        service.wait(days * 24 * 3600)
        run(service)
        service.send_notices()

    ids = [body["id"] for body in bodies(receiver, "team")]
    assert [key.rpartition("/")[2] for key in service.cloud.store.keys("outbox/")] == ids[1:]


@pytest.mark.parametrize("path", ["/schedules/a", "/runs"])
def test_a_resumption_is_the_recovery_of_what_it_resumes(service, receiver, path):
    service.release(project("SELECT doomed"))
    failed = run(service, path)
    service.release(project("SELECT 1"))

    resumed = run(service, resume=failed)

    assert told(service, receiver) == [("failed", failed), ("recovered", resumed)]


def test_dry_cancelled_and_skipped_runs_are_no_news_and_an_overdue_one_is(
    service, receiver, monkeypatch
):
    service.release(project("SELECT takes_100"))
    warehouse = service.cloud.warehouse
    warehouse.has_dataset = warehouse.estimate = lambda _: None
    run(service, dry_run=True)
    for hour in (1, 2):
        service.post("/schedules/a", headers={SCHEDULE_TIME: f"2025-01-01T0{hour}:00:00Z"})
    service.post("/runs/a-20250101-010000/cancel")
    service.post("/runs/a-20250101-020000/cancel")
    service.finish_runs()
    assert told(service, receiver, "") == []

    for hour in (3, 4):
        service.post("/schedules/a", headers={SCHEDULE_TIME: f"2025-01-01T0{hour}:00:00Z"})
    service.finish_runs()
    assert [event for event, _ in told(service, receiver, "")] == ["succeeded"]

    monkeypatch.setattr(control, "RUN_DEADLINE", timedelta(seconds=10))
    overdue = run(service)
    assert told(service, receiver) == [("failed", overdue)]


def test_hundreds_of_failures_are_all_named_and_the_log_entry_stays_small(service, receiver):
    script = (
        'for (let n = 0; n < 200; n++) publish(`t${n}`, {type: "table"}).query("SELECT doomed")'
    )
    service.release(project("SELECT 1") | {"definitions/many.js": script})

    run(service, concurrency=1)
    service.send_notices()

    [body], [entry] = bodies(receiver), service.logged("run.ended")
    assert {each["name"] for each in body["failures"]} == {f"proj.ds.t{n}" for n in range(200)}
    assert {each["file"] for each in body["failures"]} == {"definitions/many.js"}
    assert entry["failures"] == body["failures"][: len(entry["failures"])] != []
    assert "and 195 more. definitions/many.js: " in entry["message"]
    assert max(map(len, service.lines)) < 40_000


def test_a_recovery_waits_for_its_failure_and_other_subjects_do_not(service, receiver):
    service.release(project("SELECT doomed"))
    failed, other = run(service, "/schedules/a"), run(service)
    service.release(project("SELECT 1"))
    mended = run(service, "/schedules/a")

    with receiver.overriding(f"(?s){failed}", Reply(429, headers={"Retry-After": "120"})):
        assert [run for _, run in told(service, receiver)] == [failed, other]
    service.wait(119)
    assert len(told(service, receiver)) == 2
    service.wait(1)
    assert told(service, receiver)[2:] == [("failed", failed), ("recovered", mended)]


def test_a_receiver_that_stays_down_is_given_up_after_a_day(service, receiver):
    service.release(project("SELECT doomed"))
    run(service)

    with receiver.overriding("", Reply(503)):
        for _ in range(2 * 24 * 6):
            service.send_notices()
            service.wait(600)

    [entry] = service.logged("notification.failed")
    assert (entry["severity"], entry["tries"]) == ("ERROR", len(receiver.seen()))
    assert 24 < entry["tries"] < 40
    assert len({request.headers["Idempotency-Key"] for request in receiver.seen()}) == 1


@pytest.mark.parametrize(
    ("address", "event"),
    [
        (" ", "notification.skipped"),
        ("s3cret", "notification.failed"),
        ("http://[s3cret", "notification.failed"),
        ("file:///s3cret", "notification.failed"),
    ],
)
def test_a_missing_or_bad_address_is_logged_once_and_not_shown(service, receiver, address, event):
    service.release(project("SELECT doomed"))
    service.secrets["team"] = address
    run(service)

    for _ in range(2):
        service.send_notices()
        service.wait(600)

    assert [entry["notification"] for entry in service.logged(event)] == ["team"]


def test_a_commit_whose_settings_cannot_be_read_is_told_to_the_last_releases_people(
    service, receiver
):
    service.release(project("SELECT 1"))
    service.wait(1)
    bad = service.release(project("SELECT 1", "notifications: ["))
    service.releaser.catch_up()
    service.wait(1)
    good = service.release(project("SELECT 2"))

    assert told(service, receiver) == [("release_failed", bad), ("release_recovered", good)]
    assert bodies(receiver)[0]["failures"][0]["file"] == "sqlbaton.yaml"


def test_a_first_commit_that_fails_is_told_to_its_own_people_despite_a_crash(
    service, receiver, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "add", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            service.release(project(BROKEN))

    service.releaser.catch_up()

    assert [event for event, _ in told(service, receiver)] == ["release_failed"]
    [failure] = bodies(receiver)[0]["failures"]
    assert (failure["file"], failure["line"]) == ("definitions/t.sqlx", 2)


def test_only_lasting_trouble_with_the_repository_is_told(service, receiver, git):
    service.release(project("SELECT 1"))

    for token in ["unknown", None, *["unknown"] * 6, None, None]:
        git.token = token
        service.wait(300)
        service.releaser.catch_up()

    assert told(service, receiver) == [("release_failed", None), ("release_recovered", None)]


def test_a_pin_of_a_commit_from_before_the_notifications_silences_nobody(service, receiver):
    old = service.release(project("SELECT doomed", ""))
    service.wait(1)
    service.release(project("SELECT 1"))

    service.pin(old)
    failed = run(service)

    assert told(service, receiver) == [("failed", failed)]


def test_each_commit_gets_one_status(git, service, receiver):
    sender = Service(git, SECRET, cloud=service.cloud, address=f"{receiver.url}/acme/data.git")
    sender.secrets["status"] = "github_pat_s3cret"
    commits = []
    for query in ("SELECT 1", BROKEN):
        commits.append(service.release(project(query, "")))
        service.releaser.catch_up()
        service.wait(1)

    sender.send_notices()

    targets = [f"/api/v3/repos/acme/data/statuses/{commit}" for commit in commits]
    assert [request.target for request in receiver.seen()] == targets
    assert [body["state"] for body in bodies(receiver)] == ["success", "failure"]
    assert bodies(receiver)[1]["description"].startswith("definitions/t.sqlx:2: ")
