"""The BigQuery adapter against replies that no emulator gives, shaped as the API documents."""

import json
from contextlib import nullcontext

import pytest
from google.api_core.exceptions import Forbidden, NotFound, RetryError

from sqlbaton.engine.ports import (
    Column,
    Fault,
    JobExists,
    JobRef,
    JobRequest,
    Notes,
    Rejected,
    Unanswered,
)
from sqlbaton.gcp.bigquery import BigQueryWarehouse
from sqlbaton_compiler.model.graph import Target
from tests.support.emulators.proxy import (
    ALWAYS,
    HANG_UP,
    SILENCE,
    Reply,
    google_error,
    running_proxy,
)

REF = JobRef("", "", "job")
REQUEST = JobRequest(REF, "SELECT 1")
TABLE = Target("", "shop", "orders")
BIG = "projects/admin/locations/EU/reservations/big"

INSERT = r"POST .*/jobs\?"
GET = r"GET .*/jobs/job\?"
CHILDREN = r"GET .*/jobs\?.*parentJobId=job"
WAIT = "GET .*/queries/"

DENIED = google_error(403, "accessDenied", "Access Denied: no bigquery.jobs.create permission.")
ABSENT = google_error(404, "notFound", "Not found: Job proj:EU.job")


def job(state="DONE", error=None, reservation=None, **statistics):
    times = {"creationTime": "1000"} | ({"endTime": "3000"} if state == "DONE" else {})
    return {
        "jobReference": {"projectId": "proj", "location": "EU", "jobId": "job"},
        "configuration": {"query": {"query": "SELECT 1"}, "reservation": reservation},
        "status": {"state": state} | ({"errorResult": error} if error else {}),
        "statistics": times | statistics,
    }


@pytest.fixture
def service(monkeypatch):
    with running_proxy() as server:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def warehouse(service):
    return BigQueryWarehouse("proj", "EU")


def test_passing_failures_repeat_the_very_same_insert(warehouse, service):
    service.inject(INSERT, google_error(403, "rateLimitExceeded"))
    service.inject(INSERT, google_error(403, "quotaExceeded", "Too many jobs can be queued."))
    service.inject(INSERT, Reply(429))
    service.inject(INSERT, google_error(503, "backendError"))
    service.inject(INSERT, HANG_UP)
    service.inject(INSERT, Reply(200, job("PENDING")))

    warehouse.submit(JobRequest(REF, "SELECT 1", BIG, {"run": "r"}, timeout_seconds=1.5))

    (body,) = {request.body for request in service.seen()}
    assert len(service.seen()) == 6
    assert json.loads(body) == {
        "jobReference": {"projectId": "proj", "location": "EU", "jobId": "job"},
        "configuration": {
            "query": {"query": "SELECT 1", "useLegacySql": False},
            "reservation": BIG,
            "labels": {"run": "r"},
            "jobTimeoutMs": "1500",
        },
    }


def test_a_job_that_exists_may_not_be_visible_at_first(warehouse, service):
    service.inject(INSERT, google_error(409, "duplicate", "Already Exists: Job proj:EU.job"))
    service.inject(GET, ABSENT, times=2)
    service.inject(GET, Reply(200, job()))

    with pytest.raises(JobExists):
        warehouse.submit(REQUEST)

    assert warehouse.job(REF) is None
    assert warehouse.job(REF, wait_seconds=30).ended_at


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (DENIED, "bigquery.jobs.create.*roles/bigquery.jobUser"),
        (google_error(403, "accessDenied", "No bigquery.tables.setCategory"), "policy_tag_proj"),
        (google_error(403, "accessNotConfigured"), "services enable bigquery.googleapis.com"),
        (google_error(403, "billingNotEnabled"), "gcloud billing projects link"),
        (google_error(403, "quotaExceeded", "Custom quota: QueryUsagePerDay"), "raise it"),
        (google_error(400, "invalidQuery", "Syntax error at [1:1]"), "Syntax error"),
        (google_error(409, "duplicate", "Already Exists: Table proj:shop.orders"), "shop.orders"),
        (
            google_error(404, "notFound", "Dataset a was not found in location EU"),
            "defaultLocation",
        ),
    ],
)
def test_a_lasting_refusal_is_a_rejection_that_says_what_to_do(warehouse, service, reply, said):
    service.inject(INSERT, reply)

    with pytest.raises(Rejected, match=f"(?s){said}"):
        warehouse.submit(REQUEST)


def test_a_refusal_after_a_try_that_may_have_landed_is_no_rejection(warehouse, service):
    service.inject(INSERT, HANG_UP)
    service.inject(INSERT, DENIED)

    with pytest.raises(Forbidden):
        warehouse.submit(REQUEST)


