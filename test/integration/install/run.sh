#!/usr/bin/env bash
# Installs from an archive and from a clone, and uses each away from the source.
set -euo pipefail
cd "$(dirname "$0")/../../.."
scripts/need apt make git bash-completion

exec go test -tags integration -count=1 -timeout 30m ./test/integration/install "$@"
