#!/usr/bin/env bash
# Tests provider libvirt on real, emulated guests. Arguments go to `go test`, as in: run.sh -run Remote -v
set -euo pipefail
cd "$(dirname "$0")/../../.."
export PATH=$PWD/bin:$PATH:/usr/sbin:/sbin

scripts/need-libvirt
scripts/need apt dnsmasq-base iptables iproute2 openssh-server openssh-client util-linux mount

# The tests have no way out of their network namespace, so all downloads come first.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/orchestrator
export ORCHESTRATOR_IMAGE_DIR=${ORCHESTRATOR_IMAGE_DIR:-$cache/images}
orchestrator image build --arch all >/dev/null

# What libvirt learns from probing the emulators is kept from one daemon and run to the next.
export LIBVIRT_TEST_CAPABILITIES=$cache/libvirt-test-capabilities
mkdir -p "$LIBVIRT_TEST_CAPABILITIES"

exec go test -tags integration -count=1 -timeout 60m -exec "'$PWD/test/integration/libvirt/isolate.sh'" ./test/integration/libvirt "$@"
