package why

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/why/rules"
)

// maxOwners bounds a chain of owners, which anybody can close into a ring.
const maxOwners = 8

var (
	// makers are the kinds that have a template for pods.
	makers = []*kinds.Kind{kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.CronJob, kinds.Job, kinds.ReplicaSet, kinds.ReplicationController}
	// parts are the kinds that an application is made of.
	parts = slices.Concat(makers, []*kinds.Kind{kinds.Pod, kinds.PersistentVolumeClaim, kinds.Service, kinds.Ingress})
)

func (q *inquiry) walk() {
	var roots []*entry
	// A pod that belongs to a subject must not first be met as a mere backend.
	subjects := slices.Clone(q.Subjects)
	slices.SortStableFunc(subjects, func(a, b readiness.Subject) int { return slices.Index(parts, a.Kind) - slices.Index(parts, b.Kind) })
	for _, s := range subjects {
		if s.Kind == kinds.Namespace && q.Applied.IsZero() {
			q.takeNamespace(s.Name)
		} else if root := q.find(s.Kind, s.Namespace, s.Name); root != nil {
			roots = append(roots, root)
			q.descend(root)
		}
	}
	for _, root := range roots {
		if q.Applied.IsZero() {
			q.evidenceOf(root.namespace).Asked = q.meta(root).UID
		}
		q.takeFronts(root)
	}
}

func (q *inquiry) evidenceOf(namespace string) *rules.Evidence {
	i := slices.IndexFunc(q.evidence, func(e *rules.Evidence) bool { return e.Namespace == namespace })
	if i < 0 {
		i, q.evidence = len(q.evidence), append(q.evidence, &rules.Evidence{
			Namespace: namespace, Now: time.Now(), Applied: q.Applied, Steady: q.Steady,
			Owners: map[types.UID][]rules.Object{}, Superseded: map[types.UID]bool{}, Incidental: map[types.UID]bool{},
			Events: map[types.UID][]*corev1.Event{}, Sockets: map[types.UID][]rules.Socket{}, Builds: map[string]map[string][]string{},
		})
	}
	return q.evidence[i]
}

// take adds an object to those that are judged, if the caller may read it. It reports whether it is new.
func (q *inquiry) take(one *entry) bool {
	if q.taken[one] {
		return false
	}
	if q.taken[one] = true; !q.readable(one) {
		// A Deployment says all that its ReplicaSets would.
		if one.kind != kinds.ReplicaSet {
			q.blindTo(one.kind, one.namespace)
		}
		return true
	}
	e, object, owners := q.evidenceOf(one.namespace), q.decode(one), q.owners(one)
	e.Objects, e.Superseded[object.GetUID()] = append(e.Objects, object), q.superseded(append([]*entry{one}, owners...))
	for _, owner := range owners {
		if q.readable(owner) {
			e.Owners[object.GetUID()] = append(e.Owners[object.GetUID()], q.decode(owner))
		}
	}
	return true
}

func (q *inquiry) takeInPassing(one *entry) {
	if q.take(one) {
		q.evidenceOf(one.namespace).Incidental[q.meta(one).UID] = true
	}
}

func (q *inquiry) blindTo(kind *kinds.Kind, namespace string) {
	if namespace == "" {
		note(&q.unknown, "You may not list %s.", kind.Plural)
	} else {
		note(&q.unknown, "You may not list %s in the namespace %s.", kind.Plural, namespace)
	}
}

// owners returns what controls an object, nearest first.
func (q *inquiry) owners(one *entry) (chain []*entry) {
	for len(chain) < maxOwners {
		refs := q.meta(one).OwnerReferences
		if len(refs) == 0 {
			break
		}
		ref := refs[max(0, slices.IndexFunc(refs, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }))]
		kind := q.Kinds.ByType(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		if kind == nil || kind.Transient != nil {
			break
		}
		if one = q.find(kind, one.namespace, ref.Name); one == nil || q.meta(one).UID != ref.UID {
			break
		}
		chain = append(chain, one)
	}
	return chain
}

