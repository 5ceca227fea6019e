package cluster

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Output returns all that the command printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Try runs a command that may fail.
func Try(t *testing.T, command *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run runs a command that must succeed, and returns its standard output.
func Run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	result := Try(t, command)
	if result.Code != 0 {
		t.Fatalf("%s ended with %d:\n%s", strings.Join(command.Args, " "), result.Code, result.Output())
	}
	return strings.TrimSpace(result.Stdout)
}

// Command prepares kubectl for the user's namespace.
func (u *User) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), Patience+time.Minute)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "kubectl", slices.Concat([]string{"--namespace", u.Namespace}, args)...)
	command.Env = slices.Concat(os.Environ(), []string{"KUBECONFIG=" + u.Kubeconfig(), "KUBECACHEDIR=" + u.cache}, u.Env)
	return command
}

// Kubectl runs kubectl, which must succeed.
func (u *User) Kubectl(args ...string) string {
	u.t.Helper()
	return Run(u.t, u.Command(args...))
}

// Try runs kubectl, which may fail.
func (u *User) Try(args ...string) Result {
	u.t.Helper()
	return Try(u.t, u.Command(args...))
}

// Exec runs the specimen in a pod, where it must succeed.
func (u *User) Exec(pod string, args ...string) string {
	u.t.Helper()
	return u.Kubectl(append([]string{"exec", pod, "--", "specimen"}, args...)...)
}

// TryExec runs the specimen in a pod, where it may fail.
func (u *User) TryExec(pod string, args ...string) Result {
	u.t.Helper()
	return u.Try(append([]string{"exec", pod, "--", "specimen"}, args...)...)
}

// Terminal is a kubectl that is left running while the test goes on.
type Terminal struct {
	user    *User
	command *exec.Cmd
	input   io.Closer
	lines   *bufio.Scanner
	printed strings.Builder
}

// Start runs kubectl in a terminal of its own.
func (u *User) Start(args ...string) *Terminal {
	u.t.Helper()
	command := u.Command(args...)
	input, err := command.StdinPipe()
	u.Check(err)
	output, err := command.StdoutPipe()
	u.Check(err)
	command.Stderr = command.Stdout
	u.Check(command.Start())
	u.t.Cleanup(func() {
		// Both fail if the test has let it finish.
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return &Terminal{user: u, command: command, input: input, lines: bufio.NewScanner(output)}
}

// Await reads up to the next line that has all the phrases.
func (t *Terminal) Await(phrases ...string) {
	t.user.t.Helper()
	for t.read() {
		if Has(t.lines.Text(), phrases...) == nil {
			return
		}
	}
	t.user.t.Fatalf("kubectl ended without a line that has %q:\n%s", phrases, &t.printed)
}

// Finish closes the input, waits for the command to succeed and returns all that it printed.
func (t *Terminal) Finish() string {
	t.user.t.Helper()
	t.user.Check(t.input.Close())
	for more := true; more; {
		more = t.read()
	}
	if err := t.command.Wait(); err != nil {
		t.user.t.Fatalf("kubectl: %v:\n%s", err, &t.printed)
	}
	return t.printed.String()
}

func (t *Terminal) read() bool {
	if !t.lines.Scan() {
		return false
	}
	t.printed.WriteString(t.lines.Text() + "\n")
	return true
}
