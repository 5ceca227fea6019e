// Package plantest plays plans forward, for tests that ask where they lead. It does no I/O: a
// plan's writes are folded into the state that the next plan reads, on a clock that the test moves.
package plantest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// mostMoves is more than any test needs to settle, unless its plans chase each other.
const mostMoves = 50_000

// World is a state and the controllers that act on it.
type World struct {
	State *cache.State
	Now   time.Time
	// Chance, if set, picks each move. A plan may then be out of date by the time that it is
	// committed. Without it keys are taken in turn, and each plan is committed at once.
	Chance *rand.Rand
	// Admit, if set, can refuse a controller's write.
	Admit func(client.Write) error
	// Check, if set, is called after each transaction of a controller.
	Check func()
	// KeepEvents puts Events in the state, for plans that look whether one is on record.
	KeepEvents bool

	t           *testing.T
	controllers []reconcile.Controller
	queued      []job
	flying      []*flight
	timers      map[job]time.Time
	encoded     map[cache.Ref][]byte
	writes      []client.Write
	events      []string
}

type job struct {
	controller int
	key        cache.Ref
}

// flight is a plan whose steps have not all been committed, or whose fetch has not been made.
type flight struct {
	job
	steps []reconcile.Step
	fetch func(context.Context)
}

// New returns a world without objects.
func New(t *testing.T, controllers ...reconcile.Controller) *World {
	return &World{
		State: &cache.State{}, Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		t: t, controllers: controllers, timers: map[job]time.Time{}, encoded: map[cache.Ref][]byte{},
	}
}

// Seeds runs a property once for each of n seeds.
func Seeds(t *testing.T, n int, property func(*testing.T, *rand.Rand)) {
	for seed := range uint64(n) {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { property(t, rand.New(rand.NewPCG(seed, 0))) }) {
			return
		}
	}
}

// Move makes one plan or commits one step, and reports false if there is neither to do.
func (w *World) Move() bool {
	free := slices.DeleteFunc(slices.Clone(w.queued), func(j job) bool {
		return slices.ContainsFunc(w.flying, func(f *flight) bool { return f.job == j })
	})
	if len(w.flying)+len(free) == 0 {
		return false
	}
	if i := w.pick(len(w.flying) + len(free)); i < len(w.flying) {
		w.land(w.flying[i])
	} else {
		w.plan(free[i-len(w.flying)])
	}
	w.flying = slices.DeleteFunc(w.flying, func(f *flight) bool { return len(f.steps) == 0 && f.fetch == nil })
	return true
}

func (w *World) pick(n int) int {
	if w.Chance == nil {
		return 0
	}
	return w.Chance.IntN(n)
}

func (w *World) plan(j job) {
	w.queued = slices.DeleteFunc(w.queued, func(other job) bool { return other == j })
	plan := w.controllers[j.controller].Plan(w.State, j.key, w.Now)
	if plan.Again > 0 {
		w.timers[j] = w.Now.Add(plan.Again)
	}
	w.flying = append(w.flying, &flight{j, plan.Steps, plan.Fetch})
}

func (w *World) land(f *flight) {
	if len(f.steps) == 0 {
		f.fetch(w.t.Context())
		f.fetch = nil
		w.queue(f.job)
		return
	}
	i := w.pick(len(f.steps))
	step := f.steps[i]
	f.steps = slices.Delete(f.steps, i, i+1)
	switch refusal := w.commit(step.Writes); {
	case refusal == nil:
	case client.IsStale(refusal):
		w.queue(f.job)
	default:
		w.timers[f.job] = w.Now.Add(time.Second)
		if step.Refused != nil {
			_ = w.commit(step.Refused(refusal)) // The retry tells again.
		}
	}
	if w.Check != nil {
		w.Check()
	}
}

func (w *World) queue(j job) {
	if !slices.Contains(w.queued, j) {
		w.queued = append(w.queued, j)
	}
}

func (w *World) notice(change cache.Change) {
	for i, controller := range w.controllers {
		if controller.Observe != nil {
			controller.Observe(change)
		}
		for _, key := range slices.SortedFunc(slices.Values(controller.Keys(w.State, change)), cache.Ref.Compare) {
			w.queue(job{i, key})
		}
	}
}

// Settle moves until nothing is left to do. It fails the test if that never happens, if a plan has
// changed an object in place, or if a new leader would find work that these controllers missed.
func (w *World) Settle() {
	w.t.Helper()
	for moves := 0; w.Move(); moves++ {
		if moves == mostMoves {
			w.t.Fatalf("the plans do not settle; the last writes were %v", w.writes[max(0, len(w.writes)-6):])
		}
	}
	for change := range w.State.Everything() {
		if !bytes.Equal(w.encode(change.After), w.encoded[change.Ref]) {
			w.t.Fatalf("a plan has changed %s in the cache", change.Ref)
		}
		for i, controller := range w.controllers {
			for _, key := range controller.Keys(w.State, change) {
				if _, waiting := w.timers[job{i, key}]; waiting {
					continue
				}
				if steps := controller.Plan(w.State, key, w.Now).Steps; len(steps) > 0 {
					w.t.Fatalf("%s was not woken for %s, and would %v", controller.Name, key, steps[0].Writes)
				}
			}
		}
	}
}

// Pass moves the clock on, wakes the keys that asked for it by then, and settles.
func (w *World) Pass(d time.Duration) {
	w.t.Helper()
	w.Now = w.Now.Add(d)
	for _, j := range slices.SortedFunc(maps.Keys(w.timers), func(a, b job) int {
		if a.controller != b.controller {
			return a.controller - b.controller
		}
		return a.key.Compare(b.key)
	}) {
		if !w.timers[j].After(w.Now) {
			delete(w.timers, j)
			w.queue(j)
		}
	}
	w.Settle()
}

// Snapshot is a new subscription to a view of these resources: every object counts as changed.
func (w *World) Snapshot(resources ...cache.Resource) {
	w.State.Resources = resources
	for _, change := range slices.SortedFunc(w.State.Everything(), func(a, b cache.Change) int { return a.Compare(b.Ref) }) {
		change.Before = change.After
		w.notice(change)
	}
}

// Writes returns the controllers' writes, other than Events, since it was last called.
func (w *World) Writes() []client.Write {
	writes := w.writes
	w.writes = nil
	return writes
}

// Events returns the Events since it was last called, each as "Reason: message".
func (w *World) Events() []string {
	events := w.events
	w.events = nil
	return events
}
