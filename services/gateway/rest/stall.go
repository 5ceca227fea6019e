package rest

import (
	"net/http"
	"sync"
	"time"
)

// stallLimit is how long a watcher may leave an event unread before it is dropped. Each watcher
// reads the history at its own pace, so a slow one holds up nobody.
const stallLimit = 30 * time.Second

// stallGuard breaks an answer whose write does not return. A write deadline would do the same, but in
// HTTP/2 each change of it wakes the connection's goroutine, which costs as much as sending an event.
type stallGuard struct {
	timer *time.Timer

	mu sync.Mutex
	// control is nil once the deadline is set. After the handler has returned, it must not be used.
	control *http.ResponseController
}

func guardAgainstStalls(control *http.ResponseController) *stallGuard {
	g := &stallGuard{control: control}
	g.timer = time.AfterFunc(stallLimit, func() { g.expireIn(0) })
	return g
}

// writing allows the next write stallLimit.
func (g *stallGuard) writing() { g.timer.Reset(stallLimit) }

// waiting says that everything has been sent.
func (g *stallGuard) waiting() { g.timer.Stop() }

// end leaves what is still buffered to a deadline.
func (g *stallGuard) end() {
	g.timer.Stop()
	g.expireIn(stallLimit)
}

func (g *stallGuard) expireIn(d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.control != nil {
		_ = g.control.SetWriteDeadline(time.Now().Add(d)) // Both protocols have deadlines.
		g.control = nil
	}
}
