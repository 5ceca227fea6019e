package plan

import (
	"time"

	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// A container that crashes again, or cannot be started, waits firstBackOff, and twice as long
	// each time up to lastBackOff.
	firstBackOff = 10 * time.Second
	lastBackOff  = 5 * time.Minute
	// A run of this length wipes out the crashes before it.
	stableRun = 10 * time.Minute
	// Any other task fails because of the engine rather than the pod, and is tried again sooner.
	firstRetry = 500 * time.Millisecond
	lastRetry  = 30 * time.Second
)

func doubled(first, last time.Duration, count int32) time.Duration {
	if count <= 0 {
		return 0
	}
	return min(first<<min(count-1, 16), last)
}

// retryAt is when a task may next be tried.
func (p *planner) retryAt(task Task) time.Time {
	failure := p.Failures[task]
	if task.Verb == Start {
		return failure.At.Add(doubled(firstBackOff, lastBackOff, failure.Count))
	}
	return failure.At.Add(doubled(firstRetry, lastRetry, failure.Count))
}

// crashes counts the runs that the slot's next start has to pay for, its latest one aside: the
// first restart comes at once.
func (s slot) crashes() int32 {
	last := s.runs[0]
	stable := !last.StartedAt.IsZero() && last.FinishedAt.Sub(last.StartedAt) >= stableRun
	if stable || s.stranded || s.resized || last.Image != s.Image || s.init && s.succeeded() {
		return 0
	}
	return last.Crashes
}

// backOff is how long after its exit the slot may run again.
func (s slot) backOff() time.Duration { return doubled(firstBackOff, lastBackOff, s.crashes()) }

// next is the slot's next run.
func (s slot) next(sandbox engine.Sandbox) engine.Life {
	life := engine.Life{Name: s.Name, Image: s.Image, Sandbox: sandbox.ID}
	if s.ran() {
		life.Attempt = s.runs[0].Attempt + 1
		// A run that was lost with its sandbox did not crash, nor did one that made way for a resize.
		if s.ranIn(sandbox) && !s.resized {
			life.Crashes = s.crashes() + 1
		}
	}
	return life
}
