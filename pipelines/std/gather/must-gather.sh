#!/usr/bin/env bash
# The files stay unpacked, so that secrets in them can be masked.
set -euo pipefail

# Only the cluster's proxy resolves a name under the cluster's own domain.
if [[ -n ${CLUSTER_DOMAIN:-} ]] && grep -qsF ".$CLUSTER_DOMAIN:" "${KUBECONFIG:-}"; then
  export HTTPS_PROXY=$CLUSTER_PROXY HTTP_PROXY=$CLUSTER_PROXY NO_PROXY='' no_proxy=''
fi

if [[ ! -s ${KUBECONFIG:-} ]] || ! command -v oc >/dev/null; then
  echo "a must-gather needs a kubeconfig and oc"
  exit 0
fi
groups=$(oc get --raw /apis --request-timeout=30s)
if [[ $groups != *'"config.openshift.io"'* ]]; then
  echo "this is not an OpenShift cluster"
  exit 0
fi
exec oc adm must-gather --dest-dir "$ARTIFACT_DIR"
