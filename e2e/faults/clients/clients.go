// Package clients reads, writes and watches at a steady rate, and records all that it sees.
package clients

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"wherry.dev/wherry/e2e/faults/history"
)

const (
	// Each of the writers makes a request every pace, on average.
	writers = 8
	pace    = 100 * time.Millisecond
	// groupLife is how many requests go to one group. It bounds the search for a linearization.
	groupLife = 1000
)

// Store is one client's connection: to a cluster, or to a store with a known defect.
type Store interface {
	Do(ctx context.Context, request history.Request) history.Answer
	// Watch returns when the stream ends, which it does by itself within seconds.
	Watch(ctx context.Context, from int64, selective bool) history.Stream
}

// Run is a set of clients at work.
type Run struct {
	connect func() Store
	began   time.Time
	// from is the revision at which the run began.
	from   int64
	values atomic.Int64
	// goal is the revision that the watchers must reach, once the writers have stopped.
	goal              atomic.Int64
	stopped           atomic.Bool
	writing, watching sync.WaitGroup

	mu     sync.Mutex
	record history.History
}

// Start sets clients to work on a store that has none of their objects. They give up when ctx ends.
func Start(ctx context.Context, seed uint64, connect func() Store) *Run {
	r := &Run{connect: connect, began: time.Now()}
	r.from = r.insist(ctx, connect(), history.Request{Verb: history.List}).Revision
	for client := 1; client <= writers; client++ {
		r.writing.Go(func() { r.write(ctx, client, rand.New(rand.NewPCG(seed, uint64(client)))) })
	}
	for i, w := range watchers {
		r.watching.Go(func() { r.watch(ctx, w, rand.New(rand.NewPCG(seed, uint64(writers+1+i)))) })
	}
	return r
}

// StopWriters returns once every request has its answer. The watchers go on.
func (r *Run) StopWriters() {
	r.stopped.Store(true)
	r.writing.Wait()
}

// Replay adds a watcher that starts where the run did.
func (r *Run) Replay(ctx context.Context) {
	r.watching.Go(func() { r.watch(ctx, habits{name: "the late watcher"}, rand.New(rand.NewPCG(0, 0))) })
}

// Finish stops the writers, reads every group once more and lets the watchers catch up.
func (r *Run) Finish(ctx context.Context) history.History {
	r.StopWriters()
	store, goal := r.connect(), int64(1)
	for group := range int(r.values.Load()/groupLife) + 1 {
		goal = max(goal, r.insist(ctx, store, history.Request{Verb: history.List, Key: history.Key{Group: group}}).Revision)
	}
	r.goal.Store(goal)
	r.watching.Wait()
	return r.record
}

// Elapsed returns the time by the history's clock.
func (r *Run) Elapsed() time.Duration { return time.Since(r.began) }

// WrittenSince reports whether a write that began after a time has been acknowledged.
func (r *Run) WrittenSince(since time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := len(r.record.Operations) - 1; i >= 0 && r.record.Operations[i].Returned > since; i-- {
		if o := r.record.Operations[i]; o.Verb.Writes() && o.Outcome == history.Done && o.Called > since {
			return true
		}
	}
	return false
}

func (r *Run) do(ctx context.Context, client int, store Store, request history.Request) history.Answer {
	o := history.Operation{Client: client, Request: request, Called: r.Elapsed()}
	o.Answer = store.Do(ctx, request)
	r.mu.Lock()
	defer r.mu.Unlock()
	o.Returned = r.Elapsed()
	r.record.Operations = append(r.record.Operations, o)
	return o.Answer
}

func (r *Run) insist(ctx context.Context, store Store, request history.Request) history.Answer {
	for {
		if answer := r.do(ctx, 0, store, request); answer.Outcome == history.Done || !pause(ctx, pace) {
			return answer
		}
	}
}

var verbs = []history.Verb{
	history.Get, history.Get, history.List, history.List, history.Update, history.Update, history.Update,
	history.Create, history.Delete, history.Apply,
}

func (r *Run) write(ctx context.Context, client int, random *rand.Rand) {
	store := r.connect()
	var last history.Request
	var read history.Entry
	// Requests start on a common beat, or at this rate they would seldom overlap.
	for pause(ctx, pace-r.Elapsed()%pace) && !r.stopped.Load() {
		request := history.Request{Verb: verbs[random.IntN(len(verbs))], Value: r.values.Add(1)}
		request.Key = history.Key{Group: int(request.Value / groupLife), Slot: random.IntN(history.GroupSize)}
		if request.Verb == history.Update || request.Verb == history.Delete {
			if read == (history.Entry{}) {
				request.Verb = history.Get
			} else {
				request.Key, request.Expected = last.Key, read.Revision
			}
		}
		answer := r.do(ctx, client, store, request)
		last, read = request, answer.Entries[request.Key.Slot]
		if request.Verb == history.Create || request.Verb == history.Update {
			read = history.Entry{Revision: answer.Revision}
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
