package pods

import (
	"context"
	"sync"
	"time"
)

// longestTurn keeps a start that hangs, as on a dead network share, from holding up the others.
const longestTurn = 10 * time.Second

// turnstile lets a few sandboxes start at a time, in the order of their coming. The engine would work on
// all at once and finish none early, and a pod that is deleted while it waits here has cost nothing.
type turnstile chan struct{}

// enter waits for a turn, which lasts until leave is called.
func (t turnstile) enter(ctx context.Context) (leave func(), err error) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-t })
	overdue := time.AfterFunc(longestTurn, free)
	return func() {
		overdue.Stop()
		free()
	}, nil
}
