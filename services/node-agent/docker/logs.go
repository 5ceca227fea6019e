package docker

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"wherry.dev/wherry/services/node-agent/engine"
)

// infancy is how long after its start a container's empty log is more likely to be early than true.
const infancy = 2 * time.Second

// LogOptions choose a part of a container's log.
type LogOptions struct {
	Follow, Timestamps bool
	Since, Until       time.Time
	// Tail, if set, is how many of the last lines to begin with.
	Tail *int64
}

// Logs writes a container's standard output and error to out, as one stream.
func (d *Driver) Logs(ctx context.Context, c engine.Container, options LogOptions, out io.Writer) error {
	if options.Tail != nil && !options.Until.IsZero() {
		// The engine would take the last lines of the whole log, and then drop those that are too late.
		last := &lastLines{most: *options.Tail}
		options.Tail = nil
		if err := d.Logs(ctx, c, options, last); err != nil {
			return err
		}
		return last.flush(out)
	}
	asked := container.LogsOptions{ShowStdout: true, ShowStderr: true, Follow: options.Follow, Timestamps: options.Timestamps || !c.TTY}
	if !options.Since.IsZero() {
		asked.Since = options.Since.Format(time.RFC3339Nano)
	}
	if !options.Until.IsZero() {
		asked.Until = options.Until.Format(time.RFC3339Nano)
	}
	if options.Tail != nil {
		asked.Tail = strconv.FormatInt(*options.Tail, 10)
	}
	log, err := d.api.ContainerLogs(ctx, c.ID, asked)
	if err != nil {
		return plain(err)
	}
	defer log.Close()
	if c.TTY {
		return split(log, true, out, out)
	}
	stdout, stderr := &entries{out: out, timestamps: options.Timestamps}, &entries{out: out, timestamps: options.Timestamps}
	if options.Follow && d.api.ClientVersion() == oldestAPI {
		stdout.echoes, stderr.echoes = &echoes{}, &echoes{}
	}
	return split(log, false, stdout, stderr)
}

// AwaitOutput waits until a container that has only just started has written something, has ended, or
// is no longer new. A pod is Running sooner than its program can print a line, and a script written
// for the slower kubelet reads the log as soon as it sees that.
func (d *Driver) AwaitOutput(ctx context.Context, c engine.Container) {
	left := infancy - time.Since(c.StartedAt)
	if c.State != engine.Running || left <= 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(left, infancy))
	defer cancel()
	// Whatever goes wrong here, the reading that follows will tell.
	if log, err := d.api.ContainerLogs(ctx, c.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Follow: true}); err == nil {
		defer log.Close()
		_, _ = io.CopyN(io.Discard, log, 1)
	}
}

// split takes apart what the engine sends of a process. A terminal has only one output, which
// comes without framing.
func split(from io.Reader, tty bool, stdout, stderr io.Writer) (err error) {
	if tty {
		_, err = io.Copy(stdout, from)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, from)
	}
	return err
}
