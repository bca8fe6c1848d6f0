#!/usr/bin/env bash
# Builds the provider of docs/providers/writing.md in a module of its own.
set -euo pipefail
cd "$(dirname "$0")/../../.."

exec go test -tags integration -count=1 ./test/integration/plugin "$@"
