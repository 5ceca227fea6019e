package images

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"wherry.dev/wherry/services/node-agent/engine"
)

// A pull reports after firstReport, and then half as often each time, down to every lastReport.
const (
	firstReport = 3 * time.Second
	lastReport  = time.Minute
)

// flightKey has the login, or a pod could ride on another's password.
type flightKey struct {
	image string
	as    login
}

// flight is one pull under way.
type flight struct {
	waiters  int
	cancel   context.CancelFunc
	progress atomic.Pointer[engine.Progress]

	done  chan struct{}
	image engine.Image
	err   error
}

type fetcher func(ctx context.Context, advanced func(engine.Progress)) (engine.Image, error)

// flights lets pods share a pull. One that nobody waits for is called off, because the engine
// downloads only a few layers at a time, and a slow one would keep its place.
type flights struct {
	mu     sync.Mutex
	flying map[flightKey]*flight
}

func (all *flights) await(ctx context.Context, key flightKey, report func(engine.Progress), fetch fetcher) (engine.Image, error) {
	f := all.join(ctx, key, fetch)
	defer all.leave(key, f)
	for wait := firstReport; ; wait = min(2*wait, lastReport) {
		select {
		case <-f.done:
			return f.image, f.err
		case <-time.After(wait):
			report(*f.progress.Load())
		case <-ctx.Done():
			return engine.Image{}, ctx.Err()
		}
	}
}

func (all *flights) join(ctx context.Context, key flightKey, fetch fetcher) *flight {
	all.mu.Lock()
	defer all.mu.Unlock()
	f := all.flying[key]
	if f == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		f = &flight{cancel: cancel, done: make(chan struct{})}
		f.progress.Store(&engine.Progress{})
		if all.flying == nil {
			all.flying = map[flightKey]*flight{}
		}
		all.flying[key] = f
		go func() {
			f.image, f.err = fetch(ctx, func(progress engine.Progress) { f.progress.Store(&progress) })
			close(f.done)
		}()
	}
	f.waiters++
	return f
}

func (all *flights) leave(key flightKey, f *flight) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		f.cancel()
		delete(all.flying, key)
	}
}
