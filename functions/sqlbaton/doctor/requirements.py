"""What a deployment needs of a project. A wheel lacks infra/, so a test keeps the two in step."""

APIS = tuple(
    f"{name}.googleapis.com"
    for name in (
        "artifactregistry",
        "bigquery",
        "cloudbuild",
        "cloudfunctions",
        "cloudresourcemanager",
        "cloudscheduler",
        "iam",
        "logging",
        "monitoring",
        "pubsub",
        "run",
        "secretmanager",
        "storage",
    )
)

DEPLOYER = "sqlbaton-deployer"
DEPLOYER_ROLES = (
    "roles/bigquery.dataOwner",
    "roles/cloudfunctions.admin",
    "roles/cloudscheduler.admin",
    "roles/iam.roleAdmin",
    "roles/iam.serviceAccountAdmin",
    "roles/iam.serviceAccountUser",
    "roles/logging.configWriter",
    "roles/logging.logWriter",
    "roles/monitoring.editor",
    "roles/pubsub.admin",
    "roles/resourcemanager.projectIamAdmin",
    "roles/run.admin",
    "roles/secretmanager.admin",
    "roles/serviceusage.serviceUsageAdmin",
    "roles/storage.admin",
)

BIGQUERY_FUNCTIONS = ("worker", "tasks")

# Cloud Run refuses a function whose instances, all running, would exceed the region's quota.
LARGEST_FUNCTION_CPUS = 10
LARGEST_FUNCTION_GIB = 32
