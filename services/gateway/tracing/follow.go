package tracing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/internal/trace"
)

const (
	// pace is the least time between two looks at the log for one follower.
	pace = 100 * time.Millisecond
	// quiet is how long a trace must have had no new step before it can count as complete.
	quiet = time.Second
)

// Follow emits the steps so far, and then each new one once, parents first and with no critical path.
// When until is closed it looks once more and returns. With a nil until, it returns once all that the
// change wrote is ready or gone.
func (t *Tracer) Follow(ctx context.Context, user auth.User, query Query, until <-chan struct{}, emit func([]trace.Step) error) error {
	g, err := t.begin(ctx, user, query)
	if err != nil {
		return err
	}
	sent := map[string]bool{}
	for last, lull := false, time.Now(); ; {
		advanced, arrived := t.pipeline.Replica.Advanced(), t.arrivals.added.Next()
		whole, err := g.trace(ctx)
		if errors.Is(err, store.ErrUnavailable) && len(sent) > 0 && !closed(until) && service.Pause(ctx, quiet) {
			// A stream outlasts a database that is away. What was half read is read again.
			g.entries, g.origins, g.through, g.suspects = nil, nil, 0, suspects{}
			continue
		}
		if err != nil {
			return err
		}
		if fresh := unsent(whole.Steps, sent); len(fresh) > 0 {
			if lull, err = time.Now(), emit(fresh); err != nil {
				return err
			}
		}
		if whole.Truncated && until == nil {
			return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the change has caused more than the %d changes that a trace may hold", maxChanges))
		}
		if last || whole.Truncated {
			return nil
		}
		if until == nil && time.Since(lull) >= quiet {
			if last, err = g.settled(ctx); err != nil {
				return err
			} else if last {
				continue
			}
		}
		select {
		case <-until:
			last = true
			continue
		case <-advanced:
		case <-arrived:
		case <-time.After(quiet):
		case <-ctx.Done():
		}
		if !service.Pause(ctx, pace) {
			return ctx.Err()
		}
	}
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func unsent(steps []trace.Step, sent map[string]bool) (fresh []trace.Step) {
	for _, step := range steps {
		if !sent[step.ID] {
			sent[step.ID], step.Critical = true, false
			fresh = append(fresh, step)
		}
	}
	return fresh
}

// settled reports whether no more is to be expected of the trace.
func (g *gathering) settled(ctx context.Context) (bool, error) {
	var awaited []Object
	var custom, answered bool
	for _, e := range narrow(g.entries, g.query.Object) {
		if e.hidden || len(e.news) == 0 || e.told {
			continue
		}
		custom, answered = custom || e.Kind.Custom != nil && e.news[0].verb == trace.Stored, answered || e.inferred
		if e.cause != 0 && !e.inferred && e.news[0].verb != trace.Terminating || slices.Contains(awaited, e.Object) {
			continue
		}
		stored, err := g.pipeline.Replica.Get(ctx, replica.Key(e.Kind.Resource(), e.Namespace, e.Name))
		if err != nil {
			return false, err
		}
		if stored != nil {
			awaited = append(awaited, e.Object)
		}
	}
	if custom && !answered && len(awaited) > 0 {
		// Only its operator can say what a custom object is waiting for.
		return false, nil
	}
	problems, err := g.readiness.Assess(ctx, awaited)
	return len(problems) == 0, err
}
