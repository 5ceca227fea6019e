package readiness

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// Subject is an object to wait for.
type Subject struct {
	Kind            *kinds.Kind
	Namespace, Name string
}

func (s Subject) problem(reason, message string) Problem {
	return Problem{Object: s.Kind.Ref(s.Name), Namespace: s.Namespace, Reason: reason, Message: message}
}

func (m *Monitor) find(ctx context.Context, s Subject) (kinds.Object, error) {
	return replica.Find[kinds.Object](ctx, m.replica, s.Kind, s.Namespace, s.Name)
}

// AwaitServing waits until the subjects are ready, and requests to their Services reach them. If
// ctx ends first, or a Job or a pod has failed, it returns why they do not. The replica must have the subjects already.
func (m *Monitor) AwaitServing(ctx context.Context, subjects []Subject) ([]Problem, error) {
	// Reading every pod is left until the workloads are ready, or somebody needs the reasons.
	return m.until(ctx, m.proxied(func(look context.Context) ([]Problem, error) {
		return m.assess(look, subjects, ctx.Err() != nil)
	}))
}

// Assess returns why the subjects do not serve now, if they do not.
func (m *Monitor) Assess(ctx context.Context, subjects []Subject) ([]Problem, error) {
	return m.proxied(func(ctx context.Context) ([]Problem, error) { return m.assess(ctx, subjects, false) })(context.WithoutCancel(ctx))
}

// AwaitGone waits until none of the subjects exists. If ctx ends first, it returns those that do.
func (m *Monitor) AwaitGone(ctx context.Context, subjects []Subject) ([]Problem, error) {
	return m.until(ctx, func(ctx context.Context) (problems []Problem, err error) {
		for _, subject := range subjects {
			object, err := m.find(ctx, subject)
			if err != nil {
				return nil, err
			}
			if object != nil {
				problems = append(problems, subject.problem("Terminating", "it is still being deleted"))
			}
		}
		return problems, nil
	})
}

func (m *Monitor) assess(ctx context.Context, subjects []Subject, thorough bool) (problems []Problem, err error) {
	var workloads []workload
	var services, behind []*corev1.Service
	for _, subject := range subjects {
		object, err := m.find(ctx, subject)
		if err != nil {
			return nil, err
		}
		deleted := object == nil || object.GetDeletionTimestamp() != nil
		if deleted && subject.Kind == kinds.Job {
			more, err := m.assessDeletedJob(ctx, subject)
			if err != nil {
				return nil, err
			}
			problems = append(problems, more...)
		} else if deleted {
			problems = append(problems, subject.problem("Deleted", "it has been deleted"))
		} else if service, ok := object.(*corev1.Service); ok {
			services = append(services, service)
		} else if ingress, ok := object.(*networkingv1.Ingress); ok {
			more, backends, err := m.assessIngress(ctx, ingress)
			if err != nil {
				return nil, err
			}
			problems, behind = append(problems, more...), append(behind, backends...)
		} else if w, ok := workloadOf(subject, object); ok {
			workloads = append(workloads, w)
		}
	}
	for _, w := range workloads {
		if w.Lacks != "" {
			problem := w.problem(cmp.Or(w.Failure, "NotReady"), w.Lacks)
			problem.Final = w.Failure != ""
			problems = append(problems, problem)
		}
	}
	if len(problems) > 0 && !thorough {
		return problems, nil
	}
	for _, service := range behind {
		if !slices.ContainsFunc(services, func(other *corev1.Service) bool { return other.UID == service.UID }) {
			services = append(services, service)
		}
	}
	if services, err = m.withServicesOf(ctx, workloads, services); err != nil {
		return nil, err
	}
	for _, service := range services {
		more, err := m.assessService(ctx, service, workloads)
		if err != nil {
			return nil, err
		}
		problems = append(problems, more...)
	}
	return problems, nil
}

// withServicesOf adds to services the others that select one of the workloads.
func (m *Monitor) withServicesOf(ctx context.Context, workloads []workload, services []*corev1.Service) ([]*corev1.Service, error) {
	searched := map[string]bool{}
	for _, w := range workloads {
		if searched[w.Namespace] {
			continue
		}
		searched[w.Namespace] = true
		neighbours, err := replica.Select[*corev1.Service](ctx, m.replica, replica.Selection{Kind: kinds.Service, Namespace: w.Namespace})
		if err != nil {
			return nil, err
		}
		for _, service := range neighbours {
			listed := slices.ContainsFunc(services, func(other *corev1.Service) bool { return other.UID == service.UID })
			if !listed && slices.ContainsFunc(workloads, func(w workload) bool { return selects(service, w) }) {
				services = append(services, service)
			}
		}
	}
	return services, nil
}

func selects(service *corev1.Service, w workload) bool {
	return service.Namespace == w.Namespace && len(service.Spec.Selector) > 0 &&
		labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(w.podLabels)
}
