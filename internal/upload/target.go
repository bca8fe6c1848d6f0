// Package upload copies a job's results to a bucket or a folder, in the layout that Prow's dashboards read.
package upload

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"orchestrator/providers"
)

var (
	pluginOfScheme = map[string]string{"s3": "aws", "gs": "gcp"}
	legalBucket    = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$`)
)

// Plugins finds the plugin that serves a kind of bucket.
type Plugins interface {
	Uploader(providerType string) (providers.Uploader, error)
}

// Target is a place that results are copied to.
type Target struct {
	scheme, bucket, prefix string
	uploader               providers.Uploader
}

// Open checks a URL and finds its plugin. It contacts nothing and creates nothing.
// What follows the bucket is taken as written, as the clouds' own commands take it.
func Open(plugins Plugins, url string) (*Target, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	bucket, prefix, _ := strings.Cut(rest, "/")
	target := &Target{scheme: scheme, bucket: bucket, prefix: strings.Trim(path.Clean("/"+prefix), "/")}
	switch {
	case scheme == "file" && bucket == "" && strings.HasPrefix(rest, "/"):
		target.uploader = folder{}
		return target, checkFolder("/" + target.prefix)
	case scheme == "file":
		return nil, fmt.Errorf("%q has no absolute path: write it with three slashes, as file:///srv/results", url)
	case pluginOfScheme[scheme] == "":
		return nil, fmt.Errorf("the URL must be s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or file:///FOLDER")
	case !legalBucket.MatchString(bucket):
		// It is not repeated, since it may hold a password.
		return nil, fmt.Errorf("%s:// must be followed by a bucket's name: 3 or more lower-case letters, digits, dots and hyphens", scheme)
	case strings.ContainsAny(prefix, "?#") || prefix != keyOf(prefix) || slices.Contains(strings.Split(prefix, "/"), ".."):
		return nil, fmt.Errorf("the prefix after %s://%s/ must be a plain path, with no ?, # or parent folder", scheme, bucket)
	}
	var err error
	target.uploader, err = plugins.Uploader(pluginOfScheme[scheme])
	return target, err
}

// url returns the address of a key below the target.
func (t *Target) url(key string) string {
	return t.scheme + "://" + t.bucket + "/" + path.Join(t.prefix, key)
}

func checkFolder(dir string) error {
	for at := dir; ; at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is not a folder", at)
		} else if err == nil || at == "/" {
			return nil
		}
	}
}

// folder stores objects as files, with keys that start at the root.
type folder struct{}

func (folder) Upload(ctx context.Context, object providers.Object) error {
	source, err := os.Open(object.File)
	if err != nil {
		return err
	}
	defer source.Close()
	defer context.AfterFunc(ctx, func() { _ = source.Close() })()
	destination := filepath.Join("/", object.Key)
	if err := os.MkdirAll(filepath.Dir(destination), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(destination), ".upload-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if _, err := io.Copy(partial, source); err != nil {
		return err
	}
	if err := partial.Chmod(0o644); err != nil {
		return err
	}
	if err := partial.Close(); err != nil {
		return err
	}
	return os.Rename(partial.Name(), destination)
}
