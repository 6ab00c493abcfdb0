"""What a page or the terminal says to paste, pasted in another folder; and `sqlbaton open`."""

import re
import shlex
from functools import partial

import pytest
import requests

from sqlbaton.local.serve.gate import Gate
from tests.cli.test_serve import BEARER, TOKEN, remote
from tests.cli.test_serve import serve as start_service
from tests.cli.test_tasks import write_task
from tests.pages.reading import card, commands_of, links_of, model_of, text_of
from tests.support.commands import Process, sqlbaton
from tests.support.emulators.processes import wait_until
from tests.support.projects import project_files, sqlx

ACTIONS = {
    "items": sqlx(
        "table", "SELECT n, IF(n = -1, NULL, 'a\\n<b>') AS note FROM UNNEST([-1, -2, 3]) n"
    ),
    "negative": sqlx("assertion", 'SELECT * FROM ${ref("items")} WHERE n < 0'),
}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")


def paste(command, exits=0):
    program, *words = shlex.split(command)
    assert program == "sqlbaton"
    return sqlbaton(*words, exits=exits).output


def saved_report(tmp_path, *place):
    sqlbaton("report", "latest", "--out", tmp_path / "report.html", *place)
    return (tmp_path / "report.html").read_text()


def test_a_local_report_keeps_the_first_rows_and_its_commands_work(project, tmp_path):
    copy = sqlx("table", 'SELECT * FROM ${ref("items")}')
    many = sqlx("assertion", "SELECT n FROM UNNEST(GENERATE_ARRAY(1, 25)) AS n")
    project.write(**ACTIONS, many=many, copy=copy, typo=sqlx("view", "SELECT\n  absent"))
    assert "-2  a\\n<b>" in project("run", "--default-database", "other", exits=1).output

    page = saved_report(tmp_path, project.root)
    *queries, resume = commands_of(page)

    assert sorted(card(page, "negative")["report"]["first_rows"]["cells"]) == [
        ["-1", None],
        ["-2", "a\n<b>"],
    ]
    assert card(page, "copy")["columns"] == [{"path": ["n"]}, {"path": ["note"]}]
    assert "The first 3 failing rows" in text_of(page)
    assert len(card(page, "many")["report"]["first_rows"]["cells"]) == 10
    assert "BigQuery was not used" in text_of(page)
    assert "Billed" not in text_of(page)
    assert "definitions/typo.sqlx:3 | absent Unrecognized name: absent " in text_of(page)
    assert not re.search(r"\[\d+:\d+\]", text_of(page))
    assert {paste(query).splitlines()[-1] for query in queries} == {"2 rows", "25 rows"}
    assert "3 failed" in paste(resume, exits=1)
    advice = project("show", "absent", exits=2).output
    assert paste(re.search("`(.*)`", advice)[1]).count("command line") == 2


def test_the_commands_of_a_served_run_read_the_services_warehouse(git, tmp_path, monkeypatch):
    monkeypatch.setenv("SQLBATON_API_TOKEN", TOKEN)
    git.push(project_files(**ACTIONS))
    with start_service(git.url, tmp_path / "state", "release.published") as server:
        remote(server.url, "run", exits=1)
        served = requests.get(f"{server.url}/runs/latest/report", headers=BEARER).text
        saved = saved_report(tmp_path, "--remote", server.url)
        shown = sqlbaton("show", "latest", "--remote", server.url).output
        query, resume = commands_of(served)

        assert commands_of(saved) == [query, resume]
        assert all(link.startswith("#") for link in links_of(saved))
        assert f"See them: {query}" in shown
        assert "1 failed" in paste(resume, exits=1)
        assert len(remote(server.url, "runs", "--status", "failed")) == 2
        assert remote(server.url, "runs", "--status", "succeeded") == []
        catalog = partial(requests.get, f"{server.url}/catalog", headers=BEARER)
        wait_until(lambda: "proj.ds.items" in catalog().text)
        server.terminate()
        server.wait()
    assert paste(query).endswith("2 rows\n")


def opened(*words):
    process = Process(["open", "--no-browser", *map(str, words)], until="?token=")
    process.link = re.search(r"http\S+token=\S+", process.seen)[0]
    process.url = re.match(r"http://127\.0\.0\.1:\d+", process.link)[0]
    return process


