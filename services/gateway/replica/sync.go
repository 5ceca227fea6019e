package replica

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

const (
	// pollEvery is the backstop for another gateway's announcement that NATS has lost.
	pollEvery = time.Second
	// lonePollEvery is for a gateway that knows of no other. Each of its commits checks the head too.
	lonePollEvery = 10 * time.Second
	// span is how many revisions are read from the log at a time.
	span = 1000
)

// check is one look at the database's revision, shared by all who were waiting when it began.
type check struct {
	done chan struct{}
	err  error
}

// Sync returns once the replica has every change that was committed before the call. What is read
// after it is therefore linearizable.
func (r *Replica) Sync(ctx context.Context) error {
	r.checking.Lock()
	if r.nextCheck == nil {
		r.nextCheck = &check{done: make(chan struct{})}
	}
	next := r.nextCheck
	r.checking.Unlock()
	r.poke()
	select {
	case <-next.done:
		return next.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reach returns once the replica has a revision, or has made sure that there is none such yet.
func (r *Replica) Reach(ctx context.Context, revision int64) error {
	if r.Revision() >= revision {
		return nil
	}
	return r.Sync(ctx)
}

// Announce tells the replica that another gateway has committed a revision.
func (r *Replica) Announce(revision int64) {
	if revision > r.Revision() {
		r.poke()
	}
}

func (r *Replica) poke() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Company says whether other gateways may be writing, and returns a channel that is closed when that changes.
type Company func() (possible bool, changed <-chan struct{})

// Run keeps the replica current until ctx ends.
func (r *Replica) Run(ctx context.Context, company Company) {
	for failing, swept := false, time.Now(); ; {
		pause := lonePollEvery
		accompanied, changed := company()
		if accompanied || failing {
			pause = pollEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-changed:
		case <-time.After(pause):
		}
		if now := time.Now(); now.Sub(swept) >= pollEvery {
			swept = now
			r.forget(func(event *Event) bool { return now.Sub(event.Time) > recentAge })
		}
		r.checking.Lock()
		waiting := r.nextCheck
		r.nextCheck = nil
		r.checking.Unlock()

		err := r.catchUp(ctx)
		if waiting != nil {
			waiting.err = err
			close(waiting.done)
		}
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error("cannot follow the change log", "error", err)
		} else if err == nil && failing {
			slog.Info("following the change log again")
		}
		failing = err != nil
	}
}

func (r *Replica) catchUp(ctx context.Context) error {
	head, err := r.store.Head(ctx)
	if err != nil {
		return err
	}
	if head.Floor > r.floor.Load() {
		// Otherwise a watch would get 410 or not according to which gateway it asked.
		r.floor.Store(head.Floor)
		r.forget(func(event *Event) bool { return event.Revision <= head.Floor })
	}
	for at := r.Revision(); at < head.Revision; at = r.Revision() {
		page, err := r.store.Changes(ctx, Root, at, span)
		if err != nil {
			return err
		}
		if at < page.Head.BriefFloor {
			slog.Warn("the change log no longer reaches back to this gateway; reloading", "from", at, "to", page.Head.Revision)
			r.reset(page.Head.Revision)
			continue
		}
		r.Absorb(page.Changes)
		if r.Revision() == at {
			return fmt.Errorf("the change log lacks revision %d", at+1)
		}
	}
	return nil
}

func (r *Replica) forget(old func(*Event) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range r.resources {
		resource.forget(old)
	}
}
