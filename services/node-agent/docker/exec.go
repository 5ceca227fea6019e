package docker

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// exitPoll is how often to ask for the exit code of a process whose output has ended.
	exitPoll = 10 * time.Millisecond
	// glanceTimeout bounds a question that the engine should answer at once.
	glanceTimeout = 300 * time.Millisecond
)

// Process is a command running in a container. Writing to it feeds its standard input.
type Process struct {
	driver        *Driver
	container, id string
	tty           bool
	conn          types.HijackedResponse
}

// Exec starts a command in a container. The caller must call Wait.
func (d *Driver) Exec(ctx context.Context, containerID string, command []string, stdin, tty bool) (*Process, error) {
	turn, err := d.takeTurn(ctx, containerID, unix.F_RDLCK)
	if err != nil {
		return nil, err
	}
	created, err := d.api.ContainerExecCreate(ctx, containerID, container.ExecOptions{
		Cmd: command, Tty: tty, AttachStdin: stdin, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		_ = turn.Close()
		return nil, plain(err)
	}
	conn, err := d.api.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{Tty: tty})
	if err != nil && ctx.Err() == nil {
		_ = turn.Close()
	} else {
		// The engine answers before the process starts, and starts it even for a caller that has left.
		go d.endTurn(ctx, turn, created.ID)
	}
	if err != nil {
		return nil, plain(err)
	}
	return &Process{d, containerID, created.ID, tty, conn}, nil
}

// Run runs a command in a container to its end, and kills it if ctx ends first.
func (d *Driver) Run(ctx context.Context, containerID string, command []string, output io.Writer) (int, error) {
	process, err := d.Exec(ctx, containerID, command, false, false)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", engine.ErrNotRun, err)
	}
	code, err := process.Wait(ctx, output, output)
	if err != nil {
		process.kill(context.WithoutCancel(ctx))
	}
	return code, err
}

func (p *Process) Write(input []byte) (int, error) { return p.conn.Conn.Write(input) }

// CloseStdin ends the process's input. A terminal's stays open, because the engine would end the
// output with it.
func (p *Process) CloseStdin() {
	if !p.tty {
		_ = p.conn.CloseWrite()
	}
}

// Resize sets the size of the process's terminal.
func (p *Process) Resize(ctx context.Context, width, height uint) error {
	for {
		// A client sends its first size at once, and only once. The engine waits 10 seconds for the process
		// to start, which on a busy host is too little for a container that requests no CPU.
		err := p.driver.api.ContainerExecResize(ctx, p.id, container.ResizeOptions{Width: width, Height: height})
		if err == nil || !strings.Contains(err.Error(), "timeout waiting for exec session ready") {
			return err
		}
	}
}

// Wait delivers all of the process's output, however slowly that is taken, and then returns its
// exit code.
func (p *Process) Wait(ctx context.Context, stdout, stderr io.Writer) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, p.conn.Close)
	output := readAhead(ctx, p.conn.Reader, func() bool {
		state, err := p.glance(ctx)
		return err != nil || !state.Running
	})
	err := split(output, p.tty, stdout, stderr)
	for err == nil {
		var state container.ExecInspect
		if state, err = p.driver.api.ContainerExecInspect(ctx, p.id); err == nil && !state.Running {
			return state.ExitCode, nil
		}
		service.Pause(ctx, exitPoll)
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return 0, plain(err)
}

func (p *Process) glance(ctx context.Context) (container.ExecInspect, error) {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	return p.driver.api.ContainerExecInspect(ctx, p.id)
}

// kill does what the engine's API has no call for. The agent sees the host's processes, and makes
// sure that the number is still that of one in the container.
func (p *Process) kill(ctx context.Context) {
	state, err := p.glance(ctx)
	if err != nil || !state.Running || state.Pid <= 0 {
		return
	}
	if groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", state.Pid)); bytes.Contains(groups, []byte(p.container)) {
		_ = syscall.Kill(state.Pid, syscall.SIGKILL)
	}
}
