// Package secret finds the values of secrets, and masks them in text, streams and files.
package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orchestrator/pipelines"
)

// largestFile is how much of one file is taken as secret.
const largestFile = 4 << 20

// Resolve maps each variable to the value of its env secret, or the absolute path of its file secret.
// The error names every secret that is missing, and the fix.
func Resolve(dir string, named map[string]pipelines.Secret) (map[string]string, error) {
	resolved := make(map[string]string, len(named))
	var problems []error
	for _, variable := range slices.Sorted(maps.Keys(named)) {
		value, err := resolve(dir, named[variable])
		if err != nil {
			problems = append(problems, err)
			continue
		}
		resolved[variable] = value
	}
	return resolved, errors.Join(problems...)
}

func resolve(dir string, secret pipelines.Secret) (string, error) {
	if secret.File == "" {
		value := os.Getenv(secret.Env)
		if value == "" {
			return "", fmt.Errorf("secret %q: the variable %s is not set, or empty: export it and run again", secret.Name, secret.Env)
		}
		return value, nil
	}
	path := secret.File
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("secret %q: find %s: %w: set it, or give an absolute path", secret.Name, path, err)
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return "", fmt.Errorf("secret %q: %w: put the file there, or change the secret's \"file\"", secret.Name, err)
	}
	return path, nil
}

// Contents returns what there is to hide of each secret that can be found.
func Contents(dir string, secrets []pipelines.Secret) []string {
	var contents []string
	for _, secret := range secrets {
		value, err := resolve(dir, secret)
		switch {
		case err != nil:
		case secret.File == "":
			contents = append(contents, value)
		default:
			contents = append(contents, ReadAll(value)...)
		}
	}
	return contents
}

// ReadAll returns the content of a file, or of each file below a folder. It follows links, of which
// a mounted Kubernetes secret is made, and leaves out what it cannot read.
func ReadAll(path string) []string { return readBelow(path, nil) }

func readBelow(path string, parents []fs.FileInfo) []string {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return nil
	}
	if info.IsDir() {
		var contents []string
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			contents = append(contents, readBelow(filepath.Join(path, entry.Name()), append(parents, info))...)
		}
		return contents
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, largestFile))
	return []string{string(content)}
}
