// Package why says why something is not serving. It gathers what the caller may see of an object and
// of all that lies below it, and leaves the judging to package rules.
package why

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/registry"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/streams"
	"wherry.dev/wherry/services/gateway/why/rules"
	"wherry.dev/wherry/services/internal/diagnosis"
)

// proxyPatience is how long endpoints may take to reach the proxies before that is a finding.
const proxyPatience = 3 * time.Second

// Doctor makes diagnoses from the replica as it is, without syncing it.
type Doctor struct {
	Replica    *replica.Replica
	Kinds      *registry.Registry
	Authorizer *auth.Authorizer
	Agents     *streams.Hub
	Readiness  *readiness.Monitor
}

// Question is what to diagnose.
type Question struct {
	// Subjects are one object, where a Namespace stands for all that it holds, or the objects of an apply.
	Subjects []readiness.Subject
	// Applied is when the apply was made, and zero if none is asking.
	Applied time.Time
	// Steady is how long it has found nothing but rules.Settling in the way.
	Steady time.Duration
	// Brief leaves out the logs, and the wait for the proxies.
	Brief bool
}

// inquiry is the making of one diagnosis.
type inquiry struct {
	Doctor
	Question
	*library
	// evidence has one item for each namespace.
	evidence           []*rules.Evidence
	taken, outdated    map[*entry]bool
	unknown, unchecked []string
}

// Diagnose answers a user, from what they may read.
func (d Doctor) Diagnose(ctx context.Context, user auth.User, question Question) (diagnosis.Report, error) {
	may, err := d.Authorizer.Rights(ctx, user)
	if err != nil {
		return diagnosis.Report{}, err
	}
	q, cases := d.inquire(ctx, may, question)
	if !question.Brief {
		q.quoteLogs(cases)
	}
	report := diagnosis.Report{Problems: []diagnosis.Problem{}}
	for _, c := range cases {
		if c.Outlook == rules.Underway {
			report.Waiting = append(report.Waiting, c.Problem())
		} else {
			report.Problems = append(report.Problems, c.Problem())
		}
	}
	if len(cases)+len(q.unknown) == 0 && question.Applied.IsZero() && !question.Brief {
		report.Problems = append(report.Problems, q.lagging()...)
	}
	report.Unknown, report.Unchecked = q.unknown, q.unchecked
	report.Ready = len(report.Problems)+len(report.Waiting)+len(report.Unknown) == 0
	return report, q.err
}

// Examine returns all that is wrong, whoever may know it. It is for deciding, and not for showing.
// remarks says whether Diagnose would have anything to add.
func (d Doctor) Examine(ctx context.Context, question Question) (cases []rules.Case, remarks bool, err error) {
	q, cases := d.inquire(ctx, func(auth.Action) bool { return true }, question)
	return cases, len(q.unknown)+len(q.unchecked) > 0, q.err
}

func (d Doctor) inquire(ctx context.Context, may func(auth.Action) bool, question Question) (*inquiry, []rules.Case) {
	q := &inquiry{Doctor: d, Question: question, library: newLibrary(ctx, d.Replica, may), taken: map[*entry]bool{}, outdated: map[*entry]bool{}}
	q.walk()
	for _, e := range q.evidence {
		q.surround(e)
	}
	q.inspect()
	if q.err != nil {
		return q, nil
	}
	return q, rules.Judge(q.evidence...)
}

func note(list *[]string, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// lagging looks beyond the objects: a Service or an Ingress that is right in every way needs the controller and the proxies too.
func (q *inquiry) lagging() (problems []diagnosis.Problem) {
	var entrances []readiness.Subject
	for _, e := range q.evidence {
		pods := slices.DeleteFunc(rules.Judged[*corev1.Pod](e), func(pod *corev1.Pod) bool { return !progress.PodReady(pod) })
		for _, service := range rules.Judged[*corev1.Service](e) {
			if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return rules.Selects(service, pod.Labels) }) {
				entrances = append(entrances, readiness.Subject{Kind: kinds.Service, Namespace: service.Namespace, Name: service.Name})
			}
		}
		for _, ingress := range rules.Judged[*networkingv1.Ingress](e) {
			if !e.Incidental[ingress.UID] {
				entrances = append(entrances, readiness.Subject{Kind: kinds.Ingress, Namespace: ingress.Namespace, Name: ingress.Name})
			}
		}
	}
	if len(entrances) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(q.ctx, proxyPatience)
	defer cancel()
	missing, err := q.Readiness.AwaitServing(ctx, entrances)
	q.fail(err)
	for _, m := range missing {
		// The rules have seen to that.
		if m.Reason != "NoEndpoints" {
			problems = append(problems, m.Diagnosis())
		}
	}
	return problems
}