// descend takes an object and all that it owns or leads to.
func (q *inquiry) descend(one *entry) {
	if !q.take(one) {
		return
	}
	for _, kind := range q.offspring(one.kind) {
		for _, child := range q.owned(kind, one) {
			q.descend(child)
		}
	}
	if !q.readable(one) {
		return
	}
	switch object := q.decode(one).(type) {
	case *corev1.Service:
		q.descendFromService(object)
	case *networkingv1.Ingress:
		for _, route := range rules.Routes(object) {
			if service := q.find(kinds.Service, object.Namespace, route.Name); service != nil && q.readable(service) {
				q.descend(service)
			} else if !q.listable(kinds.Service, object.Namespace) {
				q.blindTo(kinds.Service, object.Namespace)
			}
		}
	}
}

func (q *inquiry) offspring(kind *kinds.Kind) []*kinds.Kind {
	switch {
	case kind == kinds.Deployment:
		return []*kinds.Kind{kinds.ReplicaSet}
	case kind == kinds.CronJob:
		return []*kinds.Kind{kinds.Job}
	case slices.Contains(makers, kind):
		return []*kinds.Kind{kinds.Pod}
	case kind.Custom != nil:
		return slices.Concat(parts, slices.DeleteFunc(slices.Clone(q.Kinds.Stored()), func(k *kinds.Kind) bool { return k.Custom == nil }))
	}
	return nil
}

func (q *inquiry) descendFromService(service *corev1.Service) {
	if len(service.Spec.Selector) == 0 {
		return
	}
	for _, kind := range []*kinds.Kind{kinds.Pod, kinds.NetworkPolicy} {
		if !q.listable(kind, service.Namespace) {
			q.blindTo(kind, service.Namespace)
		}
	}
	var selected, ready []*entry
	for _, one := range q.all(kinds.Pod, service.Namespace) {
		if rules.Selects(service, q.meta(one).Labels) {
			if pod, _ := q.decode(one).(*corev1.Pod); progress.PodReady(pod) {
				ready = append(ready, one)
			}
			selected = append(selected, one)
		}
	}
	// An apply answers for a Service that serves, and not for the other workloads behind it.
	if !q.Applied.IsZero() && len(ready) > 0 {
		for _, one := range ready {
			q.takeInPassing(one)
		}
		return
	}
	for _, maker := range q.topMakers(service.Namespace) {
		if state, _ := progress.Of(q.decode(maker)); q.readable(maker) && rules.Selects(service, state.Template.Labels) {
			q.descend(maker)
		}
	}
	for _, one := range selected {
		q.take(one)
	}
}

// topMakers returns the workloads of a namespace that are not part of another.
func (q *inquiry) topMakers(namespace string) (top []*entry) {
	for _, kind := range makers {
		for _, one := range q.all(kind, namespace) {
			if q.top(one) == one {
				top = append(top, one)
			}
		}
	}
	return top
}

// top returns the topmost workload that an object is part of, or else the object.
func (q *inquiry) top(one *entry) *entry {
	for _, owner := range slices.Backward(q.owners(one)) {
		if slices.Contains(makers, owner.kind) {
			return owner
		}
	}
	return one
}

// takeNamespace takes the applications of a namespace, and whatever else in it is stuck on its way out.
func (q *inquiry) takeNamespace(name string) {
	if own := q.find(kinds.Namespace, "", name); own != nil && q.readable(own) {
		q.take(own)
	}
	var hidden []string
	for _, kind := range slices.Concat(parts, []*kinds.Kind{kinds.NetworkPolicy}) {
		if !q.listable(kind, name) {
			hidden = append(hidden, kind.Plural)
		}
	}
	if len(hidden) > 0 {
		note(&q.unknown, "You may not list %s in the namespace %s.", strings.Join(hidden, ", "), name)
	}
	for _, kind := range slices.Concat(parts, q.Kinds.Stored()) {
		if !kind.Namespaced || kind == kinds.Event {
			continue
		}
		whole := slices.Contains(parts, kind) || kind.Custom != nil || kind == kinds.HorizontalPodAutoscaler
		for _, one := range q.all(kind, name) {
			if (whole || q.meta(one).DeletionTimestamp != nil) && q.readable(one) {
				q.take(one)
			}
		}
	}
}
