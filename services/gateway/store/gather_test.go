package store

import (
	"slices"
	"testing"
)

func TestAHeartbeatGoesInTheNextBatchHoweverMuchIsWaiting(t *testing.T) {
	s := &Store{pending: make(chan *pending, 64), urgent: make(chan *pending, 1)}
	for range cap(s.pending) {
		s.pending <- &pending{size: batchBytes}
	}
	heartbeat := &pending{size: 100}
	s.urgent <- heartbeat
	if batch := s.gather(<-s.pending); len(batch) != 2 || !slices.Contains(batch, heartbeat) {
		t.Errorf("the batch has %d transactions, want one large one and the heartbeat", len(batch))
	}
}
