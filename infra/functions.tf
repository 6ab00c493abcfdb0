locals {
  # Known before the functions exist, which lets the API and the compiler name each other.
  urls = {
    for name in keys(local.functions) :
    name => "https://${var.prefix}-${name}-${data.google_project.this.number}.${var.region}.run.app"
  }

  # Some values are spelled out, because the provider can fail on one that is unknown at plan time.
  variables = {
    SQLBATON_PROJECT           = var.project_id
    SQLBATON_REGION            = var.region
    SQLBATON_PREFIX            = var.prefix
    SQLBATON_BUCKET            = google_storage_bucket.state.name
    SQLBATON_REPOSITORY        = var.repository
    SQLBATON_BRANCH            = var.branch
    SQLBATON_FOLDER            = coalesce(var.folder, ".")
    SQLBATON_PROFILE           = var.profile == null ? "" : var.profile
    SQLBATON_API_URL           = local.urls["api"]
    SQLBATON_COMPILER_URL      = local.urls["compiler"]
    SQLBATON_SCHEDULER_ACCOUNT = "${google_service_account.account["schedules"].account_id}@${var.project_id}.iam.gserviceaccount.com"
  }
  secret_names = { for key, secret in google_secret_manager_secret.secret : key => "projects/${var.project_id}/secrets/${secret.secret_id}" }

  # Empty text is sent as YAML's '', so that it is not taken for a variable that is not set.
  parameters = { for name, value in var.parameters : "SQLBATON_PARAMETER_${name}" => coalesce(value, "''") }

  calls = concat(
    flatten([for name, function in local.functions : [for callee in function.calls : { account = name, function = callee }]]),
    [for name in values(local.subscribers) : { account = "pubsub", function = name }],
    [for name in distinct(values(local.schedulers)) : { account = "schedules", function = name }],
    [{ account = "tick", function = local.table.tick.function }],
  )
}

locals {
  function_settings = {
    for name, function in local.functions : name => {
      project       = local.project
      region        = var.region
      name          = "${var.prefix}-${name}"
      labels        = local.labels
      runtime       = local.table.runtime
      entry_point   = name
      builder       = google_service_account.account["build"].name
      bucket        = google_storage_bucket_object.code.bucket
      object        = google_storage_bucket_object.code.name
      account       = google_service_account.account[name].email
      size          = function
      ingress       = function.public && !var.public_webhook ? "ALLOW_INTERNAL_ONLY" : var.ingress
      vpc_connector = var.vpc_connector

      variables = merge(
        {
          # For the Functions Framework: one process, with a thread for each request.
          WORKERS = 1
          THREADS = function.concurrency
          # Otherwise the framework captures standard output and rewrites the log lines.
          LOG_EXECUTION_ID = "false"
          XDG_CACHE_HOME   = "/tmp"
        },
        { for variable in function.variables : variable => local.variables[variable] },
        { for variable, secret in function.secrets : "${variable}_NAME" => local.secret_names[secret] },
        function.parameters ? local.parameters : {},
      )
    }
  }

  deployed = merge(
    { webhook = module.first_function.function },
    { for name, each in module.function : name => each.function },
  )
}

# The first function of a region makes Google's source bucket and image repository. Functions that
# are created together race to make them, and all but one fail.
module "first_function" {
  source   = "./function"
  function = local.function_settings["webhook"]

  depends_on = [terraform_data.build_access]
}

module "function" {
  source   = "./function"
  for_each = setsubtract(keys(local.functions), ["webhook"])
  function = local.function_settings[each.key]

  depends_on = [module.first_function]
}

resource "google_cloud_run_v2_service_iam_member" "caller" {
  for_each = { for call in local.calls : "${call.account} ${call.function}" => call }

  project  = local.project
  location = var.region
  name     = local.deployed[each.value.function].name
  role     = "roles/run.invoker"
  member   = google_service_account.account[each.value.account].member
}

resource "google_cloud_run_v2_service_iam_member" "operator" {
  for_each = var.operators

  project  = local.project
  location = var.region
  name     = local.deployed["api"].name
  role     = "roles/run.invoker"
  member   = each.key
}
