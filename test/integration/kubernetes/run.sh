#!/usr/bin/env bash
# The tests start etcd and one kube-apiserver on loopback, and stop them when they end.
set -euo pipefail
cd "$(dirname "$0")/../../.."

scripts/need apt openssl
old=$(scripts/need conda kubernetes-1.33 kubernetes-server=1.33.4 kubernetes-client=1.33.4 etcd)
new=$(scripts/need conda kubernetes-1.34 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd)
oc=$(scripts/need conda openshift-cli openshift-cli)

export KUBERNETES_OLD_BIN=$old KUBERNETES_NEW_BIN=$new REAL_OC=$oc/oc
exec go test -tags integration -count=1 -timeout 20m ./test/integration/kubernetes "$@"
