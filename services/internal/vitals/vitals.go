// Package vitals keeps track of how a service is doing, and tells the gateway when it asks.
package vitals

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/service"
)

const (
	reconnectPause = 200 * time.Millisecond
	// farewell is how long a service that is stopping waits for the gateway to hear of it.
	farewell = 500 * time.Millisecond
)

// Signs are one service's. The zero value is ready, and safe for concurrent use.
type Signs struct {
	mu      sync.Mutex
	cursors map[string]int64
	// queues is nil unless the service leads.
	queues func() map[string]int64
}

// Lead says that the service leads until resign is called, and how to measure its queues.
func (s *Signs) Lead(queues func() map[string]int64) (resign func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues = queues
	return func() { s.Lead(nil) }
}

// Track returns a sink that notes how far sink has got.
func (s *Signs) Track(view string, sink feed.Sink) feed.Sink {
	s.reached(view, 0)
	return tracked{sink, s, view}
}

func (s *Signs) reached(view string, revision int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cursors == nil {
		s.cursors = map[string]int64{}
	}
	s.cursors[view] = revision
}

type tracked struct {
	feed.Sink
	signs *Signs
	view  string
}

func (t tracked) Replace(subscription *wherryv1.Subscription, objects []*wherryv1.Change) error {
	err := t.Sink.Replace(subscription, objects)
	if err == nil {
		snapshots.WithLabelValues(t.view).Inc()
		t.signs.reached(t.view, subscription.GetRevision())
	}
	return err
}

func (t tracked) Apply(revision int64, changes []*wherryv1.Change) error {
	err := t.Sink.Apply(revision, changes)
	if err == nil {
		t.signs.reached(t.view, revision)
	}
	return err
}

// Take returns the signs as they are now and, if asked, the metrics of the process.
func (s *Signs) Take(metrics bool) *wherryv1.Vitals {
	s.mu.Lock()
	queues := s.queues
	vitals := &wherryv1.Vitals{Cursors: maps.Clone(s.cursors), Leading: queues != nil}
	s.mu.Unlock()
	if queues != nil {
		vitals.Queues = queues()
	}
	if metrics {
		vitals.Metrics = gather()
	}
	return vitals
}

// Attend answers the gateway's questions, if the replica has a name, until leave is called.
func (s *Signs) Attend(conn grpc.ClientConnInterface, replica string) (leave func()) {
	if replica == "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			err := s.attend(ctx, wherryv1.NewVitalsServiceClient(conn), replica)
			if !service.Pause(ctx, reconnectPause) {
				return
			}
			slog.Debug("lost the gateway's questions; attending again", "error", err)
		}
	})
	return func() { cancel(); running.Wait() }
}

func (s *Signs) attend(ctx context.Context, gateway wherryv1.VitalsServiceClient, replica string) error {
	// The stream outlives ctx a little, so that the gateway can tell a departure from a crash.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, end) })()
	stream, err := gateway.Attend(life, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	var sending sync.Mutex
	send := func(message *wherryv1.AttendRequest) error {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(message)
	}
	err = send(&wherryv1.AttendRequest{Replica: replica})
	defer context.AfterFunc(ctx, func() {
		sending.Lock()
		defer sending.Unlock()
		_ = stream.CloseSend() // Recv tells of a broken stream.
	})()
	for err == nil {
		var asked *wherryv1.AttendResponse
		if asked, err = stream.Recv(); err == nil {
			err = send(&wherryv1.AttendRequest{Question: asked.GetQuestion(), Vitals: s.Take(asked.GetMetrics())})
		}
	}
	return err
}
