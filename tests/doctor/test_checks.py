"""Each fault is found by its own check and by no other, and nothing is guessed or changed."""

import re

import pytest

from sqlbaton.doctor.examination import CHECKS
from sqlbaton.doctor.policies import allows
from sqlbaton.doctor.requirements import APIS
from sqlbaton.doctor.roles import TO_PREPARE
from sqlbaton.gcp import services
from sqlbaton.gcp.lookups import Rule, Values
from tests.doctor.world import (
    CPUS,
    DATA,
    FILES,
    GIT_TOKEN,
    MANAGER,
    MEMORY,
    NOT_FOUND,
    POLICY,
    RESERVATION,
    SHEET,
    WORKER,
    checks_in,
    enabled,
    grants,
    quota,
    rule,
    shared,
    troubles,
)
from tests.support.emulators.proxy import (
    ALWAYS,
    HANG_UP,
    Reply,
    google_error,
    rpc_error,
    running_proxy,
)
from tests.support.projects import sqlx

OFFLINE = {"project", "settings", "access", "repository"}
READS = r"GET |POST /token$|POST \S+:(getIamPolicy|testIamPermissions)$"


def policy(constraint):
    return f"{POLICY}/{constraint}:getEffectivePolicy"


def test_a_sound_deployment_passes_every_check(world):
    checks = world.doctor()

    assert troubles(checks) == {}
    assert {name: each["status"] for name, each in checks.items()} == dict.fromkeys(CHECKS, "ok")
    calls = [each for each in world.google.seen() if each.target != "/token"]
    assert {each.headers["authorization"] for each in calls} == {"Bearer hunter2-access"}


