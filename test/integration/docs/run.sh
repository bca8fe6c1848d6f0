#!/bin/sh
# Validates the pipelines in the manual and the examples. It needs the plugins on PATH, and no service.
set -eu
cd "$(dirname "$0")"
exec go test -tags integration -count=1 .
