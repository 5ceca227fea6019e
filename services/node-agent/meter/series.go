package meter

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

const (
	// shortestWindow is ten of the periods in which the kernel enforces a CPU limit.
	shortestWindow = time.Second
	// usualWindow keeps one caller's frequent questions from making another's answers jumpy.
	usualWindow = 10 * time.Second
	// An average over more than longestWindow says little about now.
	longestWindow = time.Minute
)

type sample struct {
	at time.Time
	counters
}

// series is the recent samples of one counter, oldest first.
type series struct{ samples []sample }

// add returns the figures that a new sample gives, or nil if no earlier one is old enough.
func (s *series) add(now sample) *wherryv1.Figures {
	age := func(earlier sample) time.Duration { return now.at.Sub(earlier.at) }
	s.samples = slices.DeleteFunc(s.samples, func(earlier sample) bool { return age(earlier) > longestWindow })
	for len(s.samples) > 1 && age(s.samples[1]) >= usualWindow {
		s.samples = s.samples[1:]
	}
	if n := len(s.samples); n == 0 || age(s.samples[n-1]) >= shortestWindow {
		s.samples = append(s.samples, now)
	}
	window := age(s.samples[0])
	if window < shortestWindow {
		return nil
	}
	return &wherryv1.Figures{
		Time: timestamppb.New(now.at), Window: durationpb.New(window), WorkingSetBytes: now.workingSet,
		NanoCores: int64(float64(max(0, now.cpu-s.samples[0].cpu)) / window.Seconds()),
	}
}
