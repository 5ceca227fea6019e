package main

import (
	"context"
	"time"
)

// reporter tells the gateway how far the node's rules have followed the log. `/apply?wait` and a
// pod's termination wait for that, but the rules never wait for a report.
type reporter struct {
	// send returns how soon to repeat the report.
	send func(context.Context, int64) time.Duration
	// latest holds the newest revision that has not been picked up.
	latest chan int64
}

func newReporter(send func(context.Context, int64) time.Duration) *reporter {
	return &reporter{send: send, latest: make(chan int64, 1)}
}

// reached never blocks. Only one goroutine may call it.
func (r *reporter) reached(revision int64) {
	select {
	case <-r.latest:
	default:
	}
	r.latest <- revision
}

func (r *reporter) run(ctx context.Context) {
	var revision int64
	var again <-chan time.Time
	for {
		select {
		case revision = <-r.latest:
		case <-again:
		case <-ctx.Done():
			return
		}
		again = time.After(r.send(ctx, revision))
	}
}
