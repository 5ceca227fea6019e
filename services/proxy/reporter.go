package main

import (
	"context"
	"log/slog"
	"time"
)

const (
	// reportPeriod repeats a report, because a gateway that has restarted knows of none.
	reportPeriod  = 2 * time.Second
	reportTimeout = 5 * time.Second
)

// reporter tells the gateway how far the node's rules have followed the log. `/apply?wait` and a
// pod's termination wait for that, but the rules never wait for a report.
type reporter struct {
	send func(context.Context, int64) error
	// latest holds the newest revision that has not been picked up.
	latest chan int64
}

func newReporter(send func(context.Context, int64) error) *reporter {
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
		call, cancel := context.WithTimeout(ctx, reportTimeout)
		if err := r.send(call, revision); err != nil {
			slog.Debug("could not report to the gateway", "revision", revision, "error", err)
		}
		cancel()
		again = time.After(reportPeriod)
	}
}
