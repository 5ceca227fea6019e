package streams

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
)

// maxUnpaired bounds the streams that a client has opened without their other half.
const maxUnpaired = 1000

// pair is the two SPDY streams of one forwarded connection.
type pair struct {
	port         uint16
	data, errors httpstream.Stream
}

// pairing matches the streams that a client opens, by their request ID.
type pairing struct {
	complete chan pair
	ended    <-chan struct{}

	mu      sync.Mutex
	waiting map[string]pair
}

func newPairing(ctx context.Context) *pairing {
	return &pairing{complete: make(chan pair), ended: ctx.Done(), waiting: map[string]pair{}}
}

// accept is an httpstream.NewStreamHandler.
func (m *pairing) accept(stream httpstream.Stream, replied <-chan struct{}) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	headers := stream.Headers()
	id := headers.Get(corev1.PortForwardRequestIDHeader)
	p, known := m.waiting[id]
	if !known && len(m.waiting) == maxUnpaired {
		return fmt.Errorf("%d streams are waiting for their other half already", maxUnpaired)
	}
	if p.port, err = parsePort(headers.Get(corev1.PortHeader)); err != nil {
		return err
	}
	switch name := headers.Get(corev1.StreamType); {
	case name == corev1.StreamTypeData && p.data == nil:
		p.data = stream
	case name == corev1.StreamTypeError && p.errors == nil:
		p.errors = stream
	default:
		return fmt.Errorf("request %q has no use for this %q stream", id, name)
	}
	if !known {
		m.waiting[id] = p
		return nil
	}
	delete(m.waiting, id)
	go func() {
		<-replied
		select {
		case m.complete <- p:
		case <-m.ended:
		}
	}()
	return nil
}
