secret "pull-secret" { env = "STAND_IN_PULL_SECRET" }

job "openshift" {
  timeout = "15m"

  # What CoreOS does by itself as it boots.
  install "ignite" {
    on  = ["bootstrap", "control", "compute"]
    run = <<-EOT
      disk=$(grep -lx ignition /sys/block/vd*/serial | cut -d / -f 4)
      [ "$(cat /sys/block/$disk/ro)" = 1 ]
      set -- $(sed -n 's/^"standIn": "\(.*\)"}$/\1/p' /dev/$disk)
      echo "$NODE_NAME is a $1 on $(uname -m)" >"$ARTIFACT_DIR/ignition.txt"
      [ "$1" = worker ] || nc -ll -p 6443 -e nc "$2" "$3" &
    EOT
  }

  use "install" {
    source = "std/openshift-libvirt"
    vars = {
      arch           = "s390x"
      image          = "small"
      nat            = false
      pull_secret    = "pull-secret"
      release_image  = "registry.example.com/release:4.18.1"
      install_config = { fips = true }
      control        = { count = 1, cpus = 1, memory = "256MiB", disk = "256MiB" }
      compute        = { count = 1, cpus = 1, memory = "256MiB", disk = "256MiB" }
      env            = { POLL_SECONDS = "1" }
      ready          = { stable_for = "2s", timeout = "3m", api_budget = "5m" }
    }
  }

  # No proxy is set here: the step's KUBECONFIG alone must lead to the cluster.
  suite "outcome" {
    run = <<-EOT
      grep colors "$KUBECONFIG"
      oc get csr,configs.imageregistry.operator.openshift.io >"$ARTIFACT_DIR/outcome.txt" \
        -o 'jsonpath={range .items[*]}{.metadata.name}={.status.conditions[*].type}{.spec.managementState} {end}'
    EOT
  }

  suite "names" {
    on  = "compute"
    run = <<-EOT
      addresses() { nslookup -type=a "$1.$CLUSTER_DOMAIN" | sed -n 's/^Address: *\([0-9.]*\)$/\1/p'; }
      [ "$(addresses api-int)" = "$NODES_CONTROL" ]
      [ "$(addresses console.apps)" = "$NODES_COMPUTE" ]
    EOT
  }
}
