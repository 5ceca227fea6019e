package feed

import (
	"math/rand/v2"
	"slices"
	"testing"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// stretch returns the revisions (from, to] of a view that sees every third one.
func stretch(from, to int64) *wherryv1.Interval {
	interval := &wherryv1.Interval{From: from, To: to}
	for revision := from + 1; revision <= to; revision++ {
		if revision%3 == 0 {
			interval.Changes = append(interval.Changes, &wherryv1.Change{Position: revision})
		}
	}
	return interval
}

func positions(changes []*wherryv1.Change) (all []int64) {
	for _, change := range changes {
		all = append(all, change.GetPosition())
	}
	return all
}

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		interval *wherryv1.Interval
		verdict  verdict
		news     []int64
	}{
		"the next interval":     {stretch(10, 15), follows, []int64{12, 15}},
		"a heartbeat":           {stretch(10, 11), follows, nil},
		"an overlap":            {stretch(5, 13), follows, []int64{12}},
		"a repeat":              {stretch(5, 10), known, nil},
		"a gap":                 {stretch(11, 15), missing, nil},
		"one left to fetch":     {&wherryv1.Interval{From: 10, To: 12, Fetch: true}, missing, nil},
		"one already refetched": {&wherryv1.Interval{From: 8, To: 10, Fetch: true}, known, nil},
	} {
		if verdict, news := judge(10, c.interval); verdict != c.verdict || !slices.Equal(positions(news), c.news) {
			t.Errorf("%s: got %d %v, want %d %v", name, verdict, positions(news), c.verdict, c.news)
		}
	}
}

func TestAnyMessagesInAnyOrderGiveEachChangeOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var cursor int64
		var seen []int64
		for range 100 {
			from := max(0, cursor+random.Int64N(12)-6)
			message := stretch(from, from+random.Int64N(8))
			verdict, news := judge(cursor, message)
			if verdict == missing {
				verdict, news = judge(cursor, stretch(cursor, message.GetTo()))
			}
			if verdict == follows {
				cursor, seen = message.GetTo(), append(seen, positions(news)...)
			}
		}
		if want := positions(stretch(0, cursor).GetChanges()); len(want) == 0 || !slices.Equal(seen, want) {
			t.Fatalf("seed %d: saw %v, want %v", seed, seen, want)
		}
	}
}