def test_open_reads_a_deployments_pages_for_one_browser_and_no_more(service, serve, monkeypatch):
    service.release(project_files(**ACTIONS))
    service.post("/runs")
    address, received = serve(Gate(TOKEN).guarded(service.routes))
    assert "refused the caller" in sqlbaton("open", "--remote", address, exits=1).output

    monkeypatch.setenv("SQLBATON_API_TOKEN", TOKEN)
    with opened("--remote", address, "--run", "latest") as viewer, requests.Session() as browser:
        received.clear()
        assert browser.get(viewer.url).status_code == 401
        assert browser.get(viewer.url, headers=BEARER).status_code == 401
        assert received == []

        report = browser.get(viewer.link)
        assert commands_of(report.text)[0].endswith(f" --remote {address}")
        assert "frame-ancestors 'none'" in report.headers["Content-Security-Policy"]
        assert "No run matches" in browser.get(f"{viewer.url}/?status=failed").text
        assert browser.get(f"{viewer.url}/runs/absent/report").status_code == 404

        own = {"Authorization": f"Bearer {viewer.link.partition('=')[2]}"}
        for method, path in [
            ("POST", "/runs"),
            ("POST", "/runs/latest/cancel"),
            ("GET", "/status"),
        ]:
            assert browser.request(method, viewer.url + path, headers=own).status_code == 404
        assert {(each.method, "Cookie" in each.headers) for each in received} == {("GET", False)}
        assert TOKEN not in viewer.seen + report.text
        viewer.terminate()
        assert viewer.wait() == 0


def test_open_shows_the_runs_of_a_project_as_they_are_made(project):
    assert "not a project" in sqlbaton("open", exits=1).output
    project.write(**ACTIONS)
    with opened(project.root) as viewer, requests.Session() as browser:
        assert "There are no runs yet" in browser.get(viewer.link).text
        project("run", exits=1)
        assert "failed Command line" in text_of(browser.get(viewer.url).text)
        assert len(model_of(browser.get(f"{viewer.url}/catalog").text)["entries"]) == 2


def test_a_ticket_signs_in_once(service, serve):
    gate = Gate(TOKEN)
    link = f"{serve(gate.guarded(service.routes))[0]}/?token={gate.ticket()}"

    assert [requests.get(link).status_code for _ in range(2)] == [200, 401]


def test_a_backfills_runs_are_listed_with_their_windows(project):
    project.write(t=sqlx("table", "SELECT '${dataform.projectConfig.vars.start_dt}' AS day"))
    project("backfill", "--from", "2026-01-01", "--to", "2026-01-03", "--step", "week")

    assert "backfill for 2026-01-01 to 2026-01-03" in project("runs").output


def test_the_advice_to_go_on_leaves_out_every_stale_source(project, tmp_path):
    limits = "{error_after: 1d, loaded_at: mistyped}"
    project.write(
        {"sqlbaton.yaml": f"sources: {{a: {limits}, b: {limits}}}"}
        | {f"samples/ds/{name}.csv": "n\n1\n" for name in "ab"},
        a=sqlx("declaration", ""),
        b=sqlx("declaration", ""),
        t=sqlx("table", 'SELECT n FROM ${ref("a")} JOIN ${ref("b")} USING (n)'),
    )
    project("run", exits=1)

    paste(commands_of(saved_report(tmp_path, project.root))[0])

    assert project.rows("SELECT n FROM ds.t") == [(1,)]


def test_advice_keeps_the_runs_flags_and_the_pages_know_its_tables(project, tmp_path):
    project.write(
        {
            "sqlbaton.yaml": "sources: {raw: {error_after: 1d, loaded_at: mistyped}}",
            "samples/ds/raw.csv": "n\n1\n",
        },
        raw=sqlx("declaration", ""),
        t=sqlx("table", 'SELECT * FROM ${ref("raw")}'),
        apart=sqlx("table", "SELECT 1 AS n"),
    )
    printed = project("run", "-t", "t", "--schema-suffix", "me", exits=1).output
    page = saved_report(tmp_path, project.root)
    regardless, _ = commands_of(page)

    assert f"To go on regardless: {regardless}" in printed
    assert "Flags --schema-suffix=me" in text_of(page)
    assert card(page, "t")["canonical"] == "proj.ds.t"
    assert "proj.ds_me.t" in paste(regardless)
    assert "--schema-suffix=me" in project("runs").output

    project("run", "-t", "apart")
    assert "No run has the id" in sqlbaton("open", project.root, "--run", "nope", exits=2).output
    with opened(project.root) as viewer, requests.Session() as browser:
        listed = text_of(browser.get(viewer.link).text)
        latest = browser.get(f"{viewer.url}/runs/latest/report?action=proj.ds.t").text
        by_file = browser.get(
            f"{viewer.url}/runs/latest/report?action=a.b.t&file=definitions/t.sqlx"
        )
    assert "--schema-suffix=me" in listed
    assert "Age unknown: proj.ds.raw" in listed
    assert card(latest, "t")["look"] == card(by_file.text, "t")["look"] == "succeeded"


def test_a_tasks_last_lines_and_an_earlier_success_are_on_the_page(project, tmp_path):
    write_task(project, "for n in range(30): self.info(f'line {n}')", **ACTIONS)
    first = project.json("run", exits=1)["id"]

    assert card(saved_report(tmp_path, project.root), "load")["report"]["output"][-1] == "line 29"
    assert project("show", "latest").output.count("> line") == 20
    project("run", "--resume", "latest", exits=1)
    assert card(saved_report(tmp_path, project.root), "items")["succeeded_in"] == first
