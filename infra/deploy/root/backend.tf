# The build copies this folder's files into infra/. The module has no backend or provider of its
# own, so that other configurations can include it.

terraform {
  backend "gcs" {}
}

provider "google" {
  # Google limits how many service accounts are made in a minute. The provider retries this long.
  request_timeout = "300s"
}
