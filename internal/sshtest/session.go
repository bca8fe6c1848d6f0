package sshtest

import (
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/sourcegraph/conc"
	"golang.org/x/crypto/ssh"
)

// session serves one channel until the client closes it. It has no terminals.
func (s *Server) session(request ssh.NewChannel) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		var payload struct{ Command string }
		if request.Type == "shell" {
			payload.Command = "exec sh"
		} else if request.Type != "exec" || ssh.Unmarshal(request.Payload, &payload) != nil {
			_ = request.Reply(false, nil)
			continue
		}
		command, pipes, err := s.start(payload.Command)
		_ = request.Reply(err == nil, nil)
		if err != nil {
			return
		}
		s.running.Go(func() { s.relay(channel, command, pipes) })
		// A real server closes the command's pipes with the channel, and sends it no signal.
		defer closeAll(pipes)
	}
}

// start returns the server's ends of the command's standard input, output and error.
func (s *Server) start(line string) (_ *exec.Cmd, ours [3]*os.File, err error) {
	var theirs [3]*os.File
	defer func() { closeAll(theirs) }()
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			closeAll(ours)
			return nil, ours, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	command := exec.Command("sh", "-c", line)
	command.Dir = s.config.Home
	command.Env = append([]string{"HOME=" + s.config.Home, "PATH=" + os.Getenv("PATH"), marker + "=" + s.id}, s.config.Env...)
	command.Stdin, command.Stdout, command.Stderr = theirs[0], theirs[1], theirs[2]
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// Under the lock, so that nothing starts after Close has looked for processes.
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.commands = append(s.commands, line)
	if err = os.ErrClosed; !s.closed {
		err = command.Start()
	}
	if err != nil {
		closeAll(ours)
	}
	return command, ours, err
}

func (s *Server) relay(channel ssh.Channel, command *exec.Cmd, pipes [3]*os.File) {
	s.running.Go(func() {
		_, _ = io.Copy(pipes[0], channel)
		_ = pipes[0].Close()
	})
	var output conc.WaitGroup
	output.Go(func() { _, _ = io.Copy(channel, pipes[1]) })
	output.Go(func() { _, _ = io.Copy(channel.Stderr(), pipes[2]) })
	_ = command.Wait()
	output.Wait()
	code := command.ProcessState.ExitCode()
	if status, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal())
	}
	_ = channel.CloseWrite()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(code)}))
	_ = channel.Close()
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
