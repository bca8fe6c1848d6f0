#!/usr/bin/env bash
# The real server, with real git and a stand-in for GitHub: pull requests, trust, outages, and kill -9 around slots.
set -euo pipefail
cd "$(dirname "$0")"
command -v git >/dev/null || ../../../scripts/need apt git
exec go test -tags integration -count=1 -parallel 8 "$@" .
