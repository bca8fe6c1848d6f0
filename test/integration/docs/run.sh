#!/bin/sh
# Checks the manual and the examples against the built programs. It needs no service.
set -eu
cd "$(dirname "$0")"
../../../scripts/need apt python3 curl
exec go test -tags integration -count=1 "$@" .
