package docker

import (
	"context"
	"io"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Attachment is a connection to a container's own process. Writing to it feeds its standard input.
type Attachment struct {
	driver    *Driver
	container engine.Container
	conn      types.HijackedResponse
}

// Attach joins a running container. The caller must call Wait.
func (d *Driver) Attach(ctx context.Context, c engine.Container, stdin bool) (*Attachment, error) {
	conn, err := d.api.ContainerAttach(ctx, c.ID, container.AttachOptions{Stream: true, Stdin: stdin, Stdout: true, Stderr: true})
	if err != nil {
		return nil, plain(err)
	}
	return &Attachment{d, c, conn}, nil
}

func (a *Attachment) Write(input []byte) (int, error) { return a.conn.Conn.Write(input) }

// CloseStdin ends the input of a container that has StdinOnce, and leaves any other.
func (a *Attachment) CloseStdin() { _ = a.conn.CloseWrite() }

// Resize sets the size of the container's terminal.
func (a *Attachment) Resize(ctx context.Context, width, height uint) error {
	return a.driver.api.ContainerResize(ctx, a.container.ID, container.ResizeOptions{Width: width, Height: height})
}

// Wait delivers the container's output until it ends, or the attachment does.
func (a *Attachment) Wait(ctx context.Context, stdout, stderr io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, a.conn.Close)
	output := readAhead(ctx, a.conn.Reader, func() bool {
		glance, cancel := context.WithTimeout(ctx, glanceTimeout)
		defer cancel()
		found, err := a.driver.api.ContainerInspect(glance, a.container.ID)
		return err != nil || !found.State.Running
	})
	return split(output, a.container.TTY, stdout, stderr)
}
