// Package autoscaler sizes the target of each HorizontalPodAutoscaler by its metrics.
//
// A reading is fetched outside the plan, and left in the autoscaler's memory. The plan that finds it
// there decides, as a pure function of the reading, the pods and what was decided before.
package autoscaler

import (
	"context"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/controller/readings"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	// period is the time from one decision to the next reading.
	period = 15 * time.Second
	// retryAfter replaces it when a decision was overtaken by another's write.
	retryAfter = time.Second
	// remindEvery is how often the Event of a lasting fault counts up, which keeps it from expiring.
	remindEvery = 10 * time.Minute
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

// Read takes a reading for an autoscaler.
type Read func(context.Context, *autoscaler, []cache.Resource) readings.Reading

// memory is what is known of one autoscaler beyond its object.
type memory struct {
	uid types.UID
	// fetching is true while a reading is on its way, and fresh holds it until a plan takes it.
	fetching bool
	fresh    *readings.Reading
	// generation is that of the spec for which the latest reading was asked.
	generation        int64
	decided, reminded time.Time
	// unconfirmed is true from the plan of a rescale until its outcome is known.
	unconfirmed bool
	selector    labels.Selector
	history
}

type controller struct {
	read     Read
	mu       sync.Mutex
	memories map[cache.Ref]*memory
}

// Controller returns one that has no memory yet.
func Controller(read Read) reconcile.Controller {
	c := &controller{read: read, memories: map[cache.Ref]*memory{}}
	return reconcile.Controller{Name: "autoscaler", Keys: keys, Plan: c.plan, Observe: c.observe}
}

func keys(_ *cache.State, c cache.Change) []cache.Ref {
	if c.Resource != cache.HorizontalPodAutoscalers.Resource {
		return nil
	}
	return []cache.Ref{c.Ref}
}

func (c *controller) memoryOf(a *autoscaler) *memory {
	key := cache.RefOf(a)
	if m := c.memories[key]; m == nil || m.uid != a.UID {
		c.memories[key] = &memory{uid: a.UID, selector: labels.Nothing()}
	}
	return c.memories[key]
}

// observe learns of each rescale from the status that was committed with it. So one that was refused
// is not counted, and a replica that takes over knows what the policies have left.
func (c *controller) observe(change cache.Change) {
	before, after, ok := cache.HorizontalPodAutoscalers.Sides(change)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if after == nil {
		delete(c.memories, change.Ref)
	} else if made, ok := rescaleIn(after); ok {
		if known, _ := rescaleIn(before); !made.at.Equal(known.at) || made.from != known.from || made.to != known.to {
			m := c.memoryOf(after)
			m.unconfirmed, m.history = false, m.withRescale(made)
		}
	}
}

func (c *controller) plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	a, ok := cache.HorizontalPodAutoscalers.Get(s, key.Namespace, key.Name)
	if !ok || a.DeletionTimestamp != nil {
		return plan
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.memoryOf(a)
	reading, edited := m.fresh, m.generation != a.Generation
	m.fresh = nil
	due := m.decided.Add(period)
	if m.unconfirmed {
		due = m.decided.Add(retryAfter)
	}
	switch {
	case m.fetching:
		// The fetch wakes the key, unless it belongs to an earlier term.
		plan.LookAgainIn(period)
	case reading != nil && !edited:
		plan.Steps = c.act(s, a, m, *reading, now)
		plan.LookAgainIn(period)
	case edited || !now.Before(due):
		m.fetching, m.generation = true, a.Generation
		plan.Fetch = c.fetch(a, m, s.Resources)
		plan.LookAgainIn(period)
	default:
		plan.LookAgainIn(due.Sub(now))
	}
	return plan
}

func (c *controller) fetch(a *autoscaler, m *memory, served []cache.Resource) func(context.Context) {
	return func(ctx context.Context) {
		var fresh *readings.Reading
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			m.fetching, m.fresh = false, fresh
		}()
		if reading := c.read(ctx, a, served); ctx.Err() == nil {
			fresh = &reading
		}
	}
}

// act makes a decision, remembers it, and returns its writes.
func (c *controller) act(s *cache.State, a *autoscaler, m *memory, reading readings.Reading, now time.Time) []reconcile.Step {
	m.selector, _ = reading.Selector()
	facts := facts{autoscaler: a, reading: reading, pods: cache.Pods.Matching(s, a.Namespace, m.selector), history: m.history, now: now}
	if now.Sub(m.decided) > time.Minute+period {
		// Another replica may have led since, and what it recommended is not known.
		facts.history.recommendations = nil
	}
	m.decided = now
	for _, other := range cache.HorizontalPodAutoscalers.In(s, a.Namespace) {
		if other.UID != a.UID && other.DeletionTimestamp == nil && selectsAny(c.memoryOf(other).selector, facts.pods) {
			facts.rivals = append(facts.rivals, other.Name)
		}
	}
	d := decide(facts)
	m.history, m.unconfirmed = d.history, d.rescales()
	steps := d.steps(now.Sub(m.reminded) >= remindEvery, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		m.unconfirmed = false
	})
	if len(steps) > 0 {
		m.reminded = now
	}
	return steps
}
