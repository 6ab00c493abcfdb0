"""The Google services that SQLBaton calls."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Service:
    """A Google API, and the roles that SQLBaton needs to call it."""

    title: str
    host: str
    emulator_variable: str
    roles: str

    @property
    def endpoint(self) -> str:
        return f"https://{self.host}"


STORAGE = Service(
    "Cloud Storage",
    "storage.googleapis.com",
    "STORAGE_EMULATOR_HOST",
    "roles/storage.objectUser on the bucket",
)
PUBSUB = Service(
    "Pub/Sub",
    "pubsub.googleapis.com",
    "PUBSUB_EMULATOR_HOST",
    "roles/pubsub.publisher on the topic",
)
BIGQUERY = Service(
    "BigQuery",
    "bigquery.googleapis.com",
    "BIGQUERY_EMULATOR_HOST",
    "roles/bigquery.jobUser on the project that runs the jobs, roles/bigquery.dataEditor where "
    "it writes, and roles/bigquery.dataViewer where it reads",
)
SCHEDULER = Service(
    "Cloud Scheduler",
    "cloudscheduler.googleapis.com",
    "SCHEDULER_EMULATOR_HOST",
    "roles/cloudscheduler.admin on the project, and roles/iam.serviceAccountUser on the account "
    "that the schedules call as",
)
SECRET_MANAGER = Service(
    "Secret Manager",
    "secretmanager.googleapis.com",
    "SECRET_MANAGER_EMULATOR_HOST",
    "roles/secretmanager.secretAccessor on the secret",
)

# Only `doctor` and `import dataform` call the rest, and only to read.
BILLING = Service(
    "Cloud Billing",
    "cloudbilling.googleapis.com",
    "BILLING_EMULATOR_HOST",
    "roles/browser on the project",
)
DATAFORM = Service(
    "Dataform",
    "dataform.googleapis.com",
    "DATAFORM_EMULATOR_HOST",
    "roles/dataform.viewer on the repository",
)
DRIVE = Service(
    "Google Drive",
    "www.googleapis.com",
    "DRIVE_EMULATOR_HOST",
    "access to the file",
)
ORG_POLICY = Service(
    "Organization Policy",
    "orgpolicy.googleapis.com",
    "ORG_POLICY_EMULATOR_HOST",
    "roles/orgpolicy.policyViewer on the project",
)
RESERVATIONS = Service(
    "BigQuery Reservation",
    "bigqueryreservation.googleapis.com",
    "BIGQUERY_RESERVATION_EMULATOR_HOST",
    "roles/bigquery.resourceViewer on the reservation's project",
)
RESOURCE_MANAGER = Service(
    "Resource Manager",
    "cloudresourcemanager.googleapis.com",
    "RESOURCE_MANAGER_EMULATOR_HOST",
    "roles/viewer on the project",
)
SERVICE_USAGE = Service(
    "Service Usage",
    "serviceusage.googleapis.com",
    "SERVICE_USAGE_EMULATOR_HOST",
    "roles/serviceusage.serviceUsageViewer on the project",
)