def test_an_insert_that_cannot_find_its_own_job_is_no_rejection(warehouse, service):
    service.inject(INSERT, ABSENT)

    with pytest.raises(NotFound):
        warehouse.submit(REQUEST)


@pytest.mark.parametrize("reply", [google_error(403, "rateLimitExceeded"), Reply(503), HANG_UP])
def test_a_passing_failure_that_outlasts_the_deadline_is_no_rejection(
    warehouse, service, impatient, reply
):
    service.inject("", reply, ALWAYS)

    with pytest.raises(RetryError):
        warehouse.submit(REQUEST)
    with pytest.raises(RetryError):
        warehouse.describe(TABLE)
    with pytest.raises(RetryError):
        warehouse.ensure_dataset(TABLE, "")
    with pytest.raises(RetryError):
        warehouse.cancel(REF)


@pytest.mark.parametrize(
    ("reservation", "message", "fix"),
    [
        ("none", "Reservation override to none is not allowed.", "ALLOW_ANY_OVERRIDE"),
        (BIG, "Access Denied: Reservation admin:EU.big", "permission bigquery.reservations.use"),
        (None, "No permission bigquery.reservations.use on it.", "DENY_ANY_OVERRIDE"),
    ],
)
def test_a_refused_reservation_names_what_is_needed(warehouse, service, reservation, message, fix):
    error = {"reason": "accessDenied", "message": message}
    service.inject(INSERT, google_error(403, **error))
    service.inject(GET, Reply(200, job(error=error, reservation=reservation)))

    with pytest.raises(Rejected, match=fix):
        warehouse.submit(JobRequest(REF, "SELECT 1", reservation))
    assert fix in warehouse.job(REF).error.message


@pytest.mark.parametrize(
    ("reason", "message", "fault"),
    [
        ("backendError", "Retrying may solve the problem.", Fault.TRANSIENT),
        ("jobBackendError", "Retrying may solve the problem.", Fault.TRANSIENT),
        ("jobInternalError", "An internal error occurred.", Fault.TRANSIENT),
        ("jobRateLimitExceeded", "Too many table update operations.", Fault.TRANSIENT),
        ("invalidQuery", "Could not serialize access due to concurrent update", Fault.TRANSIENT),
        ("stopped", "Job execution was cancelled: User requested cancellation", Fault.STOPPED),
        ("stopped", "Job execution was cancelled: Job timed out after 6h", Fault.PERMANENT),
        ("resourcesExceeded", "Resources exceeded during query execution.", Fault.PERMANENT),
        ("invalidQuery", "Unrecognized name: reservation at [1:8]", Fault.PERMANENT),
        ("notFound", "Not found: Table proj:hotel.reservation", Fault.PERMANENT),
        ("unheardOf", "Something new.", Fault.PERMANENT),
    ],
)
def test_a_failed_job_is_classified(warehouse, service, reason, message, fault):
    error = {"reason": reason, "message": message}
    service.inject(GET, Reply(200, job(error=error, reservation=BIG)))

    error = warehouse.job(REF).error

    assert (error.fault, error.message) == (fault, message)


def test_the_verdict_comes_from_the_job_and_not_from_the_wait(warehouse, service):
    service.inject(WAIT, google_error(400, "invalidQuery"))
    service.inject(GET, Reply(200, job()))

    assert warehouse.job(REF, wait_seconds=5).error is None

    (wait,) = service.seen(WAIT)
    assert wait.query["maxResults"] == "0"
    assert 0 < int(wait.query["timeoutMs"]) <= 5000


def test_a_wait_that_is_never_answered_ends_all_the_same(warehouse, service):
    service.inject(WAIT, SILENCE)
    service.inject(GET, Reply(200, job("RUNNING")))

    assert warehouse.job(REF, wait_seconds=0.05).ended_at is None


def test_every_request_about_a_job_names_its_project_and_location(warehouse, service):
    service.inject("", ABSENT, ALWAYS)
    ref = JobRef("other", "asia-east1", "job")

    warehouse.job(ref, wait_seconds=0.05)
    warehouse.cancel(ref)

    assert all(service.seen(kind) for kind in (WAIT, GET, "/cancel"))
    assert service.seen("/projects/other/.*location=asia-east1") == service.seen()


def test_a_job_reports_its_cost_and_reservation(warehouse, service):
    query = {"totalBytesBilled": "2048", "numDmlAffectedRows": "7", "totalSlotMs": "90"}
    done = job(query=query, totalSlotMs="90", reservation_id="admin:EU.big")
    service.inject(GET, Reply(200, done))

    found = warehouse.job(REF)

    assert (found.bytes_billed, found.slot_ms, found.rows_written) == (2048, 90, 7)
    assert found.reservation == BIG
    assert (found.ended_at - found.created_at).total_seconds() == 2


