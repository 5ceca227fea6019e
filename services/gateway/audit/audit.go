// Package audit records each request as one audit.k8s.io/v1 Event, in as much detail as a policy
// asks for. An event travels in its request's context, so that any stage can add to it.
package audit

import (
	"context"
	"sync"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// Entry is the event of a request that is under way.
type Entry struct {
	mu    sync.Mutex
	event auditv1.Event
}

type entryKey struct{}

// Annotate adds a note to the event of the request that ctx belongs to, if there is one.
func Annotate(ctx context.Context, key, value string) {
	if e, ok := ctx.Value(entryKey{}).(*Entry); ok {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.event.Annotations == nil {
			e.event.Annotations = map[string]string{}
		}
		e.event.Annotations[key] = value
	}
}