def test_nothing_is_changed_and_no_secret_is_read_or_printed(world, monkeypatch):
    world.git.token = "hunter2-git"
    monkeypatch.setenv("SQLBATON_GIT_TOKEN", "hunter2-git")
    world.replies[f"{MANAGER}/home:getIamPolicy"] = grants(compiler=["schedules"])
    world.arrange()
    root = world.project.root.parent

    def files():
        return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}

    before = files()
    result = world.project("doctor", "--project", "home", exits=1)

    assert files() == before
    requests = [f"{each.method} {each.target}" for each in world.google.seen()]
    assert [each for each in requests if not re.match(READS, each) or ":access" in each] == []
    assert len({each.split("/")[1] for each in requests}) == 9  # Every service, and the tokens.
    assert 'The branch "main" is at' in result.stdout
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    ("path", "reply", "check", "code", "said"),
    [
        (
            f"{MANAGER}/home",
            {"projectNumber": "1", "lifecycleState": "DELETE_REQUESTED"},
            "cloud-project",
            "inactive-project",
            "undelete home",
        ),
        (
            "cloudbilling.googleapis.com/v1/projects/proj/billingInfo",
            {"projectId": "proj"},
            "billing",
            "no-billing",
            "link proj",
        ),
        (
            "serviceusage.googleapis.com/v1/projects/1/services",
            enabled(*APIS[1:]),
            "apis",
            "api-disabled",
            f"--project home {APIS[0]}`",
        ),
        (CPUS, quota(20_000, us_central1=0), "quota", "low-quota", "allows 0 CPUs"),
        (MEMORY, quota(16 * 2**30), "quota", "low-quota", "allows 16 GiB"),
        (
            policy("gcp.resourceLocations"),
            rule(values={"allowedValues": ["europe-west1"]}),
            "policies",
            "refused-by-policy",
            "Set region",
        ),
        (
            policy("run.allowedIngress"),
            rule(values={"allowedValues": ["is:internal"]}),
            "policies",
            "refused-by-policy",
            "Set ingress",
        ),
        (
            policy("run.allowedVPCEgress"),
            rule(values={"allowedValues": ["private-ranges-only"]}),
            "policies",
            "refused-by-policy",
            "refuses all-traffic.', 'fix': 'Ask an",
        ),
        (
            f"{DATA}/lake/datasets/raw/tables/sheet",
            NOT_FOUND,
            "sources",
            "missing-source",
            "The view lake.raw.prices needs lake.raw.sheet",
        ),
        (
            f"{MANAGER}/home:getIamPolicy",
            grants(["roles/run.admin"], compiler=["schedules"]),
            "roles",
            "missing-role",
            "roles/storage.admin",
        ),
        (
            f"{MANAGER}/slots:getIamPolicy",
            grants(["roles/owner"]),
            "grants",
            "not-applied",
            "sqlbaton_reservations",
        ),
        (f"{DATA}/proj/datasets/ds", {"location": "EU"}, "datasets", "wrong-location", "is in EU"),
        (
            f"{DATA}/lake/datasets/raw/tables/events",
            NOT_FOUND,
            "sources",
            "missing-source",
            "definitions/t.sqlx",
        ),
        (SHEET, shared(WORKER), "sources", "not-shared", "open?id=a-1"),
        (
            f"bigqueryreservation.googleapis.com/v1/{RESERVATION}",
            NOT_FOUND,
            "reservations",
            "missing-reservation",
            RESERVATION,
        ),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_a_fault_in_the_cloud_is_named_with_its_fix(world, path, reply, check, code, said):
    world.replies[path] = reply

    checks = world.doctor(exits=1)

    assert troubles(checks) == {check: [code]}
    [finding] = checks[check]["findings"]
    assert said in str(finding)
    assert finding["fix"]


def test_what_the_settings_do_not_grant_is_named(world):
    world.settings |= {"job_projects": [], "writable_data": ["proj.checks"], "readable_data": []}
    del world.settings["reservation_projects"]
    world.replies[f"{DATA}/lake/datasets/raw"] = {"location": "US"}
    tag = "projects/tags/locations/us/taxonomies/1/policyTags/2"
    tagged = f'columns: {{id: {{bigqueryPolicyTags: ["{tag}"]}}}}'
    world.project.write(
        tagged=sqlx("table", "SELECT 1 AS id", tagged),
        purge="DELETE FROM lake.raw.events WHERE TRUE; CALL lake.tools.tidy()",
    )

    checks = world.doctor(exits=1)

    errors = [each for each in checks["access"]["findings"] if "severity" not in each]
    added = [re.match(r'Add "(.*)" to (\w+)', each["fix"]) for each in errors]
    assert sorted(each.groups() for each in added) == [
        ("lake.raw", "writable_data"),
        ("lake.tools", "readable_data"),
        ("proj", "job_projects"),
        ("proj.ds", "writable_data"),
        ("slots", "reservation_projects"),
        ("tags", "policy_tag_projects"),
    ]
    assert "bq mk" in str(checks["datasets"])  # Terraform cannot grant on proj.checks.


def test_a_public_dataset_needs_no_grant(world):
    world.settings["readable_data"] = []
    everyone = [{"role": "READER", "specialGroup": "allAuthenticatedUsers"}]
    world.replies[f"{DATA}/lake/datasets/raw"] = {"location": "us", "access": everyone}

    assert troubles(world.doctor()) == {}


@pytest.mark.parametrize("setting", ["writable_data", "readable_data"])
def test_a_grant_on_public_data_is_refused_at_its_own_line(world, setting):
    world.settings[setting] = [*world.settings[setting], "bigquery-public-data"]

    [finding] = world.doctor(exits=1)["access"]["findings"]

    assert finding["at"]["line"] == list(world.settings).index(setting) + 1


def test_an_empty_project_is_ready_for_its_owner(world):
    permissions = {"permissions": TO_PREPARE}
    world.replies |= {
        f"{MANAGER}/home:getIamPolicy": {},
        f"{MANAGER}/home:testIamPermissions": permissions,
        f"{MANAGER}/slots:getIamPolicy": {},
        "serviceusage.googleapis.com/v1/projects/1/services": {},
        SHEET: shared("a@example.com"),
    }

    assert troubles(world.doctor()) == {
        "apis": ["api-disabled"],
        "roles": ["missing-role"] * 2,
        "sources": ["not-shared"],
    }


@pytest.mark.parametrize(
    "reply",
    [rpc_error(403, "PERMISSION_DENIED"), HANG_UP, Reply(200, b"<html>"), Reply(404, b"<html>")],
    ids=str,
)
def test_without_an_answer_nothing_is_guessed(world, reply):
    world.google.inject(r"googleapis\.com", reply, ALWAYS)

    checks = world.doctor()

    statuses = {name: check["status"] for name, check in checks.items()}
    assert statuses == {name: "ok" if name in OFFLINE else "unknown" for name in CHECKS}


def test_a_sheet_whose_sharing_is_hidden_names_the_scope_and_the_accounts(world):
    message = "Request had insufficient authentication scopes."
    world.replies[SHEET] = rpc_error(403, "PERMISSION_DENIED", message)

    [finding] = world.doctor()["sources"]["findings"]

    assert "lake.raw.sheet" in finding["message"]
    assert WORKER in finding["fix"]
    assert "auth/drive" in finding["fix"]


@pytest.mark.parametrize(
    ("rules", "verdict"),
    [
        ([], True),
        ([Rule(allow_all=True)], True),
        ([Rule(deny_all=True)], False),
        ([Rule(values=Values(("in:us-central1-locations",)))], True),
        ([Rule(values=Values(("in:us-locations",)))], None),
        ([Rule(values=Values((), ("in:eu-locations",)))], None),
        ([Rule(values=Values((), ("us-east1",)))], True),
        ([Rule(values=Values(("us-east1",), ("in:eu-locations",)))], False),
        ([Rule(allow_all=True), Rule(values=Values((), ("us-central1",)))], False),
    ],
)
def test_a_list_constraint_is_judged_only_where_it_is_certain(rules, verdict):
    assert allows(rules, "us-central1") is verdict


@pytest.mark.parametrize(
    ("change", "said"),
    [({"branch": "gone"}, "no branch"), ({"folder": "definitions"}, "no project")],
)
def test_the_branch_must_hold_the_project(world, change, said):
    world.settings |= change

    [finding] = world.doctor(exits=1)["repository"]["findings"]

    assert said in finding["message"]


@pytest.mark.parametrize(("token", "code"), [("", "not-checked"), ("wrong", "repository-refused")])
def test_a_private_repository_needs_its_token_here_and_there(world, monkeypatch, token, code):
    world.git.token = "right"
    monkeypatch.setenv("SQLBATON_GIT_TOKEN", token)
    world.replies[f"{GIT_TOKEN}/versions/latest"] = NOT_FOUND

    assert troubles(world.doctor(exits=1)) == {"repository": ["no-git-token", code]}


def test_faulty_settings_are_located_and_not_quoted(world):
    del world.settings["writable_data"]
    world.settings["repository"] = "https://me:hunter2@git.example/sql"
    world.settings |= {"regoin": "x", "history_days": ["hunter2"]}

    checks = world.doctor(exits=1)

    found = {each["at"].get("line"): each for each in checks["settings"]["findings"]}
    assert {line: each["code"] for line, each in found.items()} == {
        None: "missing-setting",
        1: "invalid-setting",
        7: "invalid-setting",
        8: "invalid-setting",
    }
    assert '"region"' in found[7]["fix"]
    assert "hunter2" not in str(checks)
    sure = {name for name, each in checks.items() if each["status"] != "unknown"}
    assert sure == {"settings", "cloud-project", "billing", "apis"}


def test_a_projects_number_is_bad_usage(world):
    assert "not a project's id" in world.project("doctor", "--project", "123", exits=2).output


def test_the_project_is_compiled_as_the_deployment_would(world):
    keys = "parameters: {n: 1}\nprofiles: {prod: {dataset: other}}"
    world.project.write({"sqlbaton.yaml": keys}, n=sqlx("table", "SELECT * FROM lake.raw{{ n }}.t"))
    world.settings |= {"profile": "prod", "parameters": {"n": 2}}

    assert "lake.raw2" in str(world.doctor(exits=1)["access"])
    assert world.google.seen("/datasets/other")


def test_a_project_that_does_not_compile_stops_only_its_own_checks(world):
    world.project.write(broken=sqlx("table", 'SELECT * FROM ${ref("absent")}'))

    checks = world.doctor(exits=1)

    assert {name: each["status"] for name, each in checks.items() if each["status"] != "ok"} == {
        "project": "error",
        **dict.fromkeys(["access", "datasets", "sources", "reservations"], "unknown"),
    }


def test_a_schedule_that_cannot_start_is_found(world):
    world.commit({"sqlbaton.yaml": 'schedules: {n: {cron: "0 3 * * *", actions: [events]}}'})

    assert troubles(world.doctor(exits=1)) == {"project": ["schedule-cannot-run"]}


@pytest.mark.parametrize(
    ("settings", "codes"),
    [
        ("sources: {prices: {error_after: 1d}}", ["no-loaded-at"]),
        ("schedules: {s: {when_updated: [prices]}}", ["no-loaded-at"]),
        ("schedules: {s: {when_updated: [lake.raw.gone]}}", ["missing-source"]),
        ("sources: {prices: {error_after: 1d, loaded_at: at}}", None),
    ],
)
def test_a_source_whose_changes_would_go_unseen_is_found(world, settings, codes):
    view_of_a_sheet = 'config { type: "declaration", database: "lake", schema: "raw" }'
    world.commit({"sqlbaton.yaml": settings}, prices=view_of_a_sheet)
    world.replies[f"{DATA}/lake/datasets/raw/tables/gone"] = NOT_FOUND

    assert troubles(world.doctor(exits=1 if codes else 0)).get("sources") == codes


def test_a_sheet_that_the_project_makes_a_table_of_is_found(world):
    options = "format = 'GOOGLE_SHEETS', uris = ['https://drive.google.com/open?id=b_2']"
    world.commit(sheet=f"CREATE EXTERNAL TABLE ds.sheet OPTIONS ({options})")
    world.replies[SHEET.replace("a-1", "b_2")] = shared("team@example.com", kind="group")

    assert troubles(world.doctor()) == {"sources": ["not-checked"]}


def test_with_neither_credentials_nor_settings_it_says_what_to_write(project, google):
    project.write(FILES)

    result = project("doctor")

    assert 'readable_data        = ["lake.raw"]' in result.stdout
    assert result.stdout.count("gcloud auth application-default login") == 1
    assert google.seen() == []


def test_with_settings_and_no_credentials_it_fails_and_still_reads_the_files(world, monkeypatch):
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    world.settings["readable_data"] = []

    checks = world.doctor(exits=1)

    assert troubles(checks)["credentials"] == ["no-credentials"]
    assert troubles(checks)["access"] == ["not-granted"]


def test_an_empty_folder_gets_an_answer(project):
    project.root.mkdir()

    assert {each["status"] for each in checks_in(project.json("doctor")).values()} == {"unknown"}


def test_the_endpoint_variables_take_every_call(project, google, monkeypatch):
    project.write(FILES)
    with running_proxy() as emulator:
        for service in vars(services).values():
            if isinstance(service, services.Service):
                monkeypatch.setenv(service.emulator_variable, emulator.url)
        emulator.inject("billingInfo", Reply(200, {}))

        checks = checks_in(project.json("doctor", exits=1))

    assert (troubles(checks)["billing"], google.seen()) == (["no-billing"], [])
    assert "credentials" not in checks


@pytest.mark.parametrize(
    ("path", "rules"),
    [
        (policy("run.managed.requireInvokerIam"), rule(enforce=True)),
        (
            policy("gcp.restrictNonCmekServices").replace("home", "proj"),
            rule(values={"deniedValues": ["bigquery.googleapis.com"]}),
        ),
    ],
)
def test_a_policy_that_need_not_stop_anything_is_a_warning(world, path, rules):
    world.replies[path] = rules

    assert troubles(world.doctor()) == {"policies": ["refused-by-policy"]}


RAW = {"projectId": "lake", "datasetId": "raw"}


@pytest.mark.parametrize(
    ("access", "expected"),
    [
        ({"view": RAW | {"tableId": "another"}}, {"sources": ["not-granted"]}),
        ({"view": RAW | {"tableId": "prices"}}, {}),
        ({"dataset": {"dataset": RAW}}, {}),
    ],
)
def test_a_view_needs_a_grant_on_what_it_reads_unless_it_is_authorised(world, access, expected):
    world.replies |= {
        f"{DATA}/lake/datasets/raw/tables/prices": {"view": {"query": "SELECT * FROM vault.d.t"}},
        f"{DATA}/vault/datasets/d": {"location": "US", "access": [access]},
        f"{DATA}/vault/datasets/d/tables/t": rpc_error(403, "PERMISSION_DENIED"),
    }

    assert troubles(world.doctor()) == expected


def test_a_table_that_is_changed_must_exist_unless_the_project_makes_it(world):
    world.project.write(
        changes="""INSERT ds.a SELECT 1 FROM ds.a; DELETE ds.b WHERE TRUE; TRUNCATE TABLE ds.c;
            UPDATE ds.d SET n = 1 WHERE TRUE; ALTER TABLE ds.e ADD COLUMN IF NOT EXISTS n INT64;
            MERGE ds.f USING ds.t ON TRUE WHEN MATCHED THEN DELETE;
            DROP TABLE IF EXISTS ds.old; INSERT ds.log SELECT 1""",
        makes="CREATE TABLE IF NOT EXISTS ds.log (n INT64)",
    )
    world.google.inject("/datasets/ds/tables/", NOT_FOUND, ALWAYS)

    findings = world.doctor(exits=1)["sources"]["findings"]

    assert sorted(re.findall(r"needs proj\.ds\.(\w+)", str(findings))) == list("abcdef")


def test_another_region_and_a_project_that_is_not_there_are_found(world):
    query = "SELECT * FROM `far`.`region-eu`.INFORMATION_SCHEMA.JOBS"
    world.commit(far=sqlx("table", query, 'database: "gone"'))
    world.settings["writable_data"] += ["gone"]
    world.google.inject("(manager|bigquery).*/projects/gone", NOT_FOUND, ALWAYS)

    found = troubles(world.doctor(exits=1))

    assert found["access"] == ["not-granted"]
    assert found["datasets"] == ["unknown-project", "wrong-location"]


def test_a_profile_that_fires_no_schedule_is_a_warning(world):
    keys = 'profiles: {a: {}, b: {}}\nschedules: {n: {cron: "0 3 * * *", profile: a}}'
    world.commit({"sqlbaton.yaml": keys})
    world.settings["profile"] = "b"

    assert troubles(world.doctor()) == {"project": ["no-schedule-fires"]}


@pytest.mark.parametrize(
    ("query", "code", "exits"),
    [('${ref("absent")}', "branch-does-not-compile", 1), ("vault.d.t", "branch-differs", 0)],
)
def test_the_branch_is_compiled_too(world, query, code, exits):
    world.git.push(FILES | {"definitions/new.sqlx": sqlx("table", f"SELECT * FROM {query}")})

    assert troubles(world.doctor(exits=exits)) == {"repository": [code]}


@pytest.mark.parametrize(
    ("reply", "fix"),
    [
        (rpc_error(429, "RESOURCE_EXHAUSTED"), "Wait a minute"),
        (google_error(403, "rateLimitExceeded"), "Wait a minute"),
        (google_error(403, "policyViolation", "VPC Service Controls: prohibited."), "perimeter"),
    ],
)
def test_a_refusal_that_no_role_would_cure_advises_none(world, reply, fix):
    world.replies[f"{DATA}/lake/datasets/raw/tables/events"] = reply

    [finding] = world.doctor()["sources"]["findings"]

    assert fix in finding["fix"]


def test_a_page_that_repeats_is_named(world):
    world.replies[SHEET] = {"nextPageToken": "same"}

    assert "same page twice" in str(world.doctor()["sources"])
