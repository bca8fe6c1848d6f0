// Package server runs pipelines on schedules, on pull requests and on request, and shows what they did.
//
// All that must happen once is a unique row in the store's ledger, so a server may be killed at any
// instant, and several may share a store.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"

	"orchestrator/hcl"
	"orchestrator/internal/chore"
	"orchestrator/internal/github"
	"orchestrator/internal/store"
)

// Options is what a server is made of.
type Options struct {
	Config   *hcl.Server
	Store    *store.Store
	Executor Executor
	// Planning returns what pipelines are read against. The server adds its own limits.
	Planning func(context.Context) hcl.Options
	Log      *slog.Logger
}

// DirIn returns a server's private folder in a state folder. Whoever must have the state to itself locks it.
func DirIn(state string) string { return filepath.Join(state, "server") }

// Server is one process's share of the work.
type Server struct {
	config   *hcl.Server
	store    *store.Store
	executor Executor
	planning func(context.Context) hcl.Options
	log      *slog.Logger
	dir      string
	lock     *store.Lock
	listener net.Listener
	// url is where others reach the server.
	url string

	tokens  []token
	targets map[string]string
	// repositories holds each source's on GitHub, by the source's name.
	repositories  map[string]*github.Repository
	webhookSecret string

	sources []*source
	queue   *queue
	metrics *metrics
	// planners has a place for each checkout that may be planned at once.
	planners chan struct{}
	draining atomic.Bool
	// submitting holds the ids of the runs that are being submitted, and have no launch yet.
	submitting sync.Map
}

// ConfigError says that the server cannot start as it is configured.
type ConfigError struct{ error }

func (e *ConfigError) Unwrap() error { return e.error }

// New reads the server's credentials, and begins to listen. Run must follow.
func New(options Options) (*Server, error) {
	s := &Server{
		config: options.Config, store: options.Store, executor: options.Executor, planning: options.Planning, log: options.Log,
		dir: DirIn(options.Store.Dir()), planners: make(chan struct{}, 4),
	}
	var err error
	if s.lock, err = store.LockFolder(s.dir); errors.Is(err, store.ErrHeld) {
		return nil, &ConfigError{fmt.Errorf("another server is using %s: stop it, or name another store with --state", filepath.Dir(s.dir))}
	} else if err != nil {
		return nil, err
	}
	if err = errors.Join(s.readCredentials(), s.checkFolders()); err == nil {
		err = s.listen()
	}
	if err != nil {
		s.lock.Release()
		return nil, &ConfigError{err}
	}
	for _, config := range s.config.Sources {
		s.sources = append(s.sources, s.newSource(config))
	}
	// The lock makes this name ours alone, so a restart need not wait for its old leases to run out.
	host, _ := os.Hostname()
	s.queue = newQueue(s.store.Ledger(), host+":"+s.dir, s.log, s.workers())
	s.metrics = s.newMetrics()
	return s, nil
}

func (s *Server) workers() []*worker {
	return []*worker{
		{kind: runTask, most: s.config.MaxRuns, do: s.drive},
		{kind: notifyTask, most: 4, patience: 24 * time.Hour, do: s.deliver},
		{kind: eventTask, most: 8, patience: deliveriesKept, do: s.handleEvent},
		{kind: reportTask, most: 4, patience: deliveriesKept, do: s.report},
	}
}

func (s *Server) listen() error {
	scheme, secure := "http", &tls.Config{}
	if s.config.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.config.CertFile, s.config.KeyFile)
		if err != nil {
			return fmt.Errorf("read cert_file and key_file: %w", err)
		}
		// Without HTTP/2, a few followed logs would use up a browser's connections.
		scheme, secure.Certificates, secure.NextProtos = "https", []tls.Certificate{certificate}, []string{"h2", "http/1.1"}
	}
	var err error
	if s.listener, err = net.Listen("tcp", s.config.Listen); err != nil {
		return fmt.Errorf("%w: name another address with --listen", err)
	}
	if scheme == "https" {
		s.listener = tls.NewListener(s.listener, secure)
	}
	s.url = cmp.Or(s.config.URL, scheme+"://"+s.listener.Addr().String())
	return nil
}

// URL returns where the server is reached.
func (s *Server) URL() string { return s.url }

// Run serves until the context ends. It then starts nothing new, and waits for the runs in its
// hands; those that outlast the configured time, or the closing of abort, are cancelled.
func (s *Server) Run(ctx context.Context, abort <-chan struct{}) error {
	defer s.lock.Release()
	ctx, drain := context.WithCancel(ctx)
	defer drain()
	// Requests, webhooks and reports are still served while the runs end.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	web := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return lasting }, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	var served error
	var all conc.WaitGroup
	all.Go(func() {
		defer drain()
		if served = web.Serve(s.listener); errors.Is(served, http.ErrServerClosed) {
			served = nil
		}
	})
	s.log.Info("listening", "url", s.url, "address", s.listener.Addr().String())
	all.Go(func() { s.queue.run(lasting) })
	all.Go(func() {
		chore.Repeat(lasting, s.log, "pass on cancellations", 250*time.Millisecond, nil, s.passOnCancellations)
	})
	all.Go(func() { chore.Repeat(ctx, s.log, "clean up", 5*time.Minute, nil, s.maintain) })
	for _, followed := range s.sources {
		all.Go(func() {
			chore.Repeat(ctx, s.log, "follow "+followed.Name, followed.Poll, followed.poked, followed.refresh)
		})
		all.Go(func() { s.keepSchedules(ctx, followed) })
		if followed.github != nil {
			all.Go(func() {
				chore.Repeat(ctx, s.log, "look through the pull requests of "+followed.Name, followed.Poll, nil, followed.catchUp)
			})
		}
	}

	<-ctx.Done()
	s.drain(lasting, abort)
	stop()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if web.Shutdown(closing) != nil {
		web.Close()
	}
	all.Wait()
	s.log.Info("stopped")
	return served
}

func (s *Server) drain(ctx context.Context, abort <-chan struct{}) {
	s.draining.Store(true)
	s.queue.retire(runTask)
	s.log.Info("draining", "runs", len(s.queue.holding(runTask)), "for_at_most", s.config.Drain)
	stopRuns := func() {
		for _, task := range s.queue.holding(runTask) {
			if _, err := s.cancel(ctx, task.Payload, "the server was stopped"); err != nil {
				// The run must end even if the store cannot say why.
				s.log.Error("cancel a run", "run", task.Payload, "error", errors.Join(err, s.executor.Cancel(ctx, task.Payload)))
			}
		}
	}
	for deadline := time.After(s.config.Drain); len(s.queue.holding(runTask)) > 0; {
		select {
		case <-deadline:
			stopRuns()
		case <-abort:
			abort = nil
			stopRuns()
		case <-time.After(50 * time.Millisecond):
		}
	}
	s.queue.settle(10 * time.Second)
}

// change is a transaction on the ledger, after which the queue looks for new tasks.
func (s *Server) change(ctx context.Context, work func(store.Ledger) error) error {
	defer poke(s.queue.poked)
	return s.store.InLedger(ctx, work)
}

func poke(poked chan<- struct{}) {
	select {
	case poked <- struct{}{}:
	default:
	}
}
