package site

import (
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"
)

// throughProxy points a kubeconfig at CLUSTER_PROXY for each server whose name only the cluster's
// network resolves. The proxy's port differs after a resume, so no stored kubeconfig could do that.
func (n *network) throughProxy(view *view, kubeconfig []byte) []byte {
	var config map[string]any
	if yaml.Unmarshal(kubeconfig, &config) != nil {
		return kubeconfig
	}
	changed := false
	entries, _ := config["clusters"].([]any)
	for _, entry := range entries {
		named, _ := entry.(map[string]any)
		cluster, _ := named["cluster"].(map[string]any)
		server, _ := cluster["server"].(string)
		// One on loopback is ours, from a copy that a step stored.
		if own, _ := cluster["proxy-url"].(string); own != "" && !strings.HasPrefix(own, "http://127.0.0.1:") {
			continue
		}
		address, err := url.Parse(server)
		if err != nil {
			continue
		}
		if _, inside := n.resolve(view, strings.ToLower(address.Hostname())); inside {
			if proxy, err := n.proxyURL(); err == nil {
				cluster["proxy-url"], changed = proxy, true
			}
		}
	}
	if rewritten, err := yaml.Marshal(config); changed && err == nil {
		return rewritten
	}
	return kubeconfig
}
