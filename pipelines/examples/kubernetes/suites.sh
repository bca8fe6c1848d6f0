#!/usr/bin/env bash
# Runs the suite that $SUITE names, and reports its tests as JUnit.
set -uo pipefail

# The proxy resolves the cluster's own names. A kubectl may be one minor version from its server.
export HTTPS_PROXY=$CLUSTER_PROXY NO_PROXY= no_proxy= KUBECACHEDIR=$OUTPUT_DIR/kubectl-cache
kubectl() { "$OUTPUT_DIR/to/kubectl" --request-timeout 20s "$@"; }
namespace=$SUITE-$WHEN

# check NAME COMMAND... runs one test. A failure ends the suite.
cases=
check() {
  local began=$SECONDS failure=
  echo "== $1"
  "${@:2}" || failure='<failure message="see the log"/>'
  cases+="<testcase classname=\"$SUITE\" name=\"$1\" time=\"$((SECONDS - began))\">$failure</testcase>"
  echo "<testsuite name=\"$SUITE\">$cases</testsuite>" >"$ARTIFACT_DIR/junit.xml"
  [[ -z $failure ]] || exit 1
}

await() { kubectl --request-timeout 0 -n "$namespace" wait --timeout 2m "$@"; }

new_namespace() { kubectl create namespace "$namespace" && await --for create serviceaccount/default; }

holds() { [[ $(kubectl get "$1" seed -o "jsonpath=$2") == "$3" ]]; }

seed-data() {
  check "a config map is stored" kubectl create configmap seed --from-literal "cluster=$CLUSTER_ID"
  check "a secret is stored" kubectl create secret generic seed --from-literal word=kept
}

data-survived() {
  check "the config map is unchanged" holds configmap '{.data.cluster}' "$CLUSTER_ID"
  check "the secret is unchanged" holds secret '{.data.word}' "$(printf kept | base64)"
}

write_until_upgraded() {
  local count=0
  until [[ -e $UPGRADE_DONE ]]; do
    count=$((count + 1))
    # A write that fails while a server restarts was never acknowledged, and may be lost.
    kubectl -n "$namespace" create configmap "write-$count" -o name >>"$ARTIFACT_DIR/acknowledged.txt"
    sleep 0.5
  done
  echo "$(wc -l <"$ARTIFACT_DIR/acknowledged.txt") of $count writes were acknowledged"
  [[ -s $ARTIFACT_DIR/acknowledged.txt ]]
}

all_written() {
  local stored
  stored=$(kubectl -n "$namespace" get configmaps -o name) && ! grep -vxFf <(echo "$stored") "$ARTIFACT_DIR/acknowledged.txt"
}

no-write-lost() {
  namespace=default
  check "writes are acknowledged during the upgrade" write_until_upgraded
  check "every acknowledged write is there" all_written
}

controllers() {
  check "a new namespace gets its service account" new_namespace
  check "a deployment is accepted" kubectl -n "$namespace" create deployment web --image web --replicas 2
  check "the deployment gets its pods" await deployment/web --for 'jsonpath={.status.updatedReplicas}=2'
}

# The node is only an object. It is Ready from the start, or the monitor of nodes would object.
add_node() {
  kubectl create -f - <<YAML && kubectl taint node "$namespace" node.kubernetes.io/not-ready-
apiVersion: v1
kind: Node
metadata: {name: $namespace, labels: {suite: $namespace}}
status:
  allocatable: {pods: "10"}
  conditions: [{type: Ready, status: "True", reason: Declared}]
YAML
}

scheduler() {
  check "a new namespace gets its service account" new_namespace
  check "a node joins" add_node
  check "a pod is accepted" kubectl -n "$namespace" run pod --image pod --overrides "{\"spec\": {\"nodeSelector\": {\"suite\": \"$namespace\"}}}"
  check "the pod is bound to the node" await pod/pod --for "jsonpath={.spec.nodeName}=$namespace"
}

load-balancer() {
  check "a new namespace gets its service account" new_namespace
  check "a service is accepted" kubectl -n "$namespace" create service loadbalancer web --tcp 80
  check "the service gets an address" await service/web --for 'jsonpath={.status.loadBalancer.ingress}'
}

"$SUITE"
