//go:build integration

package gcp

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"orchestrator/test/integration/cloudtest"
)

func TestUploads(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	cloudtest.Must(t, os.Mkdir(filepath.Join(data, "results"), 0o755))
	server := cloudtest.StartServer(t, nil, "fake-gcs-server", "-scheme", "http", "-host", "127.0.0.1", "-backend", "memory", "-data", data, "-port")
	cloudtest.Uploads(t, cloudtest.Bucket{
		Scheme: "gs", Server: server,
		Env: func(url string) map[string]string { return map[string]string{"STORAGE_EMULATOR_HOST": url} },
		Read: func(key string) ([]byte, string) {
			response, err := http.Get(server + "/download/storage/v1/b/results/o/" + url.PathEscape(key) + "?alt=media")
			if err != nil {
				return nil, ""
			}
			defer response.Body.Close()
			content, err := io.ReadAll(response.Body)
			if err != nil || response.StatusCode != http.StatusOK {
				return nil, ""
			}
			return content, response.Header.Get("Content-Type")
		},
	})
}
