// Package site executes a job's steps and checks: on this machine, on local nodes and over SSH.
// What runs when is the lifecycle's to decide.
package site

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"orchestrator/internal/check"
	"orchestrator/internal/pluginhost"
	"orchestrator/internal/remote"
	"orchestrator/internal/tree"
	"orchestrator/pipelines"
)

// Config describes a job's site.
type Config struct {
	Job pipelines.Job
	// Secrets holds all that are declared: they are masked, and steps do not inherit their variables.
	Secrets []pipelines.Secret
	// Private is the job's owner-only folder. All that must survive a crash lies there, and Open continues from it.
	Private string
	// Out is the job's folder of results.
	Out       string
	OutputDir string
	// Inputs maps each needed job to its OUTPUT_DIR.
	Inputs map[string]string
	// Blob returns the path of the admitted content of a pipelines.File.
	Blob func(digest string) string
	// Recovered is set under resume and gc.
	Recovered bool
	// Inherit is the environment that steps on this machine and on local nodes start from.
	Inherit []string
	// Env is for every step, and HostEnv for those on this machine and on local nodes.
	Env, HostEnv map[string]string
	Provider     func(pipelines.Provider) (pluginhost.Provider, error)
	Kubernetes   func(check.KubeAccess) check.Observer
	// Identity, Fence and Checkpoint are for a job that may move between machines. Identity is the same on all of them.
	Identity string
	// Fence fails once another process has taken the job over.
	Fence func(context.Context) error
	// Checkpoint saves the private folder for that process.
	Checkpoint func(context.Context) error
	// Patience is how long a node may stay away. The zero value means remote.DefaultPatience.
	Patience remote.Patience
}

// What lies in the private folder.
const (
	sharedName      = "shared"
	inputsName      = "inputs"
	stepsName       = "steps"
	checksName      = "checks"
	treeName        = "tree"
	valuesName      = "values.json"
	secretsName     = "secrets.json"
	keyName         = "id_ed25519"
	hostKeysName    = "host-keys"
	powerName       = "power"
	upgradeDoneName = "upgrade-done"
)

// Site is where one job's steps and checks run. It is safe for concurrent use.
type Site struct {
	config   Config
	masks    *masks
	admitted *admitted
	network  *network
	// bootLimit, if set, replaces the default wait for a node that is started.
	bootLimit time.Duration
	// identity is the same in every process that opens this private folder.
	identity func() string

	// merging orders reads and writes of SHARED_DIR, hiding the masking of what is already published, and refreshing calls of Get.
	merging    sync.Mutex
	hiding     sync.Mutex
	refreshing chan struct{}

	mutex      sync.Mutex
	view       *view
	clients    map[string]*client
	retired    []*remote.Client
	key        *key
	values     map[string]string
	upgraded   chan struct{}
	kubernetes check.Observer
	// lingering holds the workspaces of ended steps that left something running.
	lingering map[string]*workspace
}

// Open returns a job's site. It creates nothing.
func Open(config Config) (_ *Site, err error) {
	for _, path := range []*string{&config.Private, &config.Out, &config.OutputDir} {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	bootLimit := config.Patience.Boot
	if config.Patience == (remote.Patience{}) {
		config.Patience = remote.DefaultPatience
		// The nodes have had their time to boot, and a hung one must not hold up gc.
		if config.Recovered {
			config.Patience.Boot = config.Patience.Return
		}
	}
	s := &Site{
		config: config, bootLimit: bootLimit, clients: map[string]*client{}, values: map[string]string{}, lingering: map[string]*workspace{},
		upgraded: make(chan struct{}), refreshing: make(chan struct{}, 1),
	}
	s.masks, s.admitted, s.network = newMasks(s), newAdmitted(s), newNetwork(s)
	s.identity = sync.OnceValue(func() string {
		_ = os.MkdirAll(config.Private, 0o700)
		if config.Identity != "" {
			return config.Identity
		}
		if resolved, err := filepath.EvalSymlinks(config.Private); err == nil {
			return resolved
		}
		return config.Private
	})
	// What is damaged must not stand in the way of a teardown; what a later version wrote is not ours to touch.
	if err := errors.Join(s.loadValues(), s.masks.load()); errors.Is(err, errNewer) {
		return nil, err
	}
	return s, nil
}

// Close ends the site's connections and listeners. What runs on nodes goes on.
func (s *Site) Close() error {
	s.disconnect()
	return nil
}

func (s *Site) disconnect() {
	s.network.close()
	s.mutex.Lock()
	open := s.retired
	for _, client := range s.clients {
		open = append(open, client.Client)
	}
	s.clients, s.retired = map[string]*client{}, nil
	s.mutex.Unlock()
	for _, client := range open {
		client.Close()
	}
}

// Reset forgets the last cluster: SHARED_DIR, OUTPUT_DIR, values and pinned host keys start empty.
func (s *Site) Reset() error {
	s.disconnect()
	s.masks.look()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.view, s.kubernetes, s.values, s.upgraded = nil, nil, map[string]string{}, make(chan struct{})
	err := tree.Remove(s.config.OutputDir)
	for _, name := range []string{sharedName, valuesName, hostKeysName, powerName, upgradeDoneName} {
		err = errors.Join(err, tree.Remove(s.private(name)))
	}
	if err != nil {
		return fmt.Errorf("forget the last cluster: %w", err)
	}
	return nil
}

// UpgradeDone makes the file $UPGRADE_DONE appear, on nodes too.
func (s *Site) UpgradeDone() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	err := s.writePrivate(upgradeDoneName, nil)
	select {
	case <-s.upgraded:
	default:
		close(s.upgraded)
	}
	return err
}

// Mask hides the job's secrets in a text.
func (s *Site) Mask(text string) string {
	s.masks.look()
	return s.masks.Mask(text)
}

func (s *Site) private(names ...string) string {
	return filepath.Join(s.config.Private, filepath.Join(names...))
}

// token names a step's processes and its folder on a node, apart from those of every other job.
func (s *Site) token(name string) string {
	sum := sha256.Sum256([]byte(s.identity() + "\x00" + name))
	return hex.EncodeToString(sum[:10])
}

// makeFolders makes the folders that steps on this machine are told of.
func (s *Site) makeFolders() error {
	err := errors.Join(os.MkdirAll(s.private(sharedName), 0o700), os.MkdirAll(s.private(inputsName), 0o700))
	if s.config.OutputDir != "" {
		err = errors.Join(err, os.MkdirAll(s.config.OutputDir, 0o700))
	}
	for job, dir := range s.config.Inputs {
		if dir, failure := filepath.Abs(dir); failure == nil && os.Symlink(dir, s.private(inputsName, job)) == nil {
			// A job that ran nothing on this machine has made no folder.
			err = errors.Join(err, os.MkdirAll(dir, 0o700))
		}
	}
	return err
}

// lock takes a lock that can be waited for with a context.
func lock(ctx context.Context, held chan struct{}) (unlock func(), err error) {
	select {
	case held <- struct{}{}:
		return func() { <-held }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
