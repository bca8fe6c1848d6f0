#!/usr/bin/env bash
# Runs steps against two real servers: OpenSSH with a user who is not root, and dropbear with nothing but busybox.
set -euo pipefail
cd "$(dirname "$0")"
../../../scripts/need apt openssh-server openssh-client dropbear-bin busybox-static iproute2

work=$(mktemp -d)
chmod 755 "$work"
sudo=()
((EUID == 0)) || sudo=(sudo)
trap '"${sudo[@]}" rm -rf "$work"' EXIT

go test -c -tags integration -o "$work/test" .
# The servers, their user and their mounts exist only in these namespaces, and end with the test.
"${sudo[@]}" unshare --net --mount --pid --fork --kill-child --mount-proc ./servers.sh "$work" \
  "$work/test" -test.count=1 -test.timeout=10m "$@"
