resource "google_cloud_scheduler_job" "tick" {
  project          = local.project
  region           = var.region
  name             = "${var.prefix}-tick"
  description      = "Wakes unfinished runs. While it is paused, no long job is seen to end, and no table to change."
  schedule         = local.table.tick.cron
  time_zone        = "Etc/UTC"
  attempt_deadline = "60s"

  http_target {
    http_method = "POST"
    uri         = "${local.urls[local.table.tick.function]}${local.table.tick.path}"

    oidc_token {
      service_account_email = google_service_account.account["tick"].email
      audience              = local.urls[local.table.tick.function]
    }
  }

  depends_on = [google_cloud_run_v2_service_iam_member.caller]
}

resource "google_cloud_scheduler_job" "poll" {
  project     = local.project
  region      = var.region
  name        = "${var.prefix}-poll"
  description = "Looks for a push whose webhook was lost."
  schedule    = local.table.poll.cron
  time_zone   = "Etc/UTC"

  pubsub_target {
    topic_name = google_pubsub_topic.topic[local.table.poll.topic].id
    data       = base64encode(jsonencode(local.table.poll.message))
  }

  depends_on = [google_pubsub_subscription.push]
}

# Each release creates the jobs of its own schedules. Scheduler's roles can be granted only on a
# whole project.
resource "google_project_iam_member" "schedules" {
  for_each = local.schedulers

  project = local.project
  role    = google_project_iam_custom_role.role["${var.project_id} schedules"].name
  member  = google_service_account.account[each.key].member
}

resource "google_service_account_iam_member" "schedules" {
  for_each = local.schedulers

  service_account_id = google_service_account.account["schedules"].name
  role               = "roles/iam.serviceAccountUser"
  member             = google_service_account.account[each.key].member
}
