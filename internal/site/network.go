package site

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/providers"
)

const dialTimeout = time.Minute

// network is the way into the cluster from this machine: CLUSTER_PROXY, and forwarders for the endpoints of a tunnelled cluster.
type network struct {
	site *Site

	mutex sync.Mutex
	turns map[string]int
	open  *listeners
}

// listeners is all that listens or carries for one cluster.
type listeners struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running conc.WaitGroup
	proxy   string
	// forwarders maps an address inside the cluster to one on loopback.
	forwarders map[string]string
}

func newNetwork(s *Site) *network { return &network{site: s, turns: map[string]int{}} }

func (n *network) close() {
	n.mutex.Lock()
	open := n.open
	if n.open = nil; open != nil {
		open.cancel()
	}
	n.mutex.Unlock()
	if open != nil {
		open.running.Wait()
	}
}

// listeners is called with the mutex held.
func (n *network) listeners() *listeners {
	if n.open == nil {
		n.open = &listeners{forwarders: map[string]string{}}
		n.open.ctx, n.open.cancel = context.WithCancel(context.Background())
	}
	return n.open
}

// endpoints returns the endpoints as a step on this machine reaches them.
func (n *network) endpoints(view *view) (endpoints []providers.Endpoint, err error) {
	endpoints = append([]providers.Endpoint{}, view.Endpoints...)
	for i := range endpoints {
		if !view.Tunnelled {
			break
		}
		endpoints[i].Addresses = slices.Clone(endpoints[i].Addresses)
		for j, address := range endpoints[i].Addresses {
			if endpoints[i].Addresses[j], err = n.forwarder(view, address); err != nil {
				return nil, fmt.Errorf("forward endpoint %s: %w", endpoints[i].Name, err)
			}
		}
	}
	return endpoints, nil
}

func (n *network) forwarder(view *view, address string) (string, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	open := n.listeners()
	if known, ok := open.forwarders[address]; ok {
		return known, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(open.ctx, func() { _ = listener.Close() })
	open.running.Go(func() {
		for open.ctx.Err() == nil {
			near, err := listener.Accept()
			if err != nil {
				time.Sleep(10 * time.Millisecond)
				continue
			}
			open.running.Go(func() {
				defer near.Close()
				ctx, cancel := context.WithTimeout(open.ctx, dialTimeout)
				far, err := n.site.tunnel(ctx, view, address)
				if cancel(); err == nil {
					splice(open.ctx, near, near, far)
				}
			})
		}
	})
	open.forwarders[address] = listener.Addr().String()
	return open.forwarders[address], nil
}

// proxyURL starts the proxy on first use.
func (n *network) proxyURL() (string, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	open := n.listeners()
	if open.proxy != "" {
		return open.proxy, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("start CLUSTER_PROXY: %w", err)
	}
	quiet := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, FlushInterval: -1, ErrorLog: quiet,
		// Each request is dialled anew, and so takes its turn among a name's nodes.
		Transport: &http.Transport{DialContext: n.dial, DisableKeepAlives: true, DisableCompression: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return open.ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				n.connect(open.ctx, w, r.Host)
			case r.URL.IsAbs():
				plain.ServeHTTP(w, r)
			default:
				http.Error(w, "this is a proxy: use it as HTTPS_PROXY or HTTP_PROXY", http.StatusBadRequest)
			}
		}),
	}
	open.running.Go(func() { _ = server.Serve(listener) })
	open.running.Go(func() {
		<-open.ctx.Done()
		_ = server.Close()
	})
	open.proxy = "http://" + listener.Addr().String()
	return open.proxy, nil
}

func (n *network) connect(ctx context.Context, w http.ResponseWriter, address string) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	far, err := n.dial(dialing, "tcp", address)
	if cancel(); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		// The client may have sent more than its request.
		splice(ctx, near, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), near), far)
	}
}

// splice copies both ways, passes on the end of each, and closes both connections.
func splice(ctx context.Context, near net.Conn, fromNear io.Reader, far net.Conn) {
	closeBoth := func() { _, _ = near.Close(), far.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var passing conc.WaitGroup
	passing.Go(func() { pass(far, fromNear) })
	pass(near, far)
	passing.Wait()
}
