# Nothing here depends on the machine that plans it.

provider "libvirt" {
  options = { accelerator = "emulation" }
}

job "upgrade" {
  matrix = { arch = ["x86_64", "aarch64", "s390x", "ppc64le"] }
  env    = { NUMBERS = jsonencode([pow(2, 40), 1 / 3, parseint("ff00", 16)]), TEXT = base64encode("żółw") }

  cluster {
    provider = "libvirt"
    arch     = matrix.arch

    nodes "member" {
      count  = 3
      memory = "6GiB"
    }
  }

  install "service" {
    on     = "member"
    script = "step.sh"
  }

  use "ready" { source = "std/kubernetes-ready" }
}
