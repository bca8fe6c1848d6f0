package site

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os/exec"
	"time"

	"orchestrator/internal/remote"
)

// Shell runs a command on a node for a person, or a login shell if there is none, and returns its exit code.
// One word is shell text; several are a program and its arguments.
func (s *Site) Shell(ctx context.Context, name string, command []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	node, err := s.reach(ctx, name)
	if err != nil {
		return 0, err
	}
	line := remote.Quote(command...)
	if len(command) == 1 {
		line = command[0]
	}
	if node.client != nil {
		return node.client.Shell(ctx, line, stdin, stdout, stderr)
	}
	env := s.inherited()
	maps.Copy(env, nodeVariables(node.Node))
	shell := exec.CommandContext(ctx, cmp.Or(env["SHELL"], "/bin/sh"))
	if line != "" {
		shell = exec.CommandContext(ctx, "/bin/sh", "-c", line)
	}
	shell.Dir, shell.Env, shell.WaitDelay = node.Local.Home, remote.Environ(env), time.Second
	shell.Stdin, shell.Stdout, shell.Stderr = stdin, stdout, stderr
	if err := shell.Run(); shell.ProcessState == nil || ctx.Err() != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return remote.ExitOf(shell.ProcessState).Code, nil
}
