# Every job waits at its gate until the test makes the file that $OPEN names.
job "upgrade-from-the-previous-release" {
  matrix = { n = [for n in range(8) : "v${n}"] }
  env    = { N = matrix.n }

  ready {
    stable_for = "0s"
    command "health" {
      run      = "test -e \"$OPEN\" || { printf '\\033[2J\\033]2;hijacked\\007 日本語 has no leader yet, and goes on about it'; exit 1; }"
      timeout  = "1m"
      interval = "500ms"
    }
  }

  suite "e2e" { run = "printf '\\033[31mlast words\\n'; test $N != v3" }
}
