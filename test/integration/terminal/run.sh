#!/usr/bin/env bash
# The live view of a real run, in a real tmux.
set -euo pipefail
cd "$(dirname "$0")"
command -v tmux >/dev/null || ../../../scripts/need apt tmux
go test -tags integration -count=1 "$@" .
