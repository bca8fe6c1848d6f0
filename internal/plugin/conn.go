package plugin

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// linger is how long what was written to a closed connection has to arrive.
const linger = 30 * time.Second

// Splice copies both ways between a stream and a connection until both ways have ended, or until
// the stream breaks. It closes the connection.
func Splice(stream *Stream, conn net.Conn) {
	defer conn.Close()
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(stream, conn)
		_ = stream.CloseWrite()
	})
	_, err := io.Copy(conn, stream)
	if half, ok := conn.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
	} else {
		conn.Close()
	}
	sending.Wait()
}

// Conn returns a stream as a connection, with deadlines and CloseWrite. It calls end, which must
// cancel the stream, when the connection is done with.
func Conn(stream *Stream, end func()) (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		end()
		return nil, err
	}
	go func() {
		defer end()
		Splice(stream, ours)
		// Cancelling before the plugin's result would drop bytes that are still on their way.
		_ = stream.Receive(new(None))
	}()
	return &conn{theirs, end}, nil
}

type conn struct {
	*net.UnixConn
	end func()
}

func (c *conn) Close() error {
	time.AfterFunc(linger, c.end)
	return c.UnixConn.Close()
}

func socketPair() (_, _ *net.UnixConn, err error) {
	syscall.ForkLock.RLock()
	descriptors, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(descriptors[0])
		syscall.CloseOnExec(descriptors[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	var ends []*net.UnixConn
	for _, descriptor := range descriptors {
		file := os.NewFile(uintptr(descriptor), "tunnel")
		end, failed := net.FileConn(file)
		file.Close()
		if err = errors.Join(err, failed); failed == nil {
			ends = append(ends, end.(*net.UnixConn))
		}
	}
	if err != nil {
		for _, end := range ends {
			end.Close()
		}
		return nil, nil, err
	}
	return ends[0], ends[1], nil
}
