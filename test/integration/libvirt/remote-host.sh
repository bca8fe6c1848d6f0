#!/usr/bin/env bash
# Turns new network and mount namespaces into a lab's host, with a daemon and sshd. It shares
# no storage with the tests, and cannot see their images. $1 holds its keys and certificates.
set -euo pipefail
mkdir -p /run/libvirt /run/sshd
for dir in /run/libvirt /var/log /var/cache /var/lib/libvirt "$ORCHESTRATOR_IMAGE_DIR"; do
  mkdir -p "$dir"
  mount -t tmpfs -o mode=755 tmpfs "$dir"
done
mount -t sysfs sysfs /sys
ip link set lo up
ip link add wire type veth peer name to-host netns 1
ip address add 192.0.2.2/24 dev wire
ip link set wire up

/usr/sbin/sshd -e -f /dev/null -h "$1/host_key" -o "AuthorizedKeysFile=$1/key.pub" -o StrictModes=no -o PidFile=none -o MaxStartups=100
export LIBVIRTD_CONF="listen_tcp = 1
listen_tls = 1
auth_tcp = \"none\"
ca_file = \"$1/cacert.pem\"
cert_file = \"$1/servercert.pem\"
key_file = \"$1/serverkey.pem\""
exec "$(dirname "$0")/daemon.sh" --listen --pid-file /run/libvirt/libvirtd.pid
