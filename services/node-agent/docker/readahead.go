package docker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"syscall"
	"time"
)

const (
	chunkSize = 32 << 10
	// How many chunks may wait for a slow reader while the process runs, and after it has ended.
	// The second is well above all that the engine and the kernel can be holding at that point.
	chunksWhileRunning = 8
	chunksAfterExit    = 512
	// exitCheck is how often a held-up process is checked for having ended.
	exitCheck = 250 * time.Millisecond
)

// backlog is a process's output on its way to a reader that may be slow.
//
// Two seconds after a process has ended, the engine throws away what it has not managed to send.
// So the process is held back while it runs, but what it leaves behind is fetched at once.
type backlog struct {
	chunks  chan []byte
	taken   chan struct{}
	current []byte
	// err is why chunks was closed.
	err error
}

func readAhead(ctx context.Context, from io.Reader, ended func() bool) io.Reader {
	b := &backlog{chunks: make(chan []byte, chunksAfterExit), taken: make(chan struct{}, 1)}
	go func() {
		b.err = b.fill(ctx, from, ended)
		close(b.chunks)
	}()
	return b
}

func (b *backlog) fill(ctx context.Context, from io.Reader, ended func() bool) error {
	check := time.NewTicker(exitCheck)
	defer check.Stop()
	buffer, limit := make([]byte, chunkSize), chunksWhileRunning
	for {
		for len(b.chunks) >= limit {
			select {
			case <-b.taken:
			case <-check.C:
				if limit < chunksAfterExit && ended() {
					limit = chunksAfterExit
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		n, err := from.Read(buffer)
		if n > 0 {
			b.chunks <- bytes.Clone(buffer[:n])
		}
		// This is how the output ends when the process has left some of its input unread.
		if errors.Is(err, syscall.ECONNRESET) {
			return io.EOF
		}
		if err != nil {
			return err
		}
	}
}

func (b *backlog) Read(into []byte) (int, error) {
	if len(b.current) == 0 {
		var open bool
		if b.current, open = <-b.chunks; !open {
			return 0, b.err
		}
		select {
		case b.taken <- struct{}{}:
		default:
		}
	}
	n := copy(into, b.current)
	b.current = b.current[n:]
	return n, nil
}
