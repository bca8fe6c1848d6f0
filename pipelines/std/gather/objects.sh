#!/usr/bin/env bash
# Saves one file for each resource, in a form that `orchestrator wait --from` reads.
set -uo pipefail

# Only the cluster's proxy resolves a name under the cluster's own domain.
if [[ -n ${CLUSTER_DOMAIN:-} ]] && grep -qsF ".$CLUSTER_DOMAIN:" "${KUBECONFIG:-}"; then
  export HTTPS_PROXY=$CLUSTER_PROXY HTTP_PROXY=$CLUSTER_PROXY NO_PROXY='' no_proxy=''
fi

if [[ ! -s ${KUBECONFIG:-} ]]; then
  echo "there is no kubeconfig, so there is nothing to gather"
  exit 0
fi
if ! client=$(command -v oc || command -v kubectl); then
  echo "neither oc nor kubectl is on PATH" >&2
  exit 1
fi
# One request tells a dead cluster, which would otherwise cost a timeout for each resource.
groups=$("$client" get --raw /apis --request-timeout=30s) || exit

resources=(nodes namespaces pods services events persistentvolumes persistentvolumeclaims
  deployments.apps daemonsets.apps statefulsets.apps apiservices.apiregistration.k8s.io)
for resource in {clusterversions,clusteroperators}.config.openshift.io machineconfigpools.machineconfiguration.openshift.io; do
  [[ $groups != *"\"${resource#*.}\""* ]] || resources+=("$resource")
done

status=0
for resource in "${resources[@]}" $MORE_RESOURCES; do
  file=$ARTIFACT_DIR/${resource//\//_}.json
  if "$client" get "$resource" --all-namespaces --request-timeout=1m -o json >"$file"; then
    echo "saved $resource"
  else
    rm -f "$file"
    status=1
  fi
done
exit $status
