// Package reconcile is the one loop behind every controller and the scheduler: changes map to
// keys, a queue removes duplicates, a pure plan says what to write, and the leader commits it.
package reconcile

import (
	"context"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
)

// Controller is what to watch and a plan.
type Controller struct {
	Name string
	// Keys returns the keys to look at because of a change. When a term begins, every object
	// passes through it as if just created. A key is usually the object to reconcile, whose last
	// change then counts among the causes.
	Keys func(*cache.State, cache.Change) []cache.Ref
	// Plan returns what to do about a key. It does no I/O, reads no clock and changes no object
	// in the state. It sees the results of its own earlier plans for the key.
	Plan func(s *cache.State, key cache.Ref, now time.Time) Plan
	// Observe, if set, sees every change exactly once, leader or not, and never while a plan
	// runs. It is for figures that are too dear to work out in each plan.
	Observe func(cache.Change)
	// Counting, if set, is asked after Observe whether the controller is counting seconds by the
	// leader's Lease, which is then renewed as often as a short one.
	Counting func() bool
}

// Plan is the writes to make, and when to look again.
type Plan struct {
	// Steps are committed in one batch but independently, so no two may write the same object.
	Steps []Step
	// Again, if not 0, is how soon to plan again even if nothing changes.
	Again time.Duration
	// Fetch, if set, finds out something that is not in the state, such as a pod's load, and leaves it
	// for the next plan. It runs once the steps are done, holds up no worker, and then wakes the key.
	Fetch func(context.Context)
}

// Step is one transaction. The key is planned again, with back-off, if it is refused.
type Step struct {
	Writes []client.Write
	// Refused, if set, returns the writes that tell users of a refusal. It is not called for one
	// that only shows that the plan was out of date.
	Refused func(error) []client.Write
}

// Do adds a step whose writes are all made or none.
func (p *Plan) Do(writes ...client.Write) {
	if len(writes) > 0 {
		p.Steps = append(p.Steps, Step{Writes: writes})
	}
}

// LookAgainIn asks for another plan no later than d from now.
func (p *Plan) LookAgainIn(d time.Duration) {
	if d = max(d, time.Millisecond); p.Again == 0 || d < p.Again {
		p.Again = d
	}
}

// Seconds converts a number from a spec. It stops at a century, short of overflowing a time.
func Seconds(n int64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(max(-century, min(n, century))) * time.Second
}
