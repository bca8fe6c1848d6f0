package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"orchestrator/pipelines"
)

const abandonedDial = 30 * time.Second

// keys is the content of a check's TLS files. They are read for each attempt, for an upgrade may
// replace them.
type keys struct{ ca, cert, key string }

func readKeys(probes Probes, spec *pipelines.HTTPCheck) (keys, error) {
	var read keys
	for _, wanted := range []struct {
		file *pipelines.File
		into *string
	}{{spec.CAFile, &read.ca}, {spec.CertFile, &read.cert}, {spec.KeyFile, &read.key}} {
		if wanted.file == nil {
			continue
		}
		content, err := probes.ReadFile(*wanted.file)
		if err != nil {
			return keys{}, fmt.Errorf("read %s: %w", wanted.file.Path, err)
		}
		*wanted.into = string(content)
	}
	return read, nil
}

// transports keeps one transport for as long as the keys stay the same.
type transports struct {
	reuse bool

	mutex   sync.Mutex
	keys    keys
	current *http.Transport
}

func (t *transports) get(probes Probes, spec *pipelines.HTTPCheck, keys keys) (*http.Transport, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.current != nil && t.keys == keys {
		return t.current, nil
	}
	config, err := tlsConfig(spec, keys)
	if err != nil {
		return nil, err
	}
	t.close()
	dial := probes.dialer(spec.Endpoint)
	t.keys, t.current = keys, &http.Transport{
		// A transport lets a dial and a handshake outlive their request; these must end by themselves.
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, abandonedDial)
			defer cancel()
			return dial(ctx, network, address)
		},
		TLSHandshakeTimeout: abandonedDial,
		TLSClientConfig:     config,
		DisableKeepAlives:   !t.reuse,
		MaxIdleConnsPerHost: 1,
		Proxy:               proxyFor(probes, spec),
	}
	return t.current, nil
}

func (t *transports) close() {
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
}

// proxyFor keeps the environment's proxy away from what lies inside the cluster.
func proxyFor(probes Probes, spec *pipelines.HTTPCheck) func(*http.Request) (*url.URL, error) {
	if spec.Endpoint != "" || probes.Dial != nil {
		return nil
	}
	return http.ProxyFromEnvironment
}

func tlsConfig(spec *pipelines.HTTPCheck, keys keys) (*tls.Config, error) {
	config := &tls.Config{ServerName: spec.ServerName, InsecureSkipVerify: spec.Insecure}
	if spec.CAFile != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(keys.ca)) {
			return nil, fmt.Errorf("ca_file %s holds no PEM certificate", spec.CAFile.Path)
		}
	}
	if spec.CertFile != nil {
		if spec.KeyFile == nil {
			keys.key = keys.cert
		}
		pair, err := tls.X509KeyPair([]byte(keys.cert), []byte(keys.key))
		if err != nil {
			return nil, fmt.Errorf("load cert_file %s and its key: %w", spec.CertFile.Path, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
