package pluginhost

import (
	"context"
	"errors"
	"fmt"

	"orchestrator/internal/plugin"
	"orchestrator/providers"
)

// Uploader returns the plugin of a type as one that stores files. It is found and started as by Open.
func (h *Host) Uploader(providerType string) (providers.Uploader, error) {
	provider, err := h.Open(providerType, nil)
	if err != nil {
		return nil, err
	}
	uploader, ok := provider.(providers.Uploader)
	if !ok {
		return nil, fmt.Errorf("provider %q has no buckets: %w", providerType, errors.ErrUnsupported)
	}
	return uploader, nil
}

// Upload implements providers.Uploader.
func (p *Plugin) Upload(ctx context.Context, object providers.Object) error {
	_, err := call[plugin.None](ctx, p, plugin.Upload, object, nil)
	return err
}
