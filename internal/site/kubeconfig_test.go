package site_test

import (
	"strings"
	"testing"

	"orchestrator/internal/site/sitetest"
	"orchestrator/pipelines"
)

func TestKubeconfigLeadsThroughTheProxyOnlyToTheClustersOwnNames(t *testing.T) {
	t.Parallel()
	f := sitetest.New(t, sitetest.Local, func(f *sitetest.Fixture) {
		f.Config.Job.Cluster.Names = []pipelines.DNSName{{Name: "api", On: []string{"member"}}}
	})
	for cluster, proxied := range map[string]bool{
		`"server": "https://api.ci.test:6443"`:                                          true,
		`"server": "https://api.ci.test:6443", "proxy-url": "http://127.0.0.1:1"`:       true,
		`"server": "https://api.ci.test:6443", "proxy-url": "http://squid.example.com"`: false,
		`"server": "https://api.example.com:6443"`:                                      false,
		`"server": [`: false,
	} {
		f.Sh(`echo '{"clusters": [{"cluster": {` + cluster + `}}]}' >"$SHARED_DIR/kubeconfig"`)
		said := f.Sh(`if cmp -s "$KUBECONFIG" "$SHARED_DIR/kubeconfig"; then echo same; else grep "proxy-url: $CLUSTER_PROXY$" "$KUBECONFIG"; fi`)
		if strings.Contains(said, "proxy-url") != proxied {
			t.Errorf("with %s: %s", cluster, said)
		}
	}
}
