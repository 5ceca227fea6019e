package tracing

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

const (
	// storeAfter lets the arrivals of a busy moment share one write.
	storeAfter = time.Second
	// maxWaiting bounds the arrivals that wait for a database which is away.
	maxWaiting = 10_000
	// reconnection is how long the proxies get to find a gateway that has started. One that reports
	// for the first time after that may be a new node's, which no earlier change was waiting for.
	reconnection = time.Minute
)

// arrivals keeps the time at which each proxy reported the changes that alter its rules.
type arrivals struct {
	log     *store.Store
	replica *replica.Replica
	// The gateway began at this revision and time. It cannot know when anything earlier arrived.
	first int64
	began time.Time
	added service.Signal

	// storing is held from taking the waiting arrivals until they are stored.
	storing sync.Mutex
	mu      sync.Mutex
	reached map[string]int64
	waiting []store.Arrival
}

func newArrivals(log *store.Store, source *replica.Replica) *arrivals {
	return &arrivals{log: log, replica: source, first: source.Revision(), began: time.Now(), reached: map[string]int64{}}
}

func (a *arrivals) hear(identity string, revision int64) {
	node, isProxy := strings.CutPrefix(identity, pki.Proxy("").Name)
	if !isProxy {
		return
	}
	now := time.Now()
	// Another gateway's news can be ahead of the replica, which then cannot say what has changed.
	behind := a.replica.Revision() < revision
	changed := a.replica.LastChange(kinds.Service.Resource(), kinds.EndpointSlice.Resource(), kinds.NetworkPolicy.Resource())
	a.mu.Lock()
	defer a.mu.Unlock()
	since, known := a.reached[node]
	if !known {
		if since = a.first; now.Sub(a.began) > reconnection {
			since = revision
		}
	}
	a.reached[node] = max(since, revision)
	if revision > since && (changed > since || behind) && len(a.waiting) < maxWaiting {
		a.waiting = append(a.waiting, store.Arrival{Node: node, Since: since, Revision: revision, Time: now})
		a.added.Raise()
	}
}

func (a *arrivals) run(ctx context.Context) {
	for running := true; running; {
		a.await(ctx)
		running = service.Pause(ctx, storeAfter)
		// A gateway that is shutting down stores what it has, but does not wait long for that.
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeAfter)
		if err := a.flush(bounded); err != nil {
			slog.Debug("the proxies' reports will be stored later", "error", err)
		}
		cancel()
	}
}

// await returns once there is something to store, or ctx has ended.
func (a *arrivals) await(ctx context.Context) {
	added := a.added.Next()
	a.mu.Lock()
	none := len(a.waiting) == 0
	a.mu.Unlock()
	if none {
		select {
		case <-added:
		case <-ctx.Done():
		}
	}
}

func (a *arrivals) flush(ctx context.Context) error {
	a.storing.Lock()
	defer a.storing.Unlock()
	a.mu.Lock()
	batch := slices.Clone(a.waiting)
	a.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	if err := a.log.AddArrivals(ctx, batch); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = slices.Clone(a.waiting[len(batch):])
	return nil
}

// of returns when each of some revisions reached each node, as far as that is known.
func (a *arrivals) of(ctx context.Context, revisions []int64) ([]store.Arrival, error) {
	if len(revisions) == 0 {
		return nil, nil
	}
	if err := a.flush(ctx); err != nil {
		return nil, err
	}
	return a.log.Arrivals(ctx, revisions)
}
