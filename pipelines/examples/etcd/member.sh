#!/bin/sh
# Starts this node's member from ./etcd.new, after stopping the one that runs. Needs only busybox.
set -eu

if [ -f etcd.pid ]; then
  # On SIGTERM a leader hands over before it exits, so the others need no election.
  pid=$(cat etcd.pid)
  kill "$pid"
  while kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
fi
mv etcd.new etcd
chmod +x etcd

peers= index=0
for address in $NODES_MEMBER; do
  peers=${peers:+$peers,}member-$index=http://$address:2380
  index=$((index + 1))
done

# A load balancer may pass packets on with its own address in them.
case $CLUSTER_CAPABILITIES in
*load_balancer*) listen=0.0.0.0 ;;
*) listen=$NODE_ADDRESS ;;
esac

# etcd refuses to start on an architecture that it does not list, unless this names it.
export ETCD_UNSUPPORTED_ARCH="$NODE_ARCH"

# The subshell stays to reap etcd, which not every init does, and to log how it ended.
(
  ./etcd --name "$NODE_NAME" --data-dir data \
    --listen-client-urls "http://$listen:2379" --advertise-client-urls "http://$NODE_ADDRESS:2379" \
    --listen-peer-urls "http://$NODE_ADDRESS:2380" --initial-advertise-peer-urls "http://$NODE_ADDRESS:2380" \
    --initial-cluster "$peers" --initial-cluster-token "$CLUSTER_ID" \
    --heartbeat-interval "$((ELECTION_MS / 10))" --election-timeout "$ELECTION_MS" &
  echo $! >etcd.pid
  wait $! || echo "etcd ended with status $?"
) >>etcd.log 2>&1 </dev/null &
echo "started $NODE_NAME on $NODE_ADDRESS"
