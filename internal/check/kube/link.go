package kube

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"orchestrator/internal/check"
)

// mistake is an error that waiting is not expected to heal.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

func isMistake(err error) bool {
	_, ok := errors.AsType[mistake](err)
	return ok
}

// ErrNoKubeconfig says that the kubeconfig does not exist, which an installer may yet change.
var ErrNoKubeconfig = errors.New("there is no kubeconfig yet")

// link hands out a client for the kubeconfig as it is now.
type link struct {
	access check.KubeAccess
	// linger is how long a client that was replaced may finish its requests.
	linger time.Duration

	mutex   sync.Mutex
	current *client
	retired map[*client]*time.Timer
}

// CheckKubeconfig returns why a kubeconfig cannot be used, without connecting.
func CheckKubeconfig(path string) error {
	l := &link{access: check.KubeAccess{Kubeconfig: path}}
	defer l.close()
	_, err := l.client()
	return err
}

func (l *link) client() (*client, error) {
	paths, content, err := readKubeconfig(l.access.Kubeconfig)
	if err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.current != nil && l.current.kubeconfig == content {
		return l.current, nil
	}
	fresh, err := connect(paths, l.access.Dial)
	if err != nil {
		return nil, mistake{fmt.Errorf("the kubeconfig %s is broken: %w", l.access.Kubeconfig, err)}
	}
	fresh.kubeconfig = content
	l.retire()
	l.current = fresh
	return fresh, nil
}

// distrust makes the next request use a new connection, for this client's may be frozen.
func (l *link) distrust(c *client) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.current == c {
		l.retire()
	}
}

func (l *link) retire() {
	old := l.current
	if old == nil {
		return
	}
	if l.retired == nil {
		l.retired = map[*client]*time.Timer{}
	}
	l.current = nil
	l.retired[old] = time.AfterFunc(2*l.linger, func() {
		old.connections.CloseAll()
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.retired, old)
	})
}

func (l *link) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.retire()
	for old, timer := range l.retired {
		timer.Stop()
		old.connections.CloseAll()
	}
}

// readKubeconfig takes one path, or a list of them as KUBECONFIG may hold.
func readKubeconfig(list string) (paths []string, content string, err error) {
	candidates := []string{list}
	if _, err := os.Stat(list); err != nil {
		candidates = filepath.SplitList(list)
	}
	for _, path := range candidates {
		data, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, "", mistake{fmt.Errorf("read the kubeconfig: %w", err)}
		}
		paths, content = append(paths, path), content+string(data)
	}
	if len(paths) == 0 {
		return nil, "", fmt.Errorf("%w at %s", ErrNoKubeconfig, list)
	}
	return paths, content, nil
}

// connect never falls back to the user's own kubeconfig or to a pod's service account, as
// client-go's usual loader does: that would judge another cluster.
func connect(paths []string, dial check.Dialer) (*client, error) {
	loaded, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	if err != nil {
		return nil, err
	}
	if loaded.CurrentContext == "" {
		return nil, errors.New("it has no current-context")
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("its context %q names no cluster with a server", loaded.CurrentContext)
	}
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	// Naming a proxy function also keeps the transport out of client-go's cache.
	if config.Proxy != nil {
		// The proxy that a kubeconfig names is its way into the cluster, and lies outside.
		dial = nil
	} else {
		config.Proxy = http.ProxyFromEnvironment
		if dial != nil {
			config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
		}
	}
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	c := &client{connections: connrotation.NewDialer(dial)}
	config.Dial, config.UserAgent = c.connections.DialContext, "orchestrator"
	if c.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	if c.transport, err = rest.TransportFor(config); config.ExecProvider != nil {
		c.transport = withPlugin{c.transport}
	}
	return c, err
}
