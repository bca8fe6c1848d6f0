#!/usr/bin/env bash
# Kills, signals and starves the real orchestrator, on the local provider.
set -euo pipefail
cd "$(dirname "$0")"
exec go test -tags integration -count=1 "$@" .
