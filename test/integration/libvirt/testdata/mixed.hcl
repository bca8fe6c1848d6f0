locals {
  arches = ["x86_64", "s390x", "ppc64le", "aarch64"]
}

provider "libvirt" {}

job "mixed" {
  cluster {
    provider = "libvirt"
    dynamic "nodes" {
      for_each = local.arches
      labels   = [nodes.value]
      content { arch = nodes.value }
    }
    endpoint "web" {
      on   = local.arches
      port = 80
    }
  }

  install "reboot" {
    on     = local.arches
    run    = "uname -m >machine && cp /proc/sys/kernel/random/boot_id first-boot"
    reboot = true
  }

  install "serve" {
    on  = local.arches
    run = <<-END
      test "$(cat first-boot)" != "$(cat /proc/sys/kernel/random/boot_id)"
      httpd -p $NODE_ADDRESS:80
    END
  }

  ready {
    stable_for = "1s"
    http "web" {
      endpoint = "web"
      path     = "/machine"
      timeout  = "1m"
    }
  }

  suite "neighbours" {
    on  = local.arches
    run = <<-END
      test "$(uname -m)" = "$NODE_ARCH"
      for arch in ${join(" ", local.arches)}; do
        test "$(wget -qO- "http://$(echo $arch | tr _ -)-0/machine")" = $arch
      done
    END
  }

  collect "machines" {
    on    = local.arches
    paths = ["machine"]
  }
}
