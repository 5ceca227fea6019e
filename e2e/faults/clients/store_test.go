package clients_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"wherry.dev/wherry/e2e/faults/history"
)

// defect is one way for a store or its feed to be broken.
type defect string

const (
	sound           defect = ""
	forgetsWrites   defect = "it acknowledges a write and forgets it"
	readsStale      defect = "it gets from a copy that is behind"
	listsStale      defect = "it lists from a copy that is behind"
	mislabelsLists  defect = "it gives a list a revision that it has not reached"
	ignoresVersions defect = "it updates without comparing"
	deniesWrites    defect = "it reports a write as failed that it has made"
	repeatsWrites   defect = "it makes a write twice"
	tearsApplies    defect = "it makes part of an apply"
	dropsEvents     defect = "its feed drops an event"
	repeatsEvents   defect = "its feed repeats an event"
	replaysEvents   defect = "its feed goes back"
	altersEvents    defect = "its feed gives a revision to another change"
	marksAhead      defect = "its feed's bookmarks run ahead"
	marksWithin     defect = "its feed stops within a transaction"
	hidesDepartures defect = "its feed keeps quiet when an object leaves a selector"
	expiresWatches  defect = "its feed forgets its history"
)

// store is a small store in memory. Even when sound it is slow, refuses requests, loses answers and breaks watches.
type store struct {
	defect defect

	mu     sync.Mutex
	random *rand.Rand
	// The change of revision r is log[r-2].
	log []change
}

type change struct {
	history.Event
	before history.Entry
}

func (s *store) revision() int64 { return int64(len(s.log)) + 1 }

func (s *store) has(d defect) bool { return s.defect == d && s.random.IntN(10) == 0 }

func (s *store) at(revision int64, group int) (entries [history.GroupSize]history.Entry) {
	for _, c := range s.log[:revision-1] {
		if c.Key.Group == group && c.Type == history.Deleted {
			entries[c.Key.Slot] = history.Entry{}
		} else if c.Key.Group == group {
			entries[c.Key.Slot] = c.Entry
		}
	}
	return entries
}

func (s *store) put(key history.Key, value int64) {
	c := change{before: s.at(s.revision(), key.Group)[key.Slot]}
	c.Event = history.Event{Type: history.Modified, Key: key, Entry: history.Entry{Value: value, Revision: s.revision() + 1}}
	if value == 0 {
		c.Type, c.Value = history.Deleted, c.before.Value
	} else if c.before.Value == 0 {
		c.Type = history.Added
	}
	s.log = append(s.log, c)
}

func (s *store) Do(_ context.Context, r history.Request) history.Answer {
	time.Sleep(time.Millisecond)
	defer time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.random.IntN(30) {
	case 0:
		return history.Answer{Outcome: history.Unavailable}
	case 1:
		return history.Answer{Outcome: history.Unknown}
	case 2:
		s.serve(r)
		return history.Answer{Outcome: history.Unknown}
	}
	return s.serve(r)
}

func (s *store) serve(r history.Request) history.Answer {
	now := s.revision()
	if r.Verb == history.Get && s.has(readsStale) || r.Verb == history.List && s.has(listsStale) {
		now = max(1, now-20)
	}
	entries := s.at(now, r.Key.Group)
	current := entries[r.Key.Slot]
	switch conditional := r.Verb == history.Update || r.Verb == history.Delete; {
	case current.Value == 0 && (conditional || r.Verb == history.Get):
		return history.Answer{Outcome: history.NotFound}
	case r.Verb == history.List && s.has(mislabelsLists):
		return history.Answer{Outcome: history.Done, Revision: now + 1, Entries: entries}
	case !r.Verb.Writes():
		return history.Answer{Outcome: history.Done, Revision: now, Entries: entries}
	case r.Verb == history.Create && current.Value != 0, conditional && current.Revision != r.Expected && !s.has(ignoresVersions):
		return history.Answer{Outcome: history.Conflict}
	case s.has(forgetsWrites):
		return history.Answer{Outcome: history.Done, Revision: now + 1}
	case r.Verb == history.Delete:
		s.put(r.Key, 0)
	case r.Verb == history.Apply:
		for slot := range history.GroupSize {
			if !s.has(tearsApplies) {
				s.put(history.Key{Group: r.Key.Group, Slot: slot}, r.Value)
			}
		}
	default:
		if s.put(r.Key, r.Value); s.has(repeatsWrites) {
			s.put(r.Key, r.Value)
		}
	}
	if s.has(deniesWrites) {
		return history.Answer{Outcome: history.Unavailable}
	}
	return history.Answer{Outcome: history.Done, Revision: s.revision()}
}

func (s *store) Watch(_ context.Context, from int64, selective bool) history.Stream {
	time.Sleep(200 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	stream := history.Stream{From: from, Expired: s.has(expiresWatches)}
	mark := history.Event{Type: history.Bookmark, Entry: history.Entry{Revision: s.revision()}}
	for _, c := range s.log[min(from, s.revision())-1:] {
		switch was, is := history.Selected(c.before.Value), c.Type != history.Deleted && history.Selected(c.Value); {
		case s.random.IntN(500) == 0:
			return stream
		case s.has(dropsEvents), selective && !is && (!was || s.has(hidesDepartures)):
			continue
		case selective && !was:
			c.Type = history.Added
		case selective && !is:
			c.Type, c.Value = history.Deleted, c.before.Value
		case s.has(altersEvents):
			c.Value++
		}
		switch stream.Events = append(stream.Events, c.Event); {
		case s.has(repeatsEvents):
			stream.Events = append(stream.Events, c.Event)
		case s.has(replaysEvents):
			stream.Events = slices.Concat(stream.Events, stream.Events)[:min(2*len(stream.Events), 100)]
		case s.has(marksAhead):
			stream.Events = append(stream.Events, mark)
			return stream
		case s.has(marksWithin):
			stream.Events = append(stream.Events, history.Event{Type: history.Bookmark, Entry: history.Entry{Revision: c.Revision}})
		}
	}
	stream.Events = append(stream.Events, mark)
	return stream
}
