package bus

import (
	"context"
	"encoding/json"
	"time"

	"wherry.dev/wherry/services/internal/feed"
)

// Tell sends news to the other gateways. It never waits.
func (b *Bus) Tell(news News) {
	select {
	case b.news <- news:
	default:
	}
}

// Committed has the other gateways told of a revision, in place of any that they have yet to hear of.
// Only one goroutine may call it.
func (b *Bus) Committed(revision int64) {
	select {
	case <-b.committed:
	default:
	}
	b.committed <- revision
}

// spread sends news until ctx ends, and that of commits no faster than a feed's.
func (b *Bus) spread(ctx context.Context) {
	var rested <-chan time.Time
	for pace, committed := feed.NewPace(), b.committed; ; {
		var news News
		select {
		case news = <-b.news:
		case news.Revision = <-committed:
			if delay := pace.Reserve().Delay(); delay > 0 {
				committed, rested = nil, time.After(delay)
			}
		case <-rested:
			committed = b.committed
			continue
		case <-ctx.Done():
			return
		}
		message, _ := json.Marshal(news) // A string and a number always encode.
		b.Publish(newsSubject, message)
	}
}
