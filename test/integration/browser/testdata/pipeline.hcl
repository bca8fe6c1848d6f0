job "upgrade" {
  matrix = { release = ["good", "bad"] }
  env    = { RELEASE = matrix.release }

  cluster {
    provider = "local"
    nodes "member" { count = 2 }
  }

  install "service" {
    on  = "member"
    run = "touch up"
  }

  ready {
    stable_for = "200ms"
    command "up" {
      on       = "member"
      run      = "test -e up"
      interval = "100ms"
    }
  }

  # The upgrade takes the service down until the monitor has seen it twice.
  monitor "reads" {
    budget = "10m"
    command "up" {
      run     = "if test -e $SHARED_DIR/down; then echo >>$SHARED_DIR/down; echo '<i>no leader</i>'; exit 1; fi"
      timeout = "1m"
    }
  }

  upgrade "service" {
    run = "touch $SHARED_DIR/down; until test $(wc -l <$SHARED_DIR/down) -ge 2; do sleep 0.1; done; mv $SHARED_DIR/down $SHARED_DIR/seen"
  }

  suite "e2e" { script = "e2e.sh" }

  suite "balancer" {
    requires = ["load_balancer"]
    run      = "true"
  }
}

job "many-tests" {
  suite "generated" {
    run = <<-EOT
      { echo '<testsuite>'; seq 50000 | sed 's|.*|<testcase name="[sig-network] Services should keep endpoint number & reachable during an upgrade"/>|'; echo '</testsuite>'; } >"$ARTIFACT_DIR/junit.xml"
    EOT
  }
}
