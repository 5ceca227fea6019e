package clients

import (
	"context"
	"math/rand/v2"

	"wherry.dev/wherry/e2e/faults/history"
)

type habits struct {
	name      string
	selective bool
	// lookBack is how many revisions before its cursor a watch may start, at most.
	lookBack int64
}

var watchers = []habits{
	{name: "the first watcher"},
	{name: "the second watcher"},
	{name: "the watcher with a selector", selective: true},
	// A gateway that has restarted must read these from the database.
	{name: "the watcher that looks back", lookBack: 300},
}

func (r *Run) watch(ctx context.Context, h habits, random *rand.Rand) {
	store, record := r.connect(), history.Watcher{Name: h.name, Selective: h.selective}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.record.Watchers = append(r.record.Watchers, record)
	}()
	for cursor := r.from; r.goal.Load() == 0 || cursor < r.goal.Load(); {
		stream := store.Watch(ctx, max(r.from, cursor-random.Int64N(h.lookBack+1)), h.selective)
		if len(stream.Events) > 0 || stream.Expired {
			record.Streams, cursor = append(record.Streams, stream), stream.Cursor()
		}
		if stream.Expired || !pause(ctx, pace) {
			return
		}
	}
}
