package main

import (
	"context"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/proxy/rules"
)

// checkPeriod is how soon a dead namespace is noticed, and a failed change is tried again.
const checkPeriod = 500 * time.Millisecond

// dataplane is the node's kernel.
type dataplane interface {
	Apply(rules.Ruleset) error
	Check() error
}

// follower keeps the kernel in step with the cache. Changes that arrive while it is writing go
// together in the next transaction.
type follower struct {
	cache  cache.Cache
	node   rules.Node
	kernel dataplane
	// reached hears of each revision that has taken effect.
	reached func(revision int64)

	// stale is set when an object has changed since the kernel last took a ruleset.
	stale   atomic.Bool
	applied rules.Ruleset
}

func newFollower(node rules.Node, kernel dataplane, reached func(int64)) *follower {
	f := &follower{node: node, kernel: kernel, reached: reached}
	f.stale.Store(true)
	f.cache.OnChange = func(_ *cache.State, changes []cache.Change) {
		if len(changes) > 0 {
			f.stale.Store(true)
		}
	}
	return f
}

// run returns when ctx ends, or the namespace has died.
func (f *follower) run(ctx context.Context) error {
	check := time.NewTicker(checkPeriod)
	defer check.Stop()
	var advanced <-chan struct{}
	for due := true; ; {
		if due {
			advanced = f.cache.Advanced()
			f.catchUp()
		}
		select {
		case <-advanced:
			due = true
		case <-check.C:
			if err := f.kernel.Check(); err != nil {
				return err
			}
			due = f.stale.Load()
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *follower) catchUp() {
	var revision int64
	var ruleset *rules.Ruleset
	f.cache.Read(func(state *cache.State) {
		// Until the first snapshot, the rules of the last run are better than none.
		if revision = state.Revision; revision > 0 && f.stale.Swap(false) {
			ruleset = new(rules.Compile(state, f.node))
		}
	})
	if ruleset != nil && !reflect.DeepEqual(*ruleset, f.applied) {
		if err := f.kernel.Apply(*ruleset); err != nil {
			slog.Error("could not change the node's rules; trying again", "revision", revision, "error", err)
			f.applied = rules.Ruleset{} // No compiled ruleset equals this.
			f.stale.Store(true)
			return
		}
		f.applied = *ruleset
		slog.Info("changed the node's rules", "revision", revision, "frontends", len(ruleset.Backends), "peers", len(ruleset.Peers))
	}
	if revision > 0 {
		f.reached(revision)
	}
}