def test_a_script_takes_its_totals_from_itself_and_the_rest_from_its_children(warehouse, service):
    def statement(dataset):
        query = {"totalBytesBilled": "10", "numDmlAffectedRows": "3"}
        child = job(query=query, totalSlotMs="5", reservation_id="admin:EU.big")
        table = {"projectId": "proj", "datasetId": dataset, "tableId": "t"}
        child["configuration"]["query"]["destinationTable"] = table
        return child

    script = job(query={"totalBytesBilled": "30"}, totalSlotMs="15", numChildJobs="3")
    service.inject(GET, Reply(200, script), ALWAYS)
    children = [statement("shop"), statement("shop"), statement("_script1f")]
    service.inject(CHILDREN, Reply(200, {"jobs": children}))
    service.inject(CHILDREN, DENIED)

    listed, unlisted = warehouse.job(REF), warehouse.job(REF)

    assert (listed.bytes_billed, listed.slot_ms, listed.rows_written) == (30, 15, 6)
    assert listed.reservation == BIG
    assert (unlisted.bytes_billed, unlisted.rows_written, unlisted.error) == (30, None, None)


@pytest.mark.parametrize(
    ("field", "written"),
    [
        ({"type": "INTEGER", "mode": "REQUIRED"}, Column("c", "INT64", required=True)),
        ({"type": "BYTES", "maxLength": "8"}, Column("c", "BYTES(8)")),
        ({"type": "BIGNUMERIC", "precision": "40", "scale": "0"}, Column("c", "BIGNUMERIC(40, 0)")),
        ({"type": "RANGE", "rangeElementType": {"type": "DATE"}}, Column("c", "RANGE<DATE>")),
        (
            {"type": "RECORD", "mode": "REPEATED", "fields": [{"name": "to", "type": "BOOLEAN"}]},
            Column("c", "STRUCT", (Column("to", "BOOL"),), repeated=True),
        ),
    ],
)
def test_column_types_are_googlesql(warehouse, service, field, written):
    reference = {"projectId": "proj", "datasetId": "shop", "tableId": "orders"}
    schema = {"fields": [field | {"name": "c"}]}
    view = {"tableReference": reference, "type": "MATERIALIZED_VIEW", "schema": schema}
    service.inject("/projects/proj/datasets/shop/tables/orders", Reply(200, view))

    info = warehouse.describe(TABLE)

    assert (info.type, info.columns) == ("materialized view", (written,))


@pytest.mark.parametrize("reply", [DENIED, Reply(404, b"<html>A proxy's page</html>")])
def test_only_bigquerys_own_word_makes_a_table_absent(warehouse, service, reply):
    service.inject("", reply)

    with pytest.raises(Rejected):
        warehouse.describe(TABLE)


def test_a_name_cannot_reach_another_table(warehouse, service):
    service.inject("", ABSENT)

    warehouse.describe(Target("", "shop", "orders#old?/x"))

    assert service.seen("/tables/orders%23old%3F%2Fx")


@pytest.mark.parametrize(
    ("read", "create"),
    [
        (ABSENT, google_error(409, "duplicate")),
        (DENIED, google_error(409, "duplicate")),
        (DENIED, DENIED),
    ],
)
def test_a_dataset_may_be_raced_for_or_be_unreadable(warehouse, service, read, create):
    service.inject("GET", read)
    service.inject("POST", create)

    warehouse.ensure_dataset(TABLE, "")

    assert [request.method for request in service.seen()] == ["GET", "POST"]


def test_an_absent_dataset_that_may_not_be_created_is_a_rejection(warehouse, service):
    service.inject("GET", ABSENT)
    service.inject("POST", DENIED)

    with pytest.raises(Rejected, match=r"roles/bigquery\.dataEditor"):
        warehouse.ensure_dataset(TABLE, "")


def test_without_any_project_the_setting_is_named(service):
    with pytest.raises(Rejected, match="defaultProject"):
        BigQueryWarehouse("", "").submit(REQUEST)


def test_an_insert_that_takes_too_long_is_unanswered(warehouse, service, monkeypatch, impatient):
    monkeypatch.setattr("sqlbaton.gcp.bigquery._INSERT_SECONDS", 0.01)
    service.inject(INSERT, SILENCE)

    with pytest.raises(Unanswered):
        warehouse.submit(REQUEST)


