variable "stable_for" { default = "30s" }

ready {
  stable_for = var.stable_for
  kube_api "api" {}
}
