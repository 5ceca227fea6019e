package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// The least time between two early tries. A command costs far more than a connection.
const (
	leastNetworkPause = 10 * time.Millisecond
	leastCommandPause = 200 * time.Millisecond
)

// Watch keeps the health of one running container.
type Watch struct {
	Target
	StartedAt time.Time
	// Health is what is known at the outset.
	Health plan.Health
	// Changed hears each new state, in order.
	Changed func(plan.Health)
	// Unhealthy hears of each failure that counts, in the words of its Event.
	Unhealthy func(message string)

	mu sync.Mutex
}

// Initial is the health of a container that nothing has probed.
func Initial(c corev1.Container) plan.Health {
	return plan.Health{Started: c.StartupProbe == nil, Ready: c.ReadinessProbe == nil}
}

// Follow probes until ctx ends.
func (w *Watch) Follow(ctx context.Context) {
	c, known := w.Container, w.Health
	if !known.Started && c.StartupProbe != nil {
		var started bool
		w.repeat(ctx, "Startup", c.StartupProbe, true, func(passed bool) bool {
			started = passed
			w.update(func(h *plan.Health) {
				if h.Started = passed; !passed {
					h.Failed = "startup"
				}
			})
			return false
		})
		if !started {
			return
		}
	}
	var probes sync.WaitGroup
	if c.LivenessProbe != nil {
		probes.Go(func() {
			w.repeat(ctx, "Liveness", c.LivenessProbe, false, func(passed bool) bool {
				if !passed {
					w.update(func(h *plan.Health) { h.Failed = "liveness" })
				}
				return passed
			})
		})
	}
	if c.ReadinessProbe != nil {
		w.repeat(ctx, "Readiness", c.ReadinessProbe, !known.Ready, func(passed bool) bool {
			w.update(func(h *plan.Health) { h.Ready = passed })
			return true
		})
	}
	probes.Wait()
}

func (w *Watch) update(change func(*plan.Health)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.Health
	if change(&w.Health); w.Health != before {
		w.Changed(w.Health)
	}
}

// repeat runs a probe, and passes on each result that reaches its threshold for as long as verdict
// returns true.
func (w *Watch) repeat(ctx context.Context, kind string, probe *corev1.Probe, eager bool, verdict func(passed bool) bool) {
	if !service.Pause(ctx, time.Until(w.StartedAt.Add(seconds(probe.InitialDelaySeconds)))) {
		return
	}
	for p := newPace(probe, eager, time.Now()); ; {
		began := time.Now()
		err := w.Check(ctx, probe)
		if ctx.Err() != nil {
			return
		}
		streak, outcome := p.streak, "failed"
		counted, decided, next := p.take(err == nil, began, time.Now())
		// An engine that is hung or restarting must not get every healthy container killed.
		if errors.Is(err, engine.ErrNotRun) {
			p.streak, decided, outcome = streak, false, "errored"
		}
		if counted && err != nil {
			w.Unhealthy(kind + " probe " + outcome + ": " + err.Error())
		}
		if decided && !verdict(err == nil) || !service.Pause(ctx, time.Until(next)) {
			return
		}
	}
}

// pace decides when a probe runs and which results count.
//
// Nothing tells the agent that an application has begun to listen. So until a readiness or startup
// probe first passes, it is also tried between its periods, at pauses that grow with the wait. The
// failures of those early tries count for nothing.
type pace struct {
	probe      *corev1.Probe
	eager      bool
	first, due time.Time
	// streak is the number of successes in a row, or the negative number of failures.
	streak int32
}

func newPace(probe *corev1.Probe, eager bool, now time.Time) *pace {
	p := &pace{probe: probe, eager: eager, first: now, due: now}
	// A container that has only just started is not expected to answer.
	if probe.InitialDelaySeconds == 0 {
		p.due = now.Add(p.period())
	}
	return p
}

func (p *pace) period() time.Duration { return seconds(max(p.probe.PeriodSeconds, 1)) }

// take notes a result. It reports whether that counted, whether it reached a threshold, and when
// to try next.
func (p *pace) take(passed bool, began, now time.Time) (counted, decided bool, next time.Time) {
	if counted = passed || !began.Before(p.due); counted {
		p.due = began.Add(p.period())
		if passed {
			p.eager, p.streak = false, max(p.streak, 0)+1
			decided = p.streak >= p.probe.SuccessThreshold
		} else {
			p.streak = min(p.streak, 0) - 1
			decided = -p.streak >= p.probe.FailureThreshold
		}
	}
	least := leastNetworkPause
	if p.probe.Exec != nil {
		least = leastCommandPause
	}
	if early := now.Add(max(now.Sub(p.first)/4, least)); p.eager && early.Before(p.due) {
		return counted, decided, early
	}
	return counted, decided, p.due
}

// expand fills in a probe's command from the variables that the container's spec spells out.
func (t Target) expand(command []string) []string {
	env := recipe.Variables{}
	for _, variable := range t.Container.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = variable.Value
		}
	}
	expanded := make([]string, len(command))
	for i, word := range command {
		expanded[i] = env.Expand(word)
	}
	return expanded
}
