package site

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"orchestrator/internal/remote"
	"orchestrator/internal/secret"
	"orchestrator/pipelines"
)

// masks knows the job's secrets: those declared, and those found in mask_files so far.
type masks struct {
	secret.Masker
	site *Site
	// files holds mask_files, relative to SHARED_DIR.
	files []string
	// declare takes up the declared secrets, once.
	declare func()

	mutex sync.Mutex
	// known holds every secret so far, and unsaved why the private folder does not.
	known   []string
	unsaved error
	// copies holds the SHARED_DIR of each step that is running on a local node.
	copies map[string]bool
	read   map[string]fileStamp
	// published maps each finished folder below Out/artifacts to the version with which it was masked.
	published map[string]int
}

// fileStamp changes when a file does.
type fileStamp struct {
	size     int64
	modified time.Time
}

func stampOf(info os.FileInfo) fileStamp { return fileStamp{info.Size(), info.ModTime()} }

func newMasks(s *Site) *masks {
	m := &masks{site: s, copies: map[string]bool{}, read: map[string]fileStamp{}, published: map[string]int{}}
	for _, name := range s.config.Job.MaskFiles {
		m.files = append(m.files, remote.Below(strings.TrimPrefix(name, "$SHARED_DIR/")))
	}
	m.declare = sync.OnceFunc(func() { m.found(secret.Contents(s.config.Job.Dir, secretsOf(s.config))...) })
	return m
}

func secretsOf(config Config) []pipelines.Secret {
	all := map[pipelines.Secret]bool{}
	add := func(named map[string]pipelines.Secret) {
		for _, secret := range named {
			all[secret] = true
		}
	}
	for _, secret := range config.Secrets {
		all[secret] = true
	}
	for _, step := range config.Job.Steps {
		add(step.Secrets)
	}
	if cluster := config.Job.Cluster; cluster != nil {
		for _, provider := range cluster.Providers {
			add(provider.Secrets)
		}
	}
	return slices.Collect(maps.Keys(all))
}

func (m *masks) load() error {
	known, err := load[[]concealed](m.site.private(secretsName))
	m.known = m.Add(convert[string](known)...)
	return err
}

// look takes up what mask_files hold now. Called after output is read and before it is masked,
// it knows every secret that a step wrote to a file before printing it.
func (m *masks) look() {
	m.declare()
	if len(m.files) == 0 {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, dir := range append(slices.Collect(maps.Keys(m.copies)), m.site.private(sharedName)) {
		for _, pattern := range m.files {
			names, _ := remote.LocalGlob(dir, pattern)
			for _, name := range names {
				m.lookAt(filepath.Join(dir, name))
			}
		}
	}
}

func (m *masks) lookAt(path string) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && m.read[path] == stampOf(info) {
		return
	}
	// A file can change again within one tick of the file system's clock.
	if time.Since(info.ModTime()) > 2*time.Second {
		m.read[path] = stampOf(info)
	}
	m.remember(secret.ReadAll(path))
}

// found hides secrets from now on.
func (m *masks) found(contents ...string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.remember(contents)
}

// remember outlasts the secret's source and this process: gc may be given no secret, and still
// collects what holds one. If it cannot write, this process hides the secret all the same.
func (m *masks) remember(contents []string) {
	if added := m.Add(contents...); len(added) > 0 || m.unsaved != nil {
		m.known = append(m.known, added...)
		m.unsaved = save(m.site.private(secretsName), convert[concealed](m.known))
	}
}

// saved makes sure that another process can hide all that this one does.
func (m *masks) saved() error {
	m.declare()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.remember(nil); m.unsaved != nil {
		return fmt.Errorf("record the secrets to mask: %w", m.unsaved)
	}
	return nil
}

// watch makes look read a copy of SHARED_DIR too, until the returned function is called.
func (m *masks) watch(dir string) (forget func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.copies[dir] = true
	return func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.copies, dir)
	}
}

// publishedWith notes that a folder is finished, and that its oldest file was masked with this version.
func (m *masks) publishedWith(folder string, version int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if before, ok := m.published[folder]; !ok || version < before {
		m.published[folder] = version
	}
}

// outdated returns the folders that were published before the newest secret was known. Its caller masks them again.
func (m *masks) outdated() (folders []string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for folder, version := range m.published {
		if version < m.Version() {
			folders, m.published[folder] = append(folders, folder), m.Version()
		}
	}
	return folders
}
