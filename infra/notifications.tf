# A project names its own notifications, so their secrets are not made here. The notifier may read
# only the secrets that users create with this prefix.
resource "google_project_iam_member" "notification_addresses" {
  for_each = { for name, function in local.table.functions : name => function.addresses if can(function.addresses) }

  project = local.project
  role    = "roles/secretmanager.secretAccessor"
  member  = google_service_account.account[each.key].member

  condition {
    title = "${var.prefix} notification addresses"
    # A condition knows a secret's project only by its number.
    expression = "resource.name.startsWith(\"projects/${data.google_project.this.number}/secrets/${var.prefix}-${each.value}\")"
  }
}
