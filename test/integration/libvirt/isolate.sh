#!/usr/bin/env bash
# Runs a command as root on a machine of its own: no network but loopback, no KVM, empty /run and /var/lib,
# and the users that libvirt and sshd expect. Every process and file in it ends with the command.
set -euo pipefail
if ((EUID != 0)); then
  exec sudo --preserve-env env "PATH=$PATH" "$0" "$@"
fi
if (($$ != 1)); then
  exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi

ip link set lo up
mount -t sysfs sysfs /sys
for dir in /run /var/lib /var/log /var/cache; do mount -t tmpfs -o mode=755 tmpfs $dir; done
mkdir -p /run/lab/bin /run/lab/capabilities

install -m 600 /dev/null /run/lab/kvm
[[ ! -e /dev/kvm ]] || mount --bind /run/lab/kvm /dev/kvm
for file in passwd group; do
  grep -vE '^(libvirt-qemu|tester):' /etc/$file >/run/lab/$file
  mount --bind /run/lab/$file /etc/$file
done
printf '%s\n' 'libvirt-qemu:x:64055:64055::/var/lib/libvirt:/bin/false' 'tester:x:64056:64056::/var/lib/tester:/bin/sh' >>/etc/passwd
printf '%s\n' 'libvirt-qemu:x:64055:' 'tester:x:64056:' >>/etc/group
mount --bind "$LIBVIRT_TEST_CAPABILITIES" /run/lab/capabilities

# This shell stays, to reap the daemons' orphans.
"$@" &
wait $!
