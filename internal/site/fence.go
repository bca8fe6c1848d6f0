package site

import (
	"context"
	"net"
	"path"
	"strings"
	"time"
)

// fence fails once another process has taken the job over. All that could touch the cluster asks first.
func (s *Site) fence(ctx context.Context) error {
	if s.config.Fence == nil {
		return nil
	}
	return s.config.Fence(ctx)
}

// fenced makes every write to a dialled connection ask the fence.
func (s *Site) fenced(dial func(context.Context, string) (net.Conn, error)) func(context.Context, string) (net.Conn, error) {
	if s.config.Fence == nil {
		return dial
	}
	if dial == nil {
		dial = func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", address)
		}
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		if err := s.fence(ctx); err != nil {
			return nil, err
		}
		connection, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		life, end := context.WithCancel(context.WithoutCancel(ctx))
		return &fencedConn{Conn: connection, ask: func() error { return s.fence(life) }, end: end}, nil
	}
}

type fencedConn struct {
	net.Conn
	ask func() error
	end context.CancelFunc
}

func (c *fencedConn) Write(data []byte) (int, error) {
	if err := c.ask(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

func (c *fencedConn) Close() error {
	c.end()
	return c.Conn.Close()
}

// Travels reports whether another machine needs this path of the private folder to go on with the job.
func Travels(name string) bool {
	switch top, below, _ := strings.Cut(name, "/"); top {
	case treeName, inputsName, checksName:
		return false
	case stepsName:
		_, inWorkspace, _ := strings.Cut(below, "/")
		return inWorkspace == "" || inWorkspace == recordName
	}
	return true
}

// Inherited reports whether a job that needs this one reads this path of its private folder.
func Inherited(name string) bool { return name == valuesName || name == secretsName }

// IsLog reports whether a path among a job's results is a log, which grows at its end.
func IsLog(name string) bool { return path.Base(name) == logName }
