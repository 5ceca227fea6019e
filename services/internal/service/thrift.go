package service

import (
	"context"
	"log/slog"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// A log tells of each step of an apply. Past these limits nobody is reading along, and the lines
// would cost about as much as the steps.
const (
	linesAtOnce    = 1000
	linesPerSecond = 100
)

// thrifty passes on every warning and error, and other lines as far as the limits allow.
type thrifty struct {
	slog.Handler
	budget  *rate.Limiter
	leftOut *atomic.Int64
}

func newThrifty(handler slog.Handler) thrifty {
	return thrifty{handler, rate.NewLimiter(linesPerSecond, linesAtOnce), new(atomic.Int64)}
}

func (t thrifty) Handle(ctx context.Context, record slog.Record) error {
	if record.Level < slog.LevelWarn && !t.budget.AllowN(record.Time, 1) {
		t.leftOut.Add(1)
		return nil
	}
	if count := t.leftOut.Swap(0); count > 0 {
		record = record.Clone()
		record.AddAttrs(slog.Int64("linesLeftOut", count))
	}
	return t.Handler.Handle(ctx, record)
}

func (t thrifty) WithAttrs(attrs []slog.Attr) slog.Handler {
	return thrifty{t.Handler.WithAttrs(attrs), t.budget, t.leftOut}
}

func (t thrifty) WithGroup(name string) slog.Handler {
	return thrifty{t.Handler.WithGroup(name), t.budget, t.leftOut}
}
