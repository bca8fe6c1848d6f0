//go:build integration

package libvirt_test

import "testing"

func TestCloudInitInTheFullImageConsumesTheSeed(t *testing.T) {
	l := system(t)
	newProject(t, l, `job "debian" {
  cluster {
    provider = "libvirt"
    arch     = "x86_64"
    attempts = 1
    nodes "full" {
      image     = "debian"
      disk      = "6GiB"
      user_data = "#cloud-config\nwrite_files: [{path: /etc/greeting, content: hello}]\n"
    }
  }
  suite "seeded" {
    on  = "full"
    run = <<-END
      set -x
      test "$(cat /proc/1/comm) $(hostname) $(cat /etc/greeting)" = "systemd full-0 hello"
      test "$(cat /var/lib/cloud/data/instance-id)" = "$CLUSTER_ID-full-0"
      ip -4 address | grep "inet $NODE_ADDRESS/"
      test "$(df --output=size -BM / | tr -dc 0-9)" -gt 5500
    END
  }
}`).run(t, 0, "apply", "pipeline.hcl")
	l.wantClean(t)
}
