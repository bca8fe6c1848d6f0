#!/usr/bin/env bash
# The files stay unpacked, so that secrets in them can be masked.
set -euo pipefail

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
