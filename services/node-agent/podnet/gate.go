package podnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/gate"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// A gate listens within milliseconds of its start, unless the machine is overwhelmed.
	gatePoll     = 2 * time.Millisecond
	gatePatience = 10 * time.Second
)

// Gate is a connection to a container whose command is held back.
type Gate struct{ net.Conn }

// FindGate connects to the gate in the network namespace of process pid.
func FindGate(ctx context.Context, pid int) (Gate, error) {
	conn, err := dialInside(pid, func() (net.Conn, error) { return dialer.DialContext(ctx, "unix", gate.Address) })
	return Gate{conn}, err
}

// AwaitGate is FindGate for a container that has only just started. It fails if that ends instead.
func AwaitGate(ctx context.Context, pid int) (Gate, error) {
	ctx, cancel := context.WithTimeout(ctx, gatePatience)
	defer cancel()
	for {
		if found, err := FindGate(ctx, pid); !errors.Is(err, unix.ECONNREFUSED) || !service.Pause(ctx, gatePoll) {
			return found, err
		}
	}
}

// Open has the command run, and returns when it does.
func (g Gate) Open() error {
	if _, err := g.Write([]byte{1}); err != nil {
		return fmt.Errorf("starting the container's command: %w", err)
	}
	// The command is on its way, whatever becomes of the connection.
	_ = g.SetReadDeadline(time.Now().Add(gatePatience))
	_, _ = io.CopyN(io.Discard, g, 1)
	return nil
}
