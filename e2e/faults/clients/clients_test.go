package clients_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"wherry.dev/wherry/e2e/faults/clients"
	"wherry.dev/wherry/e2e/faults/history"
)

// check runs the real clients against a store, on a clock that takes no time.
func check(t *testing.T, d defect, seed uint64, length time.Duration) history.Verdict {
	var record history.History
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), length+time.Minute)
		defer cancel()
		s := &store{defect: d, random: rand.New(rand.NewPCG(seed, 0))}
		run := clients.Start(ctx, seed, func() clients.Store { return s })
		time.Sleep(length)
		record = run.Finish(ctx)
	})
	return history.Check(record)
}

func TestASoundStorePasses(t *testing.T) {
	for seed := range uint64(5) {
		verdict := check(t, sound, seed, time.Minute)
		if len(verdict.Violations) > 0 || verdict.Changes < 1000 || verdict.MadeUnknown == 0 {
			t.Errorf("seed %d: %d changes, %d of unknown outcome, and the violations %v", seed, verdict.Changes, verdict.MadeUnknown, verdict.Violations)
		}
	}
}

func TestEveryDefectIsCaught(t *testing.T) {
	for d, want := range map[defect]history.Kind{
		forgetsWrites:   history.LostWrite,
		readsStale:      history.NotLinearizable,
		listsStale:      history.NotLinearizable,
		mislabelsLists:  history.WrongList,
		ignoresVersions: history.NotLinearizable,
		deniesWrites:    history.FailedButMade,
		repeatsWrites:   history.MadeTwice,
		tearsApplies:    history.Torn,
		dropsEvents:     history.Incomplete,
		repeatsEvents:   history.Repeated,
		replaysEvents:   history.Disordered,
		altersEvents:    history.RevisionReused,
		marksAhead:      history.FalseBookmark,
		marksWithin:     history.Torn,
		hidesDepartures: history.Incomplete,
		expiresWatches:  history.NotResumable,
	} {
		t.Run(string(d), func(t *testing.T) {
			found := check(t, d, 1, 30*time.Second).Violations
			if !slices.ContainsFunc(found, func(v history.Violation) bool { return v.Kind == want }) {
				t.Errorf("want %q, got %v", want, found[:min(5, len(found))])
			}
		})
	}
}
