# The stages of a user-provisioned install. They run with the functions of ../openshift-install/installer.sh.

ignition() {
  command -v oc >/dev/null || fail "oc is not on PATH: install the OpenShift client"
  [[ " $CLUSTER_CAPABILITIES " == *" round_robin_dns "* ]] ||
    fail "provider $CLUSTER_PROVIDER has no round_robin_dns: give it a managed network, as uri = \"qemu:///system\" has"
  # OpenShift's domain is NAME.BASE, and the name is the cluster's id.
  [[ $CLUSTER_DOMAIN == "$CLUSTER_ID".* ]] || fail "the domain $CLUSTER_DOMAIN does not start with the cluster's id"
  INSTALL_CONFIG=${INSTALL_CONFIG//\$BASE_DOMAIN/${CLUSTER_DOMAIN#*.}}
  assets
  cp "$dir"/{bootstrap,master,worker}.ign "$SHARED_DIR/"
}

# Only the cluster's own network resolves api.DOMAIN.
wait_for() {
  HTTPS_PROXY=$CLUSTER_PROXY https_proxy=$CLUSTER_PROXY NO_PROXY='' no_proxy='' run wait-for "$1"
}

bootstrap() {
  trap keep_logs EXIT
  wait_for bootstrap-complete
}

# A kubelet asks twice: for a client certificate to join, and then for one to serve with.
approve_requests() {
  local name signer user decided
  oc get csr --request-timeout=30s \
    -o 'jsonpath={range .items[*]}{.metadata.name} {.spec.signerName} {.spec.username} {.status.conditions[*].type}{"\n"}{end}' |
    while read -r name signer user decided; do
      [[ -z $decided ]] || continue
      case "$signer $user" in
      "kubernetes.io/kube-apiserver-client-kubelet system:serviceaccount:openshift-machine-config-operator:node-bootstrapper" | \
        "kubernetes.io/kube-apiserver-client-kubelet system:node:"* | "kubernetes.io/kubelet-serving system:node:"*)
        oc adm certificate approve --request-timeout=30s "$name" </dev/null
        ;;
      esac
    done
}

# The API comes and goes while the control plane rolls out, so no single failure ends this.
join_nodes() {
  local addresses ready said=
  read -ra addresses <<<"$NODES_CONTROL ${NODES_COMPUTE:-}"
  while :; do
    approve_requests || true
    ready=$(oc get nodes --request-timeout=30s \
      -o 'jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}' | grep -c '^True$') || true
    [[ $ready == "$said" ]] || echo "$ready of ${#addresses[@]} nodes are ready"
    said=$ready
    ((ready < ${#addresses[@]})) || break
    sleep "${POLL_SECONDS:-10}"
  done
}

finish() {
  # The last node's second request may come only now.
  (while approve_requests || true; do sleep "${POLL_SECONDS:-10}"; done) &
  approver=$!
  # The installer writes the kubeconfig again at its end, with the router's certificate.
  trap 'kill "$approver"; share; keep_logs; rm -rf "$dir"' EXIT
  wait_for install-complete
  approve_requests || true
}
