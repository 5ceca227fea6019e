package faults

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// action is what is done to a victim.
type action string

const (
	kill  action = "kill"
	pause action = "pause"
	cut   action = "cut off"
	wipe  action = "wipe"
	fill  action = "fill the disk of"
)

// Victims are patterns of Compose's service names.
const (
	gateway    = "gateway"
	postgres   = "postgres"
	nats       = "nats*"
	controller = "controller"
	scheduler  = "scheduler"
	agent      = "*-agent"
)

type kind struct {
	action action
	victim string
}

func kinds() []kind {
	all := []kind{{wipe, nats}, {fill, postgres}}
	for _, victim := range []string{gateway, postgres, nats, controller, scheduler, agent} {
		all = append(all, kind{kill, victim}, kind{pause, victim}, kind{cut, victim})
	}
	return all
}

type fault struct {
	kind
	// Of several containers or networks, these choose one.
	container, network int
}

// round is faults that overlap, each on another victim.
type round struct {
	faults []fault
	hold   time.Duration
}

// schedule deals faults from a shuffled deck, so that every kind comes before any comes again.
type schedule struct {
	random *rand.Rand
	deck   []kind
}

func newSchedule(seed uint64) *schedule { return &schedule{random: rand.New(rand.NewPCG(seed, 0))} }

func (s *schedule) next() round {
	r := round{hold: time.Duration(300+s.random.IntN(3200)) * time.Millisecond}
	if s.random.IntN(10) == 0 {
		// Longer than a gateway takes to give up on a commit, and a service on a gateway.
		r.hold += 15 * time.Second
	}
	for range 1 + s.random.IntN(3) {
		if len(s.deck) == 0 {
			s.deck = kinds()
			s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		if slices.ContainsFunc(r.faults, func(f fault) bool { return f.victim == s.deck[0].victim }) {
			break
		}
		r.faults, s.deck = append(r.faults, fault{s.deck[0], s.random.Int(), s.random.Int()}), s.deck[1:]
	}
	return r
}

func TestASeedGivesOneScheduleWithEveryKind(t *testing.T) {
	one, other := newSchedule(7), newSchedule(7)
	var dealt []kind
	for len(dealt) < len(kinds()) {
		a, b := one.next(), other.next()
		if a.hold != b.hold || !slices.Equal(a.faults, b.faults) {
			t.Fatalf("one seed gave %v and %v", a, b)
		}
		for _, f := range a.faults {
			dealt = append(dealt, f.kind)
		}
	}
	for _, k := range kinds() {
		if !slices.Contains(dealt, k) {
			t.Errorf("%v is not among the first %d faults", k, len(dealt))
		}
	}
}
