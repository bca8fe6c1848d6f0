package cli

import (
	"errors"
	"fmt"

	"orchestrator/internal/result"
)

const (
	exitPassed         = 0
	exitFailed         = 1
	exitUsage          = 2
	exitInfrastructure = 3
	exitAborted        = 130
)

// exitError ends the process with a code. Any other error ends it with exitInfrastructure.
type exitError struct {
	code int
	// cause is nil when the command has already said why.
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func usagef(format string, args ...any) error {
	return &exitError{code: exitUsage, cause: fmt.Errorf(format, args...)}
}

// verdict returns the error that gives a status its exit code.
func verdict(status result.Status) error {
	switch status {
	case result.Passed, result.Skipped:
		return nil
	case result.Failed:
		return &exitError{code: exitFailed}
	case result.Aborted:
		return &exitError{code: exitAborted}
	default:
		return &exitError{code: exitInfrastructure}
	}
}

func (a *app) exit(err error) int {
	if err == nil {
		return exitPassed
	}
	coded, ok := errors.AsType[*exitError](err)
	if !ok {
		coded = &exitError{code: exitInfrastructure, cause: err}
	}
	if coded.cause != nil {
		fmt.Fprintln(a.stderr, "orchestrator:", err)
	}
	return coded.code
}
