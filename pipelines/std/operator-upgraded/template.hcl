# Holds a job back until an add-on operator says that its upgrade is over.

variable "resource" {
  description = "The operator's own resource, such as kubevirts.kubevirt.io."
  type        = string
}

variable "version" {
  description = "The version that each object must report."
  type        = string

  validation {
    condition     = var.version != ""
    error_message = "Name the version that the operator is upgraded to."
  }
}

variable "namespace" {
  description = "Where the objects are. Empty looks everywhere."
  default     = ""
}

variable "names" {
  description = "The objects that must exist and report the version. Empty takes all, and needs one."
  type        = list(string)
  default     = []
}

variable "fields" {
  description = "The fields of the status that must hold the version."
  type        = list(string)
  default     = ["observedVersion", "operatorVersion", "targetVersion"]

  validation {
    condition     = length(var.fields) > 0
    error_message = "Name at least one field."
  }
}

variable "conditions" {
  description = "Conditions that each object must have too, such as { Available = \"True\" }."
  type        = map(string)
  default     = {}
}

variable "run" {
  description = "Shell text that starts the upgrade. By default an earlier upgrade step has done so."
  default     = "echo waiting for the operator"
}

variable "stable_for" {
  description = "How long the version must be reported without a break."
  default     = "10s"
}

variable "timeout" {
  description = "How long to wait."
  default     = "30m"
}

locals {
  # JSON strings and lists are CEL too.
  fields  = jsonencode(var.fields)
  version = jsonencode(var.version)
}

upgrade "operator" {
  run = var.run

  until {
    stable_for = var.stable_for
    timeout    = var.timeout

    kubernetes "version" {
      resource   = var.resource
      namespace  = var.namespace
      names      = var.names
      conditions = var.conditions
      assert     = "${local.fields}.all(field, self.?status[?field].orValue('') == ${local.version})"
      message    = <<-CEL
        ${local.fields}.filter(field, self.?status[?field].orValue("") != ${local.version})
          .map(field, "%s is %s".format([field, self.?status[?field].orValue("not set")])).join(", ") +
        ", and the target is " + ${local.version}
      CEL
    }
  }
}
