#!/usr/bin/env bash
# Starts a single etcd member, which takes only clients with a certificate of the cluster.
set -euo pipefail

cp -R "$SHARED_DIR/pki" .
chmod +x etcd
./etcd --data-dir data \
  --listen-client-urls "https://$NODE_ADDRESS:2379" --advertise-client-urls "https://$NODE_ADDRESS:2379" \
  --listen-peer-urls "http://$NODE_ADDRESS:2380" \
  --cert-file pki/server.crt --key-file pki/server.key --client-cert-auth --trusted-ca-file pki/ca.crt \
  >>etcd.log 2>&1 </dev/null &
