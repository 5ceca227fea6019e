package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/why"
	"wherry.dev/wherry/services/gateway/why/rules"
	"wherry.dev/wherry/services/internal/service"
)

// question leaves out what an apply does not wait for: a CronJob's runs, a claim without a pod, an operator's work.
func (w *wait) question() why.Question {
	awaited := []*kinds.Kind{
		kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.ReplicaSet, kinds.ReplicationController, kinds.Job, kinds.Pod, kinds.Service, kinds.Ingress,
	}
	var steady time.Duration
	if !w.steady.IsZero() {
		steady = time.Since(w.steady)
	}
	return why.Question{Applied: w.at, Steady: steady, Subjects: slices.DeleteFunc(slices.Clone(w.subjects), func(s readiness.Subject) bool { return !slices.Contains(awaited, s.Kind) })}
}

// monitored is the end of one wait of the monitor's.
type monitored struct {
	missing []readiness.Problem
	err     error
}

// untilServing lets the monitor say when the file is ready, which it knows at once, and meanwhile
// looks for a cause to give up on.
func (w *wait) untilServing(request, deadline context.Context) error {
	ctx, giveUp := context.WithCancel(deadline)
	defer giveUp()
	// A deadline that passes during the last look must not spoil it.
	look := context.WithoutCancel(request)
	prognosis := newPrognosis(w.at, w.Wait, w.Changed(), slices.ContainsFunc(w.subjects, func(s readiness.Subject) bool { return s.Kind.Custom != nil }))
	ended := make(chan monitored, 1)
	monitor := func() {
		missing, err := w.Readiness.AwaitServing(ctx, w.subjects)
		ended <- monitored{missing, err}
	}
	go monitor()
	for pause := lookPeriod; ; {
		var end *monitored
		select {
		case result := <-ended:
			end = &result
		case <-time.After(pause):
		}
		began := time.Now()
		cases, remarks, err := w.Doctor.Examine(look, w.question())
		if end != nil {
			err = cmp.Or(end.err, err)
		}
		if slices.ContainsFunc(cases, func(c rules.Case) bool { return c.Outlook != rules.Tolerable && c.Reason != rules.Settling }) {
			w.steady = time.Time{}
		} else if w.steady.IsZero() {
			w.steady = time.Now()
		}
		pause = max(lookPeriod, 10*time.Since(began))
		switch {
		case err != nil:
			return err
		case end != nil && len(end.missing) == 0 && !slices.ContainsFunc(cases, func(c rules.Case) bool { return c.Outlook != rules.Tolerable }):
			if w.Ready = true; remarks || len(cases) > 0 {
				return w.remark(look)
			}
			return nil
		case prognosis.hopeless(cases, time.Now()) || end != nil && slices.ContainsFunc(end.missing, func(p readiness.Problem) bool { return p.Final }):
			if w.Failed = true; end == nil {
				giveUp()
				end = new(<-ended)
			}
			return w.explain(look, end.missing)
		case end != nil && ctx.Err() != nil:
			return w.explain(look, end.missing)
		case end != nil:
			service.Pause(ctx, max(settlePause, 2*time.Since(began)))
			go monitor()
		}
		if err := w.report(look, cases); err != nil {
			return err
		}
	}
}
