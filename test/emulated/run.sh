#!/usr/bin/env bash
# Runs the archives of other architectures under QEMU's user-mode emulation, beside this machine's build in bin/.
# usage: run.sh ARCHIVE...
set -euo pipefail
(($#)) || { echo "usage: $0 dist/orchestrator-VERSION-linux-ARCH.tar.gz..." >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for archive in "$@"; do tar -xzf "$archive" -C "$work"; done

cd "$(dirname "$0")/../.."
scripts/need apt qemu-user
UNPACKED=$work PATH="$PWD/bin:$PATH" go test -tags integration -count=1 -timeout 30m -v ./test/emulated
