# Runs a toy pipeline on a schedule, with a dashboard. Start it with `orchestrator serve server.hcl`.

listen    = "127.0.0.1:8080"
retention = "1d"

# Three jobs share two places, so the dashboard has a queue to show.
provider "local" { capacity = 2 }

# Edit a file in this folder while the server runs, and it plans again.
source "demo" { folder = "pipeline" }
