#!/usr/bin/env bash
# usage: servers.sh FOLDER COMMAND...
# Starts both servers and runs a command. It changes mounts, so only run.sh may call it.
set -euo pipefail
(($$ == 1)) || { echo "run this through run.sh" >&2; exit 2; }
work=$1
shift
ip link set lo up

start_openssh() {
  mkdir -p "$work/core/.ssh"
  : >"$work/core/.ssh/authorized_keys"
  chown -R 4242:4242 "$work/core"
  { grep -v '^core:' /etc/passwd; echo "core:*:4242:4242::$work/core:/bin/bash"; } >"$work/passwd"
  mount --bind "$work/passwd" /etc/passwd
  mount -t tmpfs tmpfs /run
  mkdir /run/sshd
  ssh-keygen -q -N '' -t rsa -f "$work/rsa"
  ssh-keygen -q -N '' -t ed25519 -f "$work/ed25519"
  /usr/sbin/sshd -f /dev/null -E "$work/sshd.log" -h "$work/ed25519" -h "$work/rsa" \
    -o ListenAddress=127.0.0.1:2201 -o PidFile=none -o StrictModes=no -o MaxStartups=100
}

start_dropbear() {
  local root=$work/busybox file
  mkdir -p "$root"/{bin,dev,etc,proc,root/.ssh,tmp}
  : >"$root/root/.ssh/authorized_keys"
  cp "$(command -v busybox)" /usr/sbin/dropbear "$root/bin/"
  for file in $(ldd /usr/sbin/dropbear | grep -o '/[^ ]*'); do
    cp --parents --dereference "$file" "$root"
  done
  chroot "$root" /bin/busybox --install -s /bin
  ln -s . "$root/usr"
  echo 'root:*:0:0::/root:/bin/sh' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
  mount --rbind /dev "$root/dev"
  mount -t proc proc "$root/proc"
  dropbearkey -t ed25519 -f "$root/etc/key" >/dev/null 2>&1
  chroot "$root" /bin/dropbear -E -s -r /etc/key -p 127.0.0.1:2202 2>"$work/dropbear.log"
}

start_openssh
start_dropbear
SSH_SERVERS=$work "$@" || { tail "$work"/{sshd,dropbear}.log >&2; exit 1; }
