package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// exitGrace is how long cancelled calls have to return once the host is gone.
const exitGrace = time.Second

// Handler answers one call.
type Handler func(ctx context.Context, stream *Stream) error

// Handle makes a Handler of a function. The stream is for progress and bytes.
func Handle[In, Out any](answer func(ctx context.Context, in In, stream *Stream) (Out, error)) Handler {
	return func(ctx context.Context, stream *Stream) error {
		var in In
		if err := stream.Receive(&in); err != nil {
			return err
		}
		out, err := answer(ctx, in, stream)
		if err != nil {
			return err
		}
		return stream.Send(out)
	}
}

// Serve answers the host's calls, and exits when the host lets go or dies.
// classify says what of a handler's error crosses the wire.
func Serve(handlers map[Method]Handler, classify func(error) Failure) {
	if os.Getenv(handshake.MagicCookieKey) != handshake.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "%s is a plugin (protocol %d), which orchestrator starts by itself: put it beside orchestrator or on PATH\n",
			filepath.Base(os.Args[0]), Version)
		os.Exit(2)
	}
	// Teardown needs the plugin just when a terminal or a service manager signals everything.
	// Unlike signal.Ignore, this is not inherited by the plugin's children.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)

	ctx, cancel := context.WithCancel(context.Background())
	s := &server{ctx: ctx, cancel: cancel, classify: classify, socketDir: os.Getenv(goplugin.EnvUnixSocketDir)}
	// go-plugin sends os.Stderr through gRPC, where the last words before a crash are lost.
	stderr := os.Stderr
	s.restoreOutput = sync.OnceFunc(func() { os.Stdout, os.Stderr = stderr, stderr })
	description := &grpc.ServiceDesc{ServiceName: service}
	for method, handler := range handlers {
		description.Streams = append(description.Streams, grpc.StreamDesc{
			StreamName: string(method), ServerStreams: true, ClientStreams: true,
			Handler: func(_ any, wire grpc.ServerStream) error { return s.answer(method, handler, wire) },
		})
	}
	go func() {
		// Only the host holds the other end, so the kernel closes it however the host ends.
		_, _ = io.Copy(io.Discard, os.Stdin)
		s.exit()
	}()
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         goplugin.PluginSet{pluginName: binding{description: description}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
		},
	})
	s.exit()
}

type server struct {
	ctx           context.Context
	cancel        context.CancelFunc
	classify      func(error) Failure
	restoreOutput func()
	socketDir     string
	calls         sync.RWMutex // read-held by each call
}

func (s *server) answer(method Method, handler Handler, wire grpc.ServerStream) error {
	s.calls.RLock()
	defer s.calls.RUnlock()
	s.restoreOutput()
	ctx, cancel := context.WithCancel(wire.Context())
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	stream := &Stream{wire: wire, explain: func(err error) error { return err }}
	defer stream.finish()
	err := Guard(method, func() error { return handler(ctx, stream) })
	if err == nil || ctx.Err() != nil {
		// A cancelled call's outcome is unknown, whatever its error says.
		return ctx.Err()
	}
	failure := s.classify(err)
	failure.Unsupported = errors.Is(err, errors.ErrUnsupported)
	return stream.sendJSON(kindFailure, failure)
}

func (s *server) exit() {
	s.cancel()
	idle := make(chan struct{})
	go func() {
		s.calls.Lock()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(exitGrace):
	}
	_ = os.RemoveAll(s.socketDir)
	os.Exit(0)
}

// Guard turns a panic into an error.
func Guard(method Method, call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the provider has a bug: %s panicked: %v\n%s", method, value, debug.Stack())
		}
	}()
	return call()
}
