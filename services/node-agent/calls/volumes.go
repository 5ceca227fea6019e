package calls

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// volumeExists is the exit code of a restore that has left a volume alone.
const volumeExists = 1

func (a Answerer) copyVolume(ctx context.Context, l line, asked *wherryv1.CopyVolume) (exitCode int, err error) {
	if asked.GetRestoreBytes() == 0 {
		return 0, a.readVolume(ctx, l, asked.GetHandle())
	}
	made, err := a.Driver.WriteVolume(ctx, asked.GetHandle(), &upload{input: l.input, left: asked.GetRestoreBytes()})
	if !made {
		return volumeExists, err
	}
	return 0, err
}

// readVolume goes by way of a file, so that pods stand still for as long as the disk takes, and not the user.
func (a Answerer) readVolume(ctx context.Context, l line, handle string) error {
	spool, err := os.CreateTemp(a.Spool, "backup")
	if err != nil {
		return fmt.Errorf("making room for a copy of the volume: %w", err)
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	if err := a.Driver.ReadVolume(ctx, handle, spool); err != nil {
		return err
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(l.stdout(true), spool)
	return err
}

// upload reads a call's input, of a known size. A tar archive that is cut between two files looks whole.
type upload struct {
	input  <-chan *wherryv1.CarryResponse
	unread []byte
	left   int64
}

func (u *upload) Read(p []byte) (int, error) {
	for len(u.unread) == 0 {
		if u.left <= 0 {
			return 0, io.EOF
		}
		message, open := <-u.input
		if !open || message.GetCloseStdin() {
			return 0, errors.New("the upload was cut short")
		}
		u.unread = message.GetStdin()
		u.left -= int64(len(u.unread))
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}
