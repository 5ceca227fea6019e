package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"wherry.dev/wherry/services/internal/terminal"
)

// exitError ends the program with a code of its own. With no cause, the command has said all there is to say.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Unwrap() error { return e.cause }

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

// complain prints an error, which may quote other people's text, and returns the code to exit with.
func complain(w io.Writer, err error) int {
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{1, err}
	}
	if exit.cause != nil {
		fmt.Fprint(w, "error: ")
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(w, terminal.Safe(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
		}
	}
	return exit.code
}
