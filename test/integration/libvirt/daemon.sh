#!/usr/bin/env bash
# Runs a system daemon as Debian sets one up, less systemd. Arguments go to libvirtd.
set -euo pipefail
mkdir -p /run/libvirt /var/log/libvirt /var/lib/libvirt/images /var/cache/libvirt/qemu/capabilities
mount -t tmpfs -o mode=755 tmpfs /etc/libvirt
cat >/etc/libvirt/qemu.conf <<'END'
security_driver = "none"
cgroup_controllers = []
namespaces = []
max_core = 0
END
printf 'auth_unix_rw = "none"\nauth_unix_ro = "none"\nunix_sock_rw_perms = "0777"\n%s\n' "${LIBVIRTD_CONF:-}" >/etc/libvirt/libvirtd.conf
cp /run/lab/capabilities/*.xml /var/cache/libvirt/qemu/capabilities/ 2>/dev/null || true

virtlogd --daemon --pid-file /run/libvirt/virtlogd.pid
# The first folder holds the four emulators. The daemon would probe the two dozen in /usr/bin too.
PATH=$EMULATORS:/usr/sbin:/sbin exec libvirtd "$@"
