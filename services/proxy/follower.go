package main

import (
	"context"
	"log/slog"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/proxy/rules"
)

const (
	// checkPeriod is how soon a dead namespace is noticed.
	checkPeriod = 3 * time.Second
	// retryPause is how soon a failed change is tried again.
	retryPause = 500 * time.Millisecond
)

// dataplane is the node's kernel.
type dataplane interface {
	Apply(rules.Change) error
	Check() error
}

// follower keeps the kernel in step with the cache. Changes that arrive while it is writing go
// together in the next transaction.
type follower struct {
	cache cache.Cache
	// The cache's lock guards compiler, because only run reads it.
	compiler rules.Compiler
	kernel   dataplane
	// reached hears of each revision that has taken effect.
	reached func(revision int64)
	// listeners hear of the cache's changes, as its OnChange does.
	listeners []func([]cache.Change)
	// failed says that the kernel has refused the last change.
	failed bool
}

func newFollower(node rules.Node, kernel dataplane, reached func(int64)) *follower {
	f := &follower{compiler: rules.Compiler{Node: node}, kernel: kernel, reached: reached}
	f.listeners = append(f.listeners, f.compiler.Notice)
	f.cache.OnChange = func(_ *cache.State, changes []cache.Change) {
		for _, notice := range f.listeners {
			notice(changes)
		}
	}
	return f
}

// run returns when ctx ends, or the namespace has died.
func (f *follower) run(ctx context.Context) error {
	check := time.NewTicker(checkPeriod)
	defer check.Stop()
	var advanced <-chan struct{}
	var retry <-chan time.Time
	for due := true; ; {
		if due {
			advanced, retry = f.cache.Advanced(), nil
			if f.catchUp(); f.failed {
				retry = time.After(retryPause)
			}
		}
		select {
		case <-advanced:
			due = true
		case <-retry:
			due = true
		case <-check.C:
			if err := f.kernel.Check(); err != nil {
				return err
			}
			due = false
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *follower) catchUp() {
	var revision int64
	var change rules.Change
	var changed bool
	f.cache.Read(func(state *cache.State) {
		if f.failed {
			f.compiler.Forget()
		}
		// Until the first snapshot, the rules of the last run are better than none.
		if revision = state.Revision; revision > 0 {
			change, changed = f.compiler.Next(state)
		}
	})
	if changed {
		err := f.kernel.Apply(change)
		if f.failed = err != nil; f.failed {
			slog.Error("could not change the node's rules; trying again", "revision", revision, "error", err)
			return
		}
		f.tell(change, revision)
	}
	if revision > 0 {
		f.reached(revision)
	}
}

// tell logs a change that has taken effect.
func (f *follower) tell(change rules.Change, revision int64) {
	if change.Before == nil {
		slog.Info("wrote the node's rules", "revision", revision, "frontends", len(change.After.Backends), "peers", len(change.After.Peers))
		return
	}
	for frontend, owner := range change.Owners {
		slog.Info("changed where a port leads", "of", owner.String(), "port", frontend.String(), "endpoints", len(change.After.Backends[frontend]), "revision", revision)
	}
	if change.Policies() {
		slog.Info("changed what NetworkPolicies allow", "revision", revision)
	}
}
