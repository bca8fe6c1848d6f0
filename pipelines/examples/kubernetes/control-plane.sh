#!/usr/bin/env bash
# Starts this node's control plane from the programs in new/, after stopping the one that runs.
set -euo pipefail

stop() {
  [[ -f $1.pid ]] || return 0
  local pid
  pid=$(<"$1.pid")
  kill "$pid"
  while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done
}

# The subshell stays to reap the program, which not every init does, and to log how it ended.
start() {
  mv "new/$1" "$1"
  chmod +x "$1"
  (
    "./$1" "${@:2}" --bind-address "$NODE_ADDRESS" --tls-cert-file pki/server.crt --tls-private-key-file pki/server.key \
      --client-ca-file pki/ca.crt &
    echo $! >"$1.pid"
    wait $! || echo "$1 ended with status $?"
  ) >>"$1.log" 2>&1 </dev/null &
  echo "started $1 $("./$1" --version)"
}

for component in kube-scheduler kube-controller-manager kube-apiserver; do stop "$component"; done

cp -R "$SHARED_DIR/pki" .
# A component may not be newer than the API server that it talks to, so each uses its own node's.
sed "s|server: .*|server: https://$NODE_ADDRESS:6443|" "$SHARED_DIR/kubeconfig" >kubeconfig

# On SIGTERM the server finishes its requests, and ends its watches without waiting a minute for them.
start kube-apiserver --etcd-servers "https://$NODES_ETCD:2379" \
  --etcd-cafile pki/ca.crt --etcd-certfile pki/admin.crt --etcd-keyfile pki/admin.key \
  --advertise-address "$NODE_ADDRESS" --endpoint-reconciler-type none --authorization-mode RBAC \
  --service-cluster-ip-range 10.96.0.0/24 --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file pki/accounts.key --service-account-signing-key-file pki/accounts.key \
  --shutdown-watch-termination-grace-period 1s

# Short leases let the other node take over within seconds.
follower=(--kubeconfig kubeconfig --authentication-kubeconfig kubeconfig --authorization-kubeconfig kubeconfig --authentication-skip-lookup
  --leader-elect-lease-duration 12s --leader-elect-renew-deadline 10s --leader-elect-retry-period 1s)
# No kubelet reports for the suites' nodes, and none is to be evicted for that.
start kube-controller-manager "${follower[@]}" --controllers '*,-node-lifecycle-controller' \
  --root-ca-file pki/ca.crt --service-account-private-key-file pki/accounts.key
start kube-scheduler "${follower[@]}"
