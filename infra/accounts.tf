locals {
  # One for each function, one for builds, and three that Google uses to call the functions.
  accounts = concat(keys(local.functions), ["build", "pubsub", "schedules", "tick"])

  job_projects = coalesce(var.job_projects, toset([var.project_id]))
  schedulers   = { for name, function in local.functions : name => function.schedules if function.schedules != null }

  # A custom role can be granted only in the project that defines it.
  bigquery_roles = {
    jobs         = local.job_projects
    reservations = var.reservation_projects
    tagging      = toset([for data in var.writable_data : split(".", data)[0] if length(var.policy_tag_projects) > 0])
    taxonomies   = var.policy_tag_projects
  }
  role_projects = merge({ for role in keys(local.table.roles) : role => toset([var.project_id]) }, local.bigquery_roles)
  roles = merge([
    for role, projects in local.role_projects : {
      for project in projects : "${project} ${role}" => { project = project, role = role }
    }
  ]...)
}

resource "google_service_account" "account" {
  for_each = toset(local.accounts)

  project      = local.project
  account_id   = "${var.prefix}-${each.key}"
  display_name = "SQLBaton ${each.key} (${var.prefix})"
}

resource "google_project_iam_custom_role" "role" {
  for_each = local.roles

  project     = each.value.project
  role_id     = replace("${var.prefix}_${each.value.role}", "-", "_")
  title       = "SQLBaton ${each.value.role} (${var.prefix})"
  permissions = local.table.roles[each.value.role]

  depends_on = [google_project_service.api]
}
