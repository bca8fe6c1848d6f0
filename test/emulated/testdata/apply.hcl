variable "url" { type = string }

secret "token" { env = "TOKEN" }

job "upgrade" {
  cluster {
    nodes "member" { count = 2 }
  }

  install "service" {
    on  = "member"
    run = "sleep 1000 & echo 1 >version"
  }

  ready {
    stable_for = "1s"

    command "installed" {
      on      = "member"
      run     = "test -s version"
      timeout = "1m"
    }
  }

  monitor "health" {
    blind_budget = "10m"

    http "health" {
      url     = var.url
      timeout = "1m"
    }
  }

  suite "secret" {
    secrets = { SECRET = "token" }
    run     = <<-EOT
      echo "token: $SECRET"
      printf %s "$SECRET" | base64 | tee "$ARTIFACT_DIR/encoded"
      echo '<testsuite><testcase name="works"/></testsuite>' >"$ARTIFACT_DIR/junit.xml"
      echo yes >>waiting
      until [ -e go-on ]; do sleep 0.2; done
    EOT
  }
}

job "broken" {
  suite "broken" { run = "echo fails on purpose; exit 1" }
}
