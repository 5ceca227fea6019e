package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/undo"
	"wherry.dev/wherry/services/gateway/why"
	"wherry.dev/wherry/services/gateway/why/rules"
	"wherry.dev/wherry/services/internal/diagnosis"
)

// report tells a follower, once each, of the things that stay in the way.
func (w *wait) report(ctx context.Context, cases []rules.Case) error {
	if w.tell == nil {
		return nil
	}
	if len(cases) == 0 {
		return w.reportMissing(ctx)
	}
	var due []string
	for _, c := range cases {
		if c.Outlook != rules.Tolerable && w.due(c.Key()) {
			due = append(due, c.Reason)
		}
	}
	if len(due) == 0 {
		return nil
	}
	question := w.question()
	question.Brief = true
	found, err := w.Doctor.Diagnose(ctx, w.User, question)
	if news := slices.DeleteFunc(slices.Concat(found.Problems, found.Waiting), func(p diagnosis.Problem) bool { return !slices.Contains(due, p.Reason) }); len(news) > 0 {
		w.tell(news)
	}
	return err
}

// reportMissing is report for what only the monitor knows, such as a proxy that is down.
func (w *wait) reportMissing(ctx context.Context) error {
	missing, err := w.Readiness.Assess(ctx, w.subjects)
	for _, m := range missing {
		if w.due(m.Object+m.Reason) && w.mayKnow(ctx, m) {
			w.tell([]diagnosis.Problem{m.Diagnosis()})
		}
	}
	return err
}

// mayKnow reports whether a problem's object is in the file, or one that the user may read. The
// monitor also looks at nodes, and at other people's Services.
func (w *wait) mayKnow(ctx context.Context, problem readiness.Problem) bool {
	typed, name, _ := strings.Cut(problem.Object, "/")
	kind := w.Pipeline.Kinds.ByTyped(typed)
	if kind == nil || slices.ContainsFunc(w.subjects, func(s readiness.Subject) bool {
		return s.Namespace == problem.Namespace && s.Kind.Ref(s.Name) == problem.Object
	}) {
		return true
	}
	allowed, _ := w.Pipeline.Authorizer.Allows(ctx, w.User, auth.Action{Verb: "get", GroupResource: kind.GroupResource(), Namespace: problem.Namespace, Name: name})
	return allowed
}

// due reports, once, that something has been in the way for long enough to be told of.
func (w *wait) due(key string) bool {
	first, known := w.told[key]
	if !known {
		w.told[key] = time.Now()
	}
	if first.IsZero() || time.Since(first) < patienceShown {
		return false
	}
	w.told[key] = time.Time{}
	return true
}

// remark adds what the user should know of a file that serves.
func (w *wait) remark(ctx context.Context) error {
	found, err := w.Doctor.Diagnose(ctx, w.User, w.question())
	for _, problem := range found.Problems {
		w.Warnings = append(w.Warnings, problem.Line()+" "+strings.ReplaceAll(problem.Fix, "\n", " "))
	}
	w.Unchecked = slices.Concat(found.Unknown, found.Unchecked)
	return err
}

// explain fills in the problems, as far as the user may know them. Where no rule has a cause, they
// are what is still on its way, or else what the monitor misses.
func (w *wait) explain(ctx context.Context, missing []readiness.Problem) error {
	found, err := w.Doctor.Diagnose(ctx, w.User, w.question())
	w.Problems, w.Unchecked = found.Problems, slices.Concat(found.Unknown, found.Unchecked)
	for _, waiting := range found.Waiting {
		if !w.Failed {
			waiting.Fix = "Nothing is known to be wrong, so wait longer. Applying the file again does that."
			w.Problems = append(w.Problems, waiting)
		}
	}
	explained := len(w.Problems) > 0
	for _, m := range missing {
		if !w.mayKnow(ctx, m) {
			continue
		}
		if !explained || !slices.Contains([]string{"NotReady", "NoEndpoints", "EndpointsBehind"}, m.Reason) &&
			!slices.ContainsFunc(w.Problems, func(p diagnosis.Problem) bool { return p.Object == m.Diagnosis().Object || m.Final }) {
			w.Problems = append(w.Problems, m.Diagnosis())
		}
	}
	if len(w.Problems) == 0 {
		w.Problems = []diagnosis.Problem{{
			Layer: diagnosis.Runtime, Object: strings.ToLower(w.Objects[0].Kind) + "/" + w.Objects[0].Name, Reason: "NotReady",
			Message: "The file does not serve, for a reason that has just passed or that you may not read.", Fix: "Ask again with `wherry why`.",
		}}
	}
	return err
}

// explainRemains is explain for a deletion, which only some causes hold up.
func (w *wait) explainRemains(ctx context.Context, remains []readiness.Problem) error {
	found, err := w.Doctor.Diagnose(ctx, w.User, why.Question{Subjects: w.subjects, Brief: true})
	w.Problems = slices.DeleteFunc(found.Problems, func(p diagnosis.Problem) bool { return p.Reason != "HeldByFinalizer" && p.Reason != "NodeLost" })
	for _, remaining := range remains {
		if problem := remaining.Diagnosis(); !slices.ContainsFunc(w.Problems, func(p diagnosis.Problem) bool { return p.Object == problem.Object }) {
			w.Problems = append(w.Problems, problem)
		}
	}
	return err
}

func (w *wait) rollBack(ctx context.Context) {
	if !w.Changed() {
		w.RollbackRefused = "the apply changed nothing"
	} else if undone, err := undo.Undo(ctx, w.Pipeline, undo.Request{User: w.User, Revision: w.Revision}); err != nil {
		w.RollbackRefused = err.Error()
	} else {
		w.Rollback = &undone
	}
}
