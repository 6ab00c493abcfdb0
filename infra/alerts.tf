# Alerts watch counts. A policy that matches log entries would send only 20 notifications a day, so
# one noisy failure would hide the others.

locals {
  services       = formatlist("\"%s-%s\"", var.prefix, keys(local.functions))
  from_functions = "resource.labels.service_name=(${join(" OR ", local.services)})"

  # Each value of `by` has its own incident, which is open while a window has more than `limit`
  # entries. With `fewer`, as for the tick, the incident is open while a window has fewer.
  alert_defaults = {
    resource = "cloud_run_revision"
    by       = ["resource.label.service_name"]
    window   = "3600s"
    limit    = 0
    fewer    = false
    logs     = null # A filter of the log entries to count.
    metric   = null # Without `logs`, a filter of one of Google's own metrics.
  }

  event_alerts = {
    for event, title in local.table.alerts : event => {
      title = title
      logs  = "${local.from_functions} AND jsonPayload.event=\"${event}\" AND severity>=ERROR"
      by    = ["resource.label.service_name", "metric.label.schedule", "metric.label.commit"]
    }
  }

  # Failures for which SQLBaton logs no ERROR entry.
  silent_alerts = {
    "run.skipped" = {
      title = "A schedule was skipped, as its last run has not ended"
      logs  = "${local.from_functions} AND jsonPayload.event=\"run.ended\" AND jsonPayload.status=\"skipped\""
      by    = ["metric.label.schedule"]
    }
    "timer.failed" = {
      title    = "A schedule, the tick or the poll could not start"
      resource = "cloud_scheduler_job"
      logs     = "resource.labels.job_id=~\"^${var.prefix}-(schedule-.+|tick|poll)$\" AND severity>=ERROR"
      by       = ["resource.label.job_id"]
      limit    = 1 # The first retry may succeed.
    }
    "tick" = {
      title  = "The tick has stopped, so long jobs are not seen to end"
      logs   = "resource.labels.service_name=\"${var.prefix}-${local.table.tick.function}\" AND httpRequest.requestUrl:\"${local.table.tick.path}\" AND httpRequest.status=204"
      window = "600s"
      limit  = 1
      fewer  = true
    }
    "requests.failed" = {
      title  = "A function keeps failing, timing out or running out of memory"
      metric = "metric.type=\"run.googleapis.com/request_count\" AND metric.labels.response_code_class=\"5xx\" AND resource.labels.service_name=one_of(${join(", ", local.services)})"
      limit  = 4
    }
    "dead.letters" = {
      title    = "A message could not be delivered"
      resource = "pubsub_subscription"
      metric   = "metric.type=\"pubsub.googleapis.com/subscription/dead_letter_message_count\" AND resource.labels.subscription_id=one_of(${join(", ", formatlist("\"%s-%s\"", var.prefix, keys(local.subscribers)))})"
      by       = ["resource.label.subscription_id"]
    }
  }

  alerts         = { for name, alert in merge(local.event_alerts, local.silent_alerts) : name => merge(local.alert_defaults, alert) }
  alert_channels = concat([for channel in google_monitoring_notification_channel.email : channel.name], tolist(var.alert_channels))
}

resource "google_monitoring_notification_channel" "email" {
  for_each = var.alert_emails

  project      = local.project
  display_name = "${var.prefix}: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }
}

resource "google_logging_metric" "count" {
  for_each = { for name, alert in local.alerts : name => alert if alert.logs != null }

  project = local.project
  name    = "${var.prefix}-${replace(each.key, ".", "-")}"
  filter  = "resource.type=\"${each.value.resource}\" AND ${each.value.logs}"

  label_extractors = { commit = "EXTRACT(jsonPayload.commit)", schedule = "EXTRACT(jsonPayload.schedule)" }

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = "INT64"

    labels {
      key = "commit"
    }
    labels {
      key = "schedule"
    }
  }
}

# Monitoring refuses a policy until its metric is visible, which can take some minutes. This
# wait runs while the functions are built.
resource "terraform_data" "metrics_known" {
  triggers_replace = [for metric in google_logging_metric.count : metric.name]

  provisioner "local-exec" {
    command = "sleep 300"
  }
}

resource "google_monitoring_alert_policy" "policy" {
  for_each = local.alerts

  project               = local.project
  display_name          = "${var.prefix}: ${each.value.title}"
  combiner              = "OR"
  severity              = "ERROR"
  user_labels           = local.labels
  notification_channels = local.alert_channels

  conditions {
    display_name = each.value.title

    condition_threshold {
      filter = join(" AND ", [
        "resource.type=\"${each.value.resource}\"",
        each.value.logs == null ? each.value.metric : "metric.type=\"logging.googleapis.com/user/${google_logging_metric.count[each.key].name}\"",
      ])
      comparison              = each.value.fewer ? "COMPARISON_LT" : "COMPARISON_GT"
      threshold_value         = each.value.limit
      evaluation_missing_data = each.value.fewer ? "EVALUATION_MISSING_DATA_ACTIVE" : "EVALUATION_MISSING_DATA_INACTIVE"
      duration                = "60s" # The least that evaluation_missing_data allows.

      aggregations {
        alignment_period     = each.value.window
        per_series_aligner   = "ALIGN_SUM"
        cross_series_reducer = "REDUCE_SUM"
        group_by_fields      = each.value.by
      }
    }
  }

  documentation {
    mime_type = "text/markdown"
    content = join(" ", compact([
      "Run `sqlbaton doctor --remote ${local.urls["api"]}`.",
      each.value.logs == null ? "" : "The Logs Explorer finds the entries by `${google_logging_metric.count[each.key].filter}`.",
    ]))
  }

  dynamic "alert_strategy" {
    for_each = length(local.alert_channels) > 0 ? ["remind daily"] : []

    content {
      notification_channel_strategy {
        notification_channel_names = local.alert_channels
        renotify_interval          = "86400s"
      }
    }
  }

  # Wait for the tick's job too, or the tick's alert would fire during the first deploy.
  depends_on = [terraform_data.metrics_known, google_cloud_scheduler_job.tick]
}
