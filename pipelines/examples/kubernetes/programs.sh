#!/usr/bin/env bash
# Leaves links to each version's programs in $OUTPUT_DIR/from and $OUTPUT_DIR/to.
set -euo pipefail

fail() {
  echo "$*" >&2
  exit 1
}

# from_conda prints the folder of a version's programs. It installs them the first time.
from_conda() {
  local tools=${XDG_CACHE_HOME:-$HOME/.cache}/orchestrator/tools specs="kubernetes-server=$1 kubernetes-client=$1 etcd"
  local prefix=$tools/kubernetes-${1%.*}
  mkdir -p "$tools"
  if command -v flock >/dev/null; then
    exec 9>"$prefix.lock"
    flock 9
  fi
  if [[ $(cat "$prefix/.specs" 2>/dev/null) != "$specs" ]]; then
    command -v micromamba >/dev/null ||
      fail "install micromamba, or name folders that hold the programs: --var from_programs=DIR --var to_programs=DIR"
    echo "installing $specs" >&2
    rm -rf "$prefix"
    # shellcheck disable=SC2086
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge $specs >&2 ||
      fail "conda-forge has no $specs for this machine: name folders with --var from_programs=DIR --var to_programs=DIR"
    echo "$specs" >"$prefix/.specs"
  fi
  echo "$prefix/bin"
}

provide() {
  local side=$1 version=$2 folder=$3 program found
  shift 3
  [[ -n $folder ]] || folder=$(from_conda "$version")
  [[ $folder == /* ]] || folder=$PWD/$folder
  mkdir -p "$OUTPUT_DIR/$side"
  for program in kube-apiserver kube-controller-manager kube-scheduler kubectl "$@"; do
    [[ -x $folder/$program ]] || fail "$folder holds no program $program"
    ln -sf "$folder/$program" "$OUTPUT_DIR/$side/"
  done
  found=$("$folder/kube-apiserver" --version)
  [[ $found == *" v${version%.*}."* ]] || fail "$folder holds $found, not $version: set --var $side=VERSION"
  echo "$side: $found in $folder"
}

provide from "$FROM" "$FROM_PROGRAMS" etcd
provide to "$TO" "$TO_PROGRAMS"
