package apply

import (
	"context"
	"slices"
	"time"

	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/internal/applied"
	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/terminal"
)

const (
	// A wait looks for causes this often, and less often where a look takes more than a tenth of that.
	lookPeriod = 500 * time.Millisecond
	// settlePause is the time between two looks at pods that are ready, and have yet to prove it.
	settlePause = 100 * time.Millisecond
	// patienceShown is how long something must have been in the way before a follower is told.
	patienceShown = 1500 * time.Millisecond
)

// Stored is a file that has been committed.
type Stored struct {
	applied.Report
	subjects []readiness.Subject
	at       time.Time
	deleted  bool
}

// Changed reports whether Revision is the file's own.
func (s Stored) Changed() bool {
	return slices.ContainsFunc(s.Objects, func(o applied.Object) bool {
		return o.Action != string(pipeline.Unchanged) && o.Action != string(absent)
	})
}

// Await waits as the options ask, and passes what is in the way to tell, which may be nil. It never
// fails the request, because the file has been stored whatever happens now.
func (a Applier) Await(ctx context.Context, stored Stored, tell func([]diagnosis.Problem)) applied.Report {
	if a.DryRun {
		return stored.Report
	}
	limits.Linger(ctx)
	w := &wait{Applier: a, Stored: stored, tell: tell, told: map[string]time.Time{}}
	// The replica is behind its own gateway's commit if another gateway's came just before.
	err := a.Pipeline.Replica.Reach(ctx, w.Revision)
	if err == nil {
		err = w.run(ctx)
	}
	if a.Wait == 0 {
		return w.Report
	}
	if w.Waited = a.Wait.String(); time.Since(w.at) < a.Wait {
		w.Waited = rounded(time.Since(w.at)).String()
	}
	if err != nil {
		w.Ready, w.Problems = false, []diagnosis.Problem{{
			Layer: diagnosis.Runtime, Object: "gateway", Reason: "Unknown", Message: "The wait could not go on: " + terminal.Safe(err.Error()),
			Fix: "The file is stored. Apply it again to go on waiting.",
		}}
	}
	// A wait that was cut short says nothing against the file.
	if a.RollbackOnFailure && !w.Ready && err == nil && ctx.Err() == nil {
		w.rollBack(ctx)
	}
	return w.Report
}

func rounded(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(100 * time.Millisecond)
}

// wait is the waiting for one file.
type wait struct {
	Applier
	Stored
	tell func([]diagnosis.Problem)
	// told has when each thing in the way was first seen, or the zero time once a follower knows of it.
	told map[string]time.Time
	// steady is the end of the first of the latest looks that found only time lacking, or zero.
	steady time.Time
}

func (w *wait) run(request context.Context) (err error) {
	ctx, cancel := context.WithTimeout(request, w.Wait)
	defer cancel()
	var missing []readiness.Problem
	switch {
	case w.deleted:
		missing, err = w.Readiness.AwaitGone(ctx, w.subjects)
		if w.Ready = err == nil && len(missing) == 0; !w.Ready && err == nil && w.Wait > 0 {
			err = w.explainRemains(context.WithoutCancel(request), missing)
		}
	case w.Wait == 0:
		missing, err = w.Readiness.Assess(ctx, w.subjects)
		w.Ready = err == nil && len(missing) == 0
	default:
		err = w.untilServing(request, ctx)
	}
	if w.Ready && !w.deleted && err == nil {
		w.URLs, err = w.Readiness.URLs(request, w.subjects)
	}
	return err
}
