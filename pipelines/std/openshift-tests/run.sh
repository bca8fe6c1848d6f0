#!/usr/bin/env bash
# Runs one shard of a suite. Tests that are left out are reported as skipped, with the reason.
set -euo pipefail

fail() {
  echo "$*" >&2
  exit 1
}

offers() { [[ " ${CLUSTER_CAPABILITIES:-} " == *" $1 "* ]]; }

# Finding nothing is no error, but a bad expression is.
search() { grep -E "$@" || (($? == 1)); }

escaped() { sed -e 's/&/\&amp;/g' -e 's/</\&lt;/g' -e 's/"/\&quot;/g'; }

leave_out() {
  local pattern=$1 reason=$2 name
  [[ -f $tests ]] || openshift-tests run "$TEST_SUITE" --dry-run "${args[@]}" | search '^"' >"$tests"
  search -e "$pattern" "$tests" | sed -e 's/^"//' -e 's/"$//' -e 's/\\\(["\\]\)/\1/g' | escaped | while IFS= read -r name; do
    printf '<testcase name="%s"><skipped message="%s"/></testcase>\n' "$name" "$reason"
  done >>"$left_out"
  search -v -e "$pattern" "$tests" >"$tests.kept"
  mv "$tests.kept" "$tests"
}

# Only the cluster's proxy resolves a name under the cluster's own domain.
if [[ -n ${CLUSTER_DOMAIN:-} ]] && grep -qsF ".$CLUSTER_DOMAIN:" "${KUBECONFIG:-}"; then
  export HTTPS_PROXY=$CLUSTER_PROXY HTTP_PROXY=$CLUSTER_PROXY NO_PROXY='' no_proxy=''
fi

command -v openshift-tests >/dev/null || fail "openshift-tests is not on PATH: take it from the release's tests image"

tests=$ARTIFACT_DIR/tests.txt
left_out=$ARTIFACT_DIR/left-out.part
args=()
[[ -z $TEST_PROVIDER ]] || args+=(--provider "$TEST_PROVIDER")
while IFS= read -r arg; do [[ -z $arg ]] || args+=("$arg"); done <<<"$TEST_ARGS"
args+=(--junit-dir "$ARTIFACT_DIR/junit")

while read -r capability pattern; do
  [[ -z $capability ]] || offers "$capability" || leave_out "$pattern" "the cluster has no $capability" </dev/null
done <<<"$TEST_REQUIRES"
[[ -z $TEST_SKIP ]] || leave_out "$TEST_SKIP" "the pipeline skips it"

if [[ -f $tests ]]; then
  echo "leaving out $(wc -l <"$left_out") tests, and keeping $(wc -l <"$tests")"
  if ((SHARD_INDEX == 0)); then
    { echo '<testsuite name="openshift-tests">' && cat "$left_out" && echo '</testsuite>'; } >"$ARTIFACT_DIR/junit_left_out.xml"
  fi
  rm "$left_out"
  [[ -s $tests ]] || fail "no test of $TEST_SUITE is left to run"
  args+=(--file "$tests")
fi
# This monitor makes a LoadBalancer service of its own, whatever tests are chosen.
offers load_balancer || args+=(--disable-monitor service-type-load-balancer-availability)
((SHARD_COUNT == 1)) || args+=(--shard-id $((SHARD_INDEX + 1)) --shard-count "$SHARD_COUNT")

# With no shell left to pass it on, a signal arrives once. A second makes openshift-tests exit 0.
exec openshift-tests run "$TEST_SUITE" "${args[@]}"
