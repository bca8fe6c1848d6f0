# The same pipeline as server.hcl, run by workers. `orchestrator serve` and `orchestrator worker` both read this file.

variable "temporal" { default = "127.0.0.1:7233" }

fleet {
  database_env = "FLEET_DATABASE" # postgres://USER:PASSWORD@HOST/NAME
  key_env      = "FLEET_KEY"      # from `openssl rand -hex 32`

  temporal { address = var.temporal }
}

provider "local" { capacity = 2 }

source "demo" { folder = "pipeline" }
