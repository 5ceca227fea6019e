package store

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"wherry.dev/wherry/services/internal/service"
)

const (
	// doubtAfter is how long a call may take before the lookout asks whether anybody is there.
	doubtAfter = time.Second
	probeEvery = 200 * time.Millisecond

	tooManyConnections = "53300"
)

// lookout tells a database that is slow from one that is gone. While it is gone, calls fail at once
// instead of each waiting out its own timeout behind the others.
type lookout struct {
	database *pgx.ConnConfig
	// grace is how long probes must fail, with nothing answered, before the database counts as gone.
	grace   time.Duration
	doubted chan struct{}
	// answers counts the calls that have succeeded.
	answers atomic.Int64
	current atomic.Pointer[spell]
}

// spell is one stretch of the database being there. It ends with the reason why it no longer is.
type spell struct {
	context.Context
	end context.CancelCauseFunc
}

func newLookout(database *pgx.ConnConfig, grace time.Duration) *lookout {
	l := &lookout{database: database, grace: grace, doubted: make(chan struct{}, 1)}
	l.beginSpell()
	return l
}

func (l *lookout) beginSpell() {
	ctx, end := context.WithCancelCause(context.Background())
	l.current.Store(&spell{ctx, end})
}

// bound returns the context for one call, which ends early if the database is found to be gone.
func (l *lookout) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	current := l.current.Load()
	if current.Err() != nil {
		cancel()
	}
	stop, slow := context.AfterFunc(current, cancel), time.AfterFunc(doubtAfter, l.doubt)
	return ctx, func() {
		slow.Stop()
		stop()
		cancel()
	}
}

func (l *lookout) doubt() {
	select {
	case l.doubted <- struct{}{}:
	default:
	}
}

// run probes when in doubt, until ctx ends.
func (l *lookout) run(ctx context.Context) {
	for {
		select {
		case <-l.doubted:
		case <-ctx.Done():
			return
		}
		err := l.verdict(ctx)
		if err == nil {
			service.Pause(ctx, probeEvery)
			continue
		}
		slog.Error("Postgres does not answer; requests get 503 until it does", "error", err)
		l.current.Load().end(err)
		for err != nil {
			if !service.Pause(ctx, probeEvery) {
				return
			}
			err = l.probe(ctx)
		}
		l.beginSpell()
		slog.Info("Postgres answers again")
	}
}

// verdict returns why the database is gone, or nil if it gives any sign of life.
func (l *lookout) verdict(ctx context.Context) error {
	for began, before := time.Now(), l.answers.Load(); ; {
		err := l.probe(ctx)
		if err == nil || !service.Pause(ctx, probeEvery) || l.answers.Load() != before {
			return nil
		}
		if time.Since(began) >= l.grace {
			return err
		}
	}
}

func (l *lookout) probe(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, l.database)
	if err == nil {
		_ = conn.Close(ctx)
	} else if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Code == tooManyConnections {
		return nil
	}
	return err
}
