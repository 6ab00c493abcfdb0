locals {
  source_archive = coalesce(var.source_archive, "${path.module}/../build/functions.zip")
}

resource "google_storage_bucket" "code" {
  project                     = local.project
  name                        = "${var.project_id}-${var.prefix}-code"
  location                    = var.region
  labels                      = local.labels
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true
}

# Named for its content: a function is built again only when the name changes.
resource "google_storage_bucket_object" "code" {
  bucket = google_storage_bucket.code.name
  name   = "${filesha256(local.source_archive)}.zip"
  source = local.source_archive

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_project_iam_member" "build" {
  for_each = toset(["roles/artifactregistry.writer", "roles/logging.logWriter"])

  project = local.project
  role    = each.key
  member  = google_service_account.account["build"].member
}

# Google copies the archive to a bucket that Google creates, and builds from there.
resource "google_project_iam_member" "build_source" {
  project = local.project
  role    = "roles/storage.objectViewer"
  member  = google_service_account.account["build"].member

  condition {
    title = "function sources"
    expression = join(" || ", [
      for bucket in ["gcf-v2-sources-", "gcf-v2-uploads-", "run-sources-"] :
      "resource.name.startsWith(\"projects/_/buckets/${bucket}\")"
    ])
  }
}

# A new grant usually takes two minutes to work, and a function's build does not retry.
resource "terraform_data" "build_access" {
  triggers_replace = google_service_account.account["build"].unique_id

  provisioner "local-exec" {
    command = "sleep 120"
  }

  depends_on = [google_project_iam_member.build, google_project_iam_member.build_source]
}
