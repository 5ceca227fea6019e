package views

import (
	"time"

	"wherry.dev/wherry/services/internal/health"
)

// Lag returns what a view had by a time that a reader at cursor lacks. following is false for a
// reader that cannot go on from there, and needs a snapshot.
func (v *Views) Lag(name string, cursor int64, by time.Time) (lag health.Lag, following bool) {
	source := v.find(name)
	if source == nil {
		return lag, false
	}
	source.mu.Lock()
	defer source.mu.Unlock()
	for _, e := range source.entries {
		if e.through > cursor && e.time.Before(by) {
			lag.Changes, lag.Seconds = lag.Changes+len(e.shown), max(lag.Seconds, by.Sub(e.time).Seconds())
		}
	}
	return lag, cursor >= source.since
}
