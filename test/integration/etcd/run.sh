#!/usr/bin/env bash
# The example builds etcd itself, and runs it on the local provider.
set -euo pipefail
cd "$(dirname "$0")/../../.."

exec go test -tags integration -count=1 -timeout 20m ./test/integration/etcd "$@"
