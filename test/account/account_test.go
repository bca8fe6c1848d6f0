//go:build integration

// Package account runs the conformance suite on a real cloud account. It costs money, so only `make test-account` runs it.
package account

import (
	"cmp"
	"encoding/json"
	"os"
	"testing"
	"time"

	"orchestrator/providers/providertest"
)

func TestConformance(t *testing.T) {
	provider := os.Getenv("ACCOUNT_PROVIDER")
	config := providertest.Config{Executable: "orchestrator-provider-" + provider, Arch: cmp.Or(os.Getenv("ACCOUNT_ARCH"), "x86_64"), Timeout: 20 * time.Minute}
	if err := json.Unmarshal([]byte(os.Getenv("ACCOUNT_OPTIONS")), &config.Options); err != nil || provider == "" {
		t.Fatal(`set ACCOUNT_PROVIDER to aws or gcp, and ACCOUNT_OPTIONS to the provider's options as JSON, such as {"region": "us-east-1", "allowed_cidrs": ["203.0.113.7/32"]}`)
	}
	providertest.Run(t, config)
}
