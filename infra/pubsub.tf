locals {
  subscribers = { for name, function in local.functions : function.topic => name if function.topic != null }

  publish_grants = merge([
    for name, function in local.functions : {
      for topic in function.publishes : "${name} ${topic}" => { function = name, topic = topic }
    }
  ]...)

  # A new project may lack this account, so `make deploy` creates it.
  pubsub_agent = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_topic" "topic" {
  for_each = local.subscribers

  project = local.project
  name    = "${var.prefix}-${each.key}"
  labels  = local.labels
}

resource "google_pubsub_topic_iam_member" "publisher" {
  for_each = local.publish_grants

  project = local.project
  topic   = google_pubsub_topic.topic[each.value.topic].name
  role    = "roles/pubsub.publisher"
  member  = google_service_account.account[each.value.function].member
}

resource "google_pubsub_subscription" "push" {
  for_each = local.subscribers

  project = local.project
  name    = "${var.prefix}-${each.key}"
  topic   = google_pubsub_topic.topic[each.key].id
  labels  = local.labels

  # This is also the push's timeout, so it must outlast the function's.
  ack_deadline_seconds       = local.functions[each.value].timeout_seconds + 30
  message_retention_duration = "86400s"

  expiration_policy {
    ttl = "" # Never, however long it is idle.
  }

  retry_policy {
    minimum_backoff = "2s"
    maximum_backoff = "60s"
  }

  dead_letter_policy {
    dead_letter_topic     = google_pubsub_topic.dead.id
    max_delivery_attempts = 10
  }

  push_config {
    push_endpoint = "${local.urls[each.value]}/"

    oidc_token {
      service_account_email = google_service_account.account["pubsub"].email
      audience              = local.urls[each.value]
    }
  }

  depends_on = [google_cloud_run_v2_service_iam_member.caller, google_service_account_iam_member.pubsub_tokens]
}

resource "google_service_account_iam_member" "pubsub_tokens" {
  service_account_id = google_service_account.account["pubsub"].name
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.pubsub_agent

  depends_on = [google_pubsub_topic.topic]
}

# Dead letters are for diagnosis only: the tick and the poll send again whatever still matters.
resource "google_pubsub_topic" "dead" {
  project = local.project
  name    = "${var.prefix}-dead-letters"
  labels  = local.labels
}

resource "google_pubsub_subscription" "dead" {
  project = local.project
  name    = "${var.prefix}-dead-letters"
  topic   = google_pubsub_topic.dead.id
  labels  = local.labels

  expiration_policy {
    ttl = ""
  }
}

resource "google_pubsub_topic_iam_member" "dead" {
  project = local.project
  topic   = google_pubsub_topic.dead.name
  role    = "roles/pubsub.publisher"
  member  = local.pubsub_agent
}

resource "google_pubsub_subscription_iam_member" "dead" {
  for_each = local.subscribers

  project      = local.project
  subscription = google_pubsub_subscription.push[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = local.pubsub_agent
}
