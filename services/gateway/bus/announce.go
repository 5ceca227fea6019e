package bus

import (
	"context"

	"wherry.dev/wherry/services/internal/feed"
)

// announce tells the other gateways of this one's commits until ctx ends.
func (b *Bus) announce(ctx context.Context) {
	for pace := feed.NewPace(); pace.Wait(ctx) == nil; {
		select {
		case revision := <-b.committed:
			b.Tell(News{Revision: revision})
		case <-ctx.Done():
		}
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
