// Package sshtest is a real SSH server on loopback, for tests. It runs commands on this machine
// in a home folder of its own, forwards connections, and can misbehave on demand.
package sshtest

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sourcegraph/conc"
	"golang.org/x/crypto/ssh"

	"orchestrator/internal/process"
)

const marker = "SSHTEST_SERVER"

// Config describes a server. Only Home is required.
type Config struct {
	// Home is the working folder and $HOME of every command.
	Home string
	// Listen is a host:port on loopback. The default is a free port.
	Listen string
	// User, if set, is the only name that may log in.
	User string
	// AuthorizedKeys holds authorized_keys lines. Authorize adds more.
	AuthorizedKeys []string
	// HostKey is made up if nil.
	HostKey ssh.Signer
	// Env is added to every command's environment, which otherwise holds only HOME and PATH.
	Env []string
	// MaxSessions is the most sessions on one connection. The default is OpenSSH's, 10.
	MaxSessions int
	// Dial carries forwarded connections. The default dials loopback addresses, and no others.
	Dial func(address string) (net.Conn, error)
}

// Server is a running server.
type Server struct {
	// Address is its host:port, and HostKey its authorized_keys line.
	Address, HostKey string

	config   Config
	id       string
	listener net.Listener
	running  conc.WaitGroup
	accepted atomic.Int64

	mutex       sync.Mutex
	keys        map[string]bool
	connections map[net.Conn]bool
	refusing    bool
	closed      bool
	commands    []string
}

// New starts a server that stops with the test. Home defaults to a temporary folder.
func New(t testing.TB, config Config) *Server {
	t.Helper()
	if config.Home == "" {
		config.Home = t.TempDir()
	}
	server, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// Start starts a server.
func Start(config Config) (_ *Server, err error) {
	if config.HostKey == nil {
		_, key, _ := ed25519.GenerateKey(nil)
		if config.HostKey, err = ssh.NewSignerFromKey(key); err != nil {
			return nil, err
		}
	}
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	if config.MaxSessions == 0 {
		config.MaxSessions = 10
	}
	if config.Dial == nil {
		config.Dial = dialLoopback
	}
	s := &Server{config: config, id: rand.Text(), keys: map[string]bool{}, connections: map[net.Conn]bool{}}
	for _, line := range config.AuthorizedKeys {
		if err := s.Authorize(line); err != nil {
			return nil, err
		}
	}
	if s.listener, err = net.Listen("tcp", config.Listen); err != nil {
		return nil, err
	}
	s.Address = s.listener.Addr().String()
	s.HostKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(config.HostKey.PublicKey())))
	s.running.Go(s.accept)
	return s, nil
}

// Home returns the home folder.
func (s *Server) Home() string { return s.config.Home }

// Authorize admits the key of an authorized_keys line.
func (s *Server) Authorize(line string) error {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.keys[string(key.Marshal())] = true
	return nil
}

// Drop cuts every connection. As with a real server, commands go on.
func (s *Server) Drop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for connection := range s.connections {
		_ = connection.Close()
	}
}

// Refuse makes the server hang up on new connections, or stop doing so.
func (s *Server) Refuse(refusing bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.refusing = refusing
}

// Connections counts the connections made so far, refused ones too.
func (s *Server) Connections() int { return int(s.accepted.Load()) }

// Commands returns the command lines run so far.
func (s *Server) Commands() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return append([]string(nil), s.commands...)
}

// Crash cuts every connection and kills all that commands started, as a loss of power does.
func (s *Server) Crash() error {
	s.Drop()
	return process.EndMarked(context.Background(), marker, s.id, 0)
}

// Close stops the server, and all that its commands started.
func (s *Server) Close() error {
	s.mutex.Lock()
	s.refusing, s.closed = true, true
	s.mutex.Unlock()
	_ = s.listener.Close()
	err := s.Crash()
	s.running.Wait()
	return err
}

func (s *Server) accept() {
	for {
		connection, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.accepted.Add(1)
		s.mutex.Lock()
		if s.refusing {
			_ = connection.Close()
		} else {
			s.connections[connection] = true
			s.running.Go(func() { s.serve(connection) })
		}
		s.mutex.Unlock()
	}
}

func (s *Server) admit(client ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.keys[string(key.Marshal())] || s.config.User != "" && s.config.User != client.User() {
		return nil, errors.New("not authorized")
	}
	return &ssh.Permissions{}, nil
}

func (s *Server) serve(connection net.Conn) {
	defer func() {
		_ = connection.Close()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.connections, connection)
	}()
	config := &ssh.ServerConfig{PublicKeyCallback: s.admit}
	config.AddHostKey(s.config.HostKey)
	_, channels, requests, err := ssh.NewServerConn(connection, config)
	if err != nil {
		return
	}
	s.running.Go(func() { ssh.DiscardRequests(requests) })
	var sessions atomic.Int64
	for request := range channels {
		switch {
		case request.ChannelType() == "direct-tcpip":
			s.running.Go(func() { s.forward(request) })
		case request.ChannelType() == "session" && sessions.Load() < int64(s.config.MaxSessions):
			sessions.Add(1)
			s.running.Go(func() {
				defer sessions.Add(-1)
				s.session(request)
			})
		default:
			_ = request.Reject(ssh.Prohibited, "open failed")
		}
	}
}

func (s *Server) forward(request ssh.NewChannel) {
	var target struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	_ = ssh.Unmarshal(request.ExtraData(), &target)
	far, err := s.config.Dial(net.JoinHostPort(target.Host, strconv.Itoa(int(target.Port))))
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer far.Close()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	s.running.Go(func() {
		_, _ = io.Copy(channel, far)
		_ = channel.Close()
	})
	s.running.Go(func() {
		_, _ = io.Copy(far, channel)
		if half, ok := far.(*net.TCPConn); ok {
			_ = half.CloseWrite()
		}
	})
	ssh.DiscardRequests(requests)
}

func dialLoopback(address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, errors.New("no route to host")
	}
	return net.Dial("tcp", address)
}
