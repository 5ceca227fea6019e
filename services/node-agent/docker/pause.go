package docker

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/internal/service"
)

// A pause that meets a starting exec freezes the runtime's own process, and the engine then waits for
// that with the container locked, so that not even an unpause gets through. The two therefore take
// turns. Any agent of the engine may pause a container, so the lock is a byte of a file that they share.
const (
	turnsFile = ".turns"
	// turnTimeout bounds the wait for a turn, and an exec's time to start.
	turnTimeout = 2 * time.Minute
	turnPoll    = 10 * time.Millisecond
	startPoll   = 100 * time.Millisecond
)

// takeTurn locks a container with unix.F_RDLCK for an exec, or unix.F_WRLCK for a pause. Closing the file unlocks it.
func (d *Driver) takeTurn(ctx context.Context, id string, kind int16) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	file, err := os.OpenFile(filepath.Join(d.config.Shared, turnsFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	lock := unix.Flock_t{Type: kind, Start: int64(crc32.ChecksumIEEE([]byte(id))), Len: 1}
	for {
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &lock)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, unix.EAGAIN) || !service.Pause(ctx, turnPoll) {
			_ = file.Close()
			return nil, fmt.Errorf("waiting for container %.12s, which is being paused or is starting a command: %w", id, errors.Join(ctx.Err(), err))
		}
	}
}

// endTurn gives up an exec's turn once its process has started, or has failed to.
func (d *Driver) endTurn(ctx context.Context, turn *os.File, execID string) {
	defer turn.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), turnTimeout)
	defer cancel()
	for service.Pause(ctx, startPoll) {
		if state, err := d.api.ContainerExecInspect(ctx, execID); err != nil || state.Pid > 0 || state.ExitCode != 0 {
			return
		}
	}
}

func (d *Driver) pause(ctx context.Context, id string) error {
	turn, err := d.takeTurn(ctx, id, unix.F_WRLCK)
	if err != nil {
		return err
	}
	defer turn.Close()
	// It is a conflict that a container has ended, or stands still already.
	if err := d.api.ContainerPause(context.WithoutCancel(ctx), id); err != nil && !errdefs.IsConflict(err) && !errdefs.IsNotFound(err) {
		return plain(err)
	}
	return nil
}
