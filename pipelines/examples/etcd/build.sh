#!/usr/bin/env bash
# Puts etcd-VERSION for the nodes, and the suites' client for this machine, in $OUTPUT_DIR.
# Each is built once for its sources, toolchain and platform, and kept in the user's cache folder.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/orchestrator/etcd
mkdir -p "$cache"

if ! command -v go >/dev/null; then
  echo "Go is needed to build etcd: see https://go.dev/doc/install" >&2
  exit 1
fi

digest() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -c 1-16
}

# build_etcd VERSION FOLDER. A version is a module with no code of its own, which pins the server.
build_etcd() {
  cp "versions/$1.mod" "$2/go.mod"
  cp "versions/$1.sum" "$2/go.sum"
  go build -C "$2" -buildvcs=false -ldflags '-s -w' -o binary go.etcd.io/etcd/server/v3
}

# build_client FOLDER
build_client() {
  cp client/*.go "$1"
  (cd "$1" && go mod init client 2>/dev/null && go build -buildvcs=false -ldflags '-s -w' -o binary .)
}

# provide NAME OS ARCH SOURCE...
provide() (
  name=$1 os=$2 arch=$3
  binary=$cache/$name-$os-$arch-$({ go env GOVERSION && cat "${@:4}"; } | digest)

  # The lock only saves work. The rename is what keeps other jobs from seeing half a file.
  exec 9>"$binary.lock"
  if command -v flock >/dev/null; then flock 9; fi
  if [[ -x $binary ]]; then
    echo "$name for $os/$arch is cached"
  else
    echo "building $name for $os/$arch"
    work=$(mktemp -d "$cache/building.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    export CGO_ENABLED=0 GOWORK=off GOOS=$os GOARCH=$arch
    if [[ $name == client ]]; then build_client "$work"; else build_etcd "${name#etcd-}" "$work"; fi
    mv "$work/binary" "$binary"
  fi
  cp "$binary" "$OUTPUT_DIR/$name"
)

case $CLUSTER_ARCH in
x86_64) node_arch=amd64 ;;
aarch64) node_arch=arm64 ;;
*) node_arch=$CLUSTER_ARCH ;;
esac
node_os=linux
if [[ $CLUSTER_PROVIDER == local ]]; then node_os=$(go env GOHOSTOS); fi

for version in $VERSIONS; do
  provide "etcd-$version" "$node_os" "$node_arch" "versions/$version".{mod,sum}
done
provide client "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" client/*.go
