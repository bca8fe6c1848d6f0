# Waits until a Kubernetes cluster is usable, and watches that it stays so.

variable "stable_for" {
  description = "How long everything must hold without a break."
  default     = "30s"
}

variable "timeout" {
  description = "How long to wait."
  default     = "45m"
}

variable "min_nodes" {
  description = "The fewest nodes that make a cluster. 0 suits a control plane without kubelets."
  type        = number
  default     = 1
}

variable "api_budget" {
  description = "How long the API server, or one aggregated API, may be out of service in all."
  default     = "2s"
}

variable "node_budget" {
  description = "How long one node may be not ready in all. An upgrade restarts each."
  default     = "30m"
}

variable "blind_budget" {
  description = "How long a monitor may be unable to look in all, as when the only API server restarts."
  default     = "1m"
}

variable "allow" {
  description = "Known faults that the monitors count as flakes, by name. Each has the attributes of an allow block."
  type = map(object({
    match   = string
    link    = string
    expires = string
    longest = optional(string)
    when    = optional(list(string))
  }))
  default = {}
}

ready {
  stable_for = var.stable_for
  timeout    = var.timeout

  kube_api "api" {}

  # A live server always has some, but saved objects often leave them out.
  kubernetes "apiservices" {
    resource   = "apiservices.apiregistration.k8s.io"
    min_count  = 0
    conditions = { Available = "True" }
  }

  kubernetes "nodes" {
    resource   = "nodes"
    min_count  = var.min_nodes
    conditions = { Ready = "True" }
  }

  kubernetes "deployments" {
    resource  = "deployments.apps"
    namespace = "kube-system"
    min_count = 0
    assert    = <<-CEL
      [self.?status.?replicas, self.?status.?updatedReplicas, self.?status.?availableReplicas]
        .all(count, count.orValue(0) == self.spec.replicas)
    CEL
    message   = <<-CEL
      "wants %d replicas and has %d: %d updated, %d available".format([
        self.spec.replicas, self.?status.?replicas.orValue(0),
        self.?status.?updatedReplicas.orValue(0), self.?status.?availableReplicas.orValue(0)])
    CEL
  }

  kubernetes "daemonsets" {
    resource  = "daemonsets.apps"
    namespace = "kube-system"
    min_count = 0
    assert    = <<-CEL
      has(self.status.observedGeneration) &&
      [self.status.?updatedNumberScheduled, self.status.?numberAvailable]
        .all(count, count.orValue(0) == self.status.desiredNumberScheduled)
    CEL
    message   = <<-CEL
      "wants %d pods: %d updated, %d available".format([
        self.status.desiredNumberScheduled,
        self.status.?updatedNumberScheduled.orValue(0), self.status.?numberAvailable.orValue(0)])
    CEL
  }
}

monitor "api" {
  budget       = var.api_budget
  blind_budget = var.blind_budget

  kube_api "api" {}

  dynamic "allow" {
    for_each = var.allow
    labels   = [allow.key]
    content {
      match   = allow.value.match
      link    = allow.value.link
      expires = allow.value.expires
      longest = allow.value.longest
      when    = allow.value.when
    }
  }
}

monitor "nodes" {
  budget         = var.node_budget
  blind_budget   = var.blind_budget
  require_reason = true

  kubernetes "nodes" {
    resource   = "nodes"
    min_count  = var.min_nodes
    conditions = { Ready = "True" }
  }

  dynamic "allow" {
    for_each = var.allow
    labels   = [allow.key]
    content {
      match   = allow.value.match
      link    = allow.value.link
      expires = allow.value.expires
      longest = allow.value.longest
      when    = allow.value.when
    }
  }
}
