package service

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"
)

// batchSpan is how long lines are gathered after one has been written. Each write wakes two of the engine's
// processes, which costs a tenth of the request that the line tells of.
const batchSpan = 50 * time.Millisecond

// batched writes a line at once if the log has been quiet, and otherwise together with its neighbours.
type batched struct {
	out io.Writer

	mu        sync.Mutex
	gathering bool
	lines     []byte
}

func (b *batched) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering {
		b.lines = append(b.lines, line...)
		return len(line), nil
	}
	b.gathering = true
	time.AfterFunc(batchSpan, b.endSpan)
	return b.out.Write(line)
}

func (b *batched) endSpan() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering = len(b.lines) > 0; b.gathering {
		time.AfterFunc(batchSpan, b.endSpan)
		b.writeLines()
	}
}

func (b *batched) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writeLines()
}

func (b *batched) writeLines() {
	if len(b.lines) > 0 {
		_, _ = b.out.Write(b.lines) // There is nowhere to say that the log has failed.
		b.lines = nil
	}
}

// prompt has a warning or an error written at once, since it may be the program's last line.
type prompt struct {
	slog.Handler
	log *batched
}

func (p prompt) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn {
		defer p.log.flush()
	}
	return p.Handler.Handle(ctx, record)
}

func (p prompt) WithAttrs(attrs []slog.Attr) slog.Handler {
	return prompt{p.Handler.WithAttrs(attrs), p.log}
}

func (p prompt) WithGroup(name string) slog.Handler { return prompt{p.Handler.WithGroup(name), p.log} }
