resource "google_sql_database_instance" "berth" {
  project          = var.project
  name             = var.name
  region           = var.region
  database_version = "POSTGRES_17"

  settings {
    edition                     = "ENTERPRISE"
    tier                        = var.database_tier
    availability_type           = var.highly_available ? "REGIONAL" : "ZONAL"
    deletion_protection_enabled = true
    # Only Cloud SQL's connectors, which check IAM, may connect.
    connector_enforcement = "REQUIRED"

    ip_configuration {
      ssl_mode = "ENCRYPTED_ONLY"
    }
    backup_configuration {
      enabled                        = true
      point_in_time_recovery_enabled = true
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_sql_database" "berth" {
  project  = var.project
  instance = google_sql_database_instance.berth.name
  name     = "berth"
  # Destroying it would go round the instance's protection.
  deletion_policy = "ABANDON"
}

resource "google_sql_user" "berth" {
  project             = var.project
  instance            = google_sql_database_instance.berth.name
  name                = "berth"
  password_wo         = var.database_password
  password_wo_version = var.secrets_version
  deletion_policy     = "ABANDON"
}

resource "google_project_iam_member" "database" {
  project = var.project
  role    = "roles/cloudsql.client"
  member  = google_service_account.berth.member
}
