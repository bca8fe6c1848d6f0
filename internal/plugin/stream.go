package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const chunkSize = 256 << 10

// Stream is one end of a call. Read and Write carry raw bytes. Any goroutine may send, and one at a
// time may receive.
type Stream struct {
	wire interface {
		SendMsg(message any) error
		RecvMsg(message any) error
	}
	// explain turns an error of the wire into one for the caller.
	explain  func(error) error
	progress func(string)

	sending sync.Mutex
	closed  bool

	unread []byte
	ended  bool
	held   *frame // a result or failure that Read came upon
}

// Send sends a value as JSON.
func (s *Stream) Send(value any) error { return s.sendJSON(kindValue, value) }

// Progress sends a line for the user. One that cannot be delivered is dropped.
func (s *Stream) Progress(message string) { _ = s.send(kindProgress, []byte(message)) }

// Write sends bytes. It returns io.ErrClosedPipe once the call is over; Receive then says why.
func (s *Stream) Write(data []byte) (int, error) {
	sent := 0
	for chunk := range slices.Chunk(data, chunkSize) {
		if err := s.send(kindBytes, chunk); err != nil {
			return sent, err
		}
		sent += len(chunk)
	}
	return sent, nil
}

// CloseWrite makes the other end's Read return io.EOF.
func (s *Stream) CloseWrite() error { return s.send(kindEnd, nil) }

// Read receives bytes until the other end's CloseWrite, result or failure. A broken call is an
// error, never io.EOF, so that half a file is not taken for a whole one.
func (s *Stream) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.ended {
			return 0, io.EOF
		}
		next, err := s.next()
		if err != nil {
			return 0, err
		}
		switch next.kind {
		case kindBytes:
			s.unread = next.body
		case kindEnd:
			s.ended = true
		case kindValue:
			s.ended, s.held = true, next
		case kindFailure:
			s.held = next
			return 0, failureOf(next)
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Receive decodes the next value, or returns the plugin's *Failure. It skips unread bytes.
func (s *Stream) Receive(into any) error {
	for {
		next, err := s.next()
		if err != nil {
			return err
		}
		switch next.kind {
		case kindFailure:
			return failureOf(next)
		case kindValue:
			if err := json.Unmarshal(next.body, into); err != nil {
				return &Failure{Message: fmt.Sprintf("read a plugin message: %v", err)}
			}
			return nil
		}
	}
}

func (s *Stream) next() (*frame, error) {
	if held := s.held; held != nil {
		s.held = nil
		return held, nil
	}
	for {
		var next frame
		if err := s.wire.RecvMsg(&next); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return nil, s.explain(err)
		}
		if next.kind != kindProgress {
			return &next, nil
		}
		if s.progress != nil {
			s.progress(string(next.body))
		}
	}
}

func failureOf(f *frame) error {
	var failure Failure
	if err := json.Unmarshal(f.body, &failure); err != nil {
		return &Failure{Message: fmt.Sprintf("read a plugin's error: %v", err)}
	}
	return &failure
}

func (s *Stream) sendJSON(kind byte, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return &Failure{Message: fmt.Sprintf("write a plugin message: %v", err)}
	}
	return s.send(kind, body)
}

func (s *Stream) send(kind byte, body []byte) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.closed || s.wire.SendMsg(&frame{kind, body}) != nil {
		return io.ErrClosedPipe
	}
	return nil
}

// finish refuses what a handler's stray goroutines send after it has returned.
func (s *Stream) finish() {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.closed = true
}
