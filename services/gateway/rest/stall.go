package rest

import (
	"sync"
	"time"
)

// stallLimit is how long a watcher may leave an event unread before it is dropped. Each watcher
// reads the history at its own pace, so a slow one holds up nobody.
const stallLimit = 30 * time.Second

// stallGuard breaks a read or a write that does not return. A deadline would do the same, but in
// HTTP/2 each change of it wakes the connection's goroutine, which costs as much as sending an event.
type stallGuard struct {
	limit time.Duration
	timer *time.Timer

	mu sync.Mutex
	// setDeadline is nil once it has been called. After the handler has returned, it must not be.
	setDeadline func(time.Time) error
}

// guardAgainstStalls allows the first read or write its limit.
func guardAgainstStalls(limit time.Duration, setDeadline func(time.Time) error) *stallGuard {
	g := &stallGuard{limit: limit, setDeadline: setDeadline}
	g.timer = time.AfterFunc(limit, func() { g.expireAt(time.Now()) })
	return g
}

// busy allows the next one its limit.
func (g *stallGuard) busy() { g.timer.Reset(g.limit) }

// idle says that none is under way.
func (g *stallGuard) idle() { g.timer.Stop() }

// end says that none will follow.
func (g *stallGuard) end() {
	g.timer.Stop()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.setDeadline = nil
}

// endWithDeadline leaves what net/http has yet to do to a real deadline.
func (g *stallGuard) endWithDeadline() {
	g.timer.Stop()
	g.expireAt(time.Now().Add(g.limit))
}

func (g *stallGuard) expireAt(deadline time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.setDeadline != nil {
		_ = g.setDeadline(deadline) // Both protocols have deadlines.
		g.setDeadline = nil
	}
}
