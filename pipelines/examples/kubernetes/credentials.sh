#!/usr/bin/env bash
# Makes the cluster's certificates in $SHARED_DIR/pki, and the kubeconfig that checks and suites use.
set -euo pipefail

if ! command -v openssl >/dev/null; then
  echo "openssl is needed to make the cluster's certificates: install it" >&2
  exit 1
fi
mkdir -p "$SHARED_DIR/pki"
cd "$SHARED_DIR/pki"

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }

# issue NAME SUBJECT EXTENSIONS
issue() {
  new_key "$1"
  openssl req -new -key "$1.key" -subj "$2" |
    openssl x509 -req -days 7 -CA ca.crt -CAkey ca.key -set_serial "$RANDOM$RANDOM" -extfile <(echo "$3") -out "$1.crt"
}

new_key ca
openssl req -x509 -days 7 -key ca.key -subj "/CN=$CLUSTER_ID" -out ca.crt
new_key accounts

names=DNS:api.$CLUSTER_DOMAIN
for address in $NODES_ETCD $NODES_CONTROL; do names+=,IP:$address; done
issue server /CN=server "subjectAltName=$names"
issue admin /O=system:masters/CN=admin extendedKeyUsage=clientAuth

inline() { openssl base64 -A -in "$1"; }

cat >"$SHARED_DIR/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: example
contexts:
  - name: example
    context: {cluster: example, user: admin}
clusters:
  - name: example
    cluster:
      server: https://api.$CLUSTER_DOMAIN:6443
      certificate-authority-data: $(inline ca.crt)
users:
  - name: admin
    user:
      client-certificate-data: $(inline admin.crt)
      client-key-data: $(inline admin.key)
YAML