def test_a_full_queue_of_writers_is_a_passing_failure(warehouse, service):
    message = "Your table exceeded quota for total number of dml jobs writing to a table, "
    error = {"reason": "quotaExceeded", "message": message + "pending + running."}
    service.inject(GET, Reply(200, job(error=error)))

    assert warehouse.job(REF).error.fault is Fault.TRANSIENT


ORDERS = "/projects/proj/datasets/shop/tables/orders"
MASK = [{"name": "projects/p/locations/eu/dataPolicies/mask"}]
SECRET = {"dataGovernanceTags": {"p/class": "secret"}}


def orders(*fields, **properties):
    reference = {"projectId": "proj", "datasetId": "shop", "tableId": "orders"}
    return Reply(200, {"tableReference": reference, "schema": {"fields": fields}, **properties})


def patched(service):
    (request,) = (each for each in service.seen() if each.method == "PATCH")
    return json.loads(request.body)


@pytest.mark.parametrize(
    "mask", [{"dataPolicies": MASK}, {"dataPolicyList": {"dataPolicies": MASK}}]
)
@pytest.mark.parametrize("is_kept", [True, False])
def test_the_guards_of_one_table_can_be_set_on_another(warehouse, service, mask, is_kept):
    email, ssn = ({"name": name, "type": "STRING", "mode": "NULLABLE"} for name in ("email", "ssn"))
    guarded = [email | {"dataPolicies": MASK}, ssn | {"dataGovernanceTagsInfo": SECRET}]
    service.inject(f"GET .*{ORDERS}", orders(email | mask, guarded[1]))
    service.inject(f"GET .*{ORDERS}", orders(email, ssn))
    service.inject(f"PATCH .*{ORDERS}", orders(*guarded) if is_kept else orders(email, ssn))
    notes = Notes(TABLE, columns=warehouse.describe(TABLE).docs)

    with nullcontext() if is_kept else pytest.raises(Rejected, match="guards of email, ssn"):
        warehouse.annotate(notes)

    assert patched(service) == {"schema": {"fields": guarded}}


def test_a_nested_field_is_added_after_the_stored_ones(warehouse, service):
    city = {"name": "city", "type": "STRING", "policyTags": {"names": ["tag"]}}
    home = {"name": "home", "type": "RECORD", "mode": "REPEATED", "fields": [city]}
    service.inject(ORDERS, orders(home), times=2)
    stay = Column("stay", "STRUCT", (Column("days", "RANGE<DATE>", repeated=True),))

    warehouse.annotate(
        Notes(TABLE, structs=(Column("HOME", "STRUCT", (stay, Column("city", "STRING"))),))
    )

    days = {"name": "days", "type": "RANGE", "mode": "REPEATED"}
    days["rangeElementType"] = {"type": "DATE"}
    added = {"name": "stay", "type": "RECORD", "mode": "NULLABLE", "fields": [days]}
    assert patched(service) == {"schema": {"fields": [home | {"fields": [city, added]}]}}


def test_what_forbids_a_change_of_shape_is_described(warehouse, service):
    link = {"referencingColumn": "buyer", "referencedColumn": "id"}
    keys = {"primaryKey": {"columns": ["id"]}, "foreignKeys": [{"columnReferences": [link]}]}
    service.inject(
        ORDERS, orders(tableConstraints=keys, biglakeConfiguration={"tableFormat": "ICEBERG"})
    )

    info = warehouse.describe(TABLE)

    assert (info.key_columns, info.is_iceberg) == (("id", "buyer"), True)


def test_grants_are_read_with_their_conditions(warehouse, service):
    viewer = {"role": "roles/bigquery.dataViewer", "members": ["group:a@example.com"]}
    bindings = [viewer, viewer | {"condition": {"expression": "true"}}]
    service.inject(f"POST .*{ORDERS}:getIamPolicy", Reply(200, {"bindings": bindings}))
    service.inject(f"POST .*{ORDERS}:getIamPolicy", DENIED)

    assert [grant.is_conditional for grant in warehouse.grants(TABLE)] == [False, True]
    with pytest.raises(Rejected):
        warehouse.grants(TABLE)


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [(Reply(200, job()), False), (google_error(400, "invalidQuery", "Sampling is refused."), True)],
)
def test_policies_that_cannot_be_listed_show_in_a_dry_run(warehouse, service, sampling, expected):
    service.inject("GET .*/rowAccessPolicies", DENIED)
    service.inject(INSERT, sampling)
    service.inject(r"GET .*/data\?", Reply(200, {}))

    assert warehouse.may_have_row_policies(TABLE, "TRUE") is expected

    (sent,) = (json.loads(each.body)["configuration"] for each in service.seen(INSERT))
    assert sent["dryRun"]
    assert "TABLESAMPLE" in sent["query"]["query"]
