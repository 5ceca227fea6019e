// Package statefulset runs pods that each keep their name, their host name and their claims.
package statefulset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/history"
	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const source events.Source = "statefulset-controller"

// Controller is the StatefulSet controller.
var Controller = reconcile.Controller{Name: "statefulset", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	switch c.Resource {
	case cache.StatefulSets.Resource:
		return []cache.Ref{c.Ref}
	case cache.ControllerRevisions.Resource:
		return ownership.Claimants(s, cache.StatefulSets, c, selectorOf)
	case cache.Pods.Resource:
		// Whoever owns it, a pod of this name is in the way of the set's own.
		if name, _, ok := splitName(c.Name); ok && s.Get(cache.StatefulSets.Ref(c.Namespace, name)) != nil {
			keys = append(keys, cache.StatefulSets.Ref(c.Namespace, name))
		}
		return append(keys, ownership.Claimants(s, cache.StatefulSets, c, selectorOf)...)
	case cache.PersistentVolumeClaims.Resource:
		name, _, _ := splitName(c.Name)
		for _, set := range cache.StatefulSets.In(s, c.Namespace) {
			if strings.HasSuffix(name, "-"+set.Name) {
				keys = append(keys, cache.RefOf(set))
			}
		}
	}
	return keys
}

func selectorOf(set *appsv1.StatefulSet) labels.Selector {
	return ownership.Selector(set.Spec.Selector)
}

// splitName takes "web-3" apart. It refuses "web-03", which would be a second pod of one identity.
func splitName(name string) (set string, ordinal int, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	ordinal, err := strconv.Atoi(name[dash+1:])
	if dash < 0 || err != nil || strconv.Itoa(ordinal) != name[dash+1:] {
		return "", 0, false
	}
	return name[:dash], ordinal, true
}

// roster is a set and its pods while a plan works on them.
type roster struct {
	pods.Clock
	state *cache.State
	set   *appsv1.StatefulSet
	// current is the revision from before the rollout under way, and update the one it leads to.
	current, update *appsv1.ControllerRevision
	members         map[int]*corev1.Pod
	// The ordinals from first up to, and without, end should have a pod.
	first, end int

	creating bool
	// obstacle says why a pod cannot be created, where that is known without trying.
	obstacle string
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	set, ok := cache.StatefulSets.Get(s, key.Namespace, key.Name)
	if !ok || set.DeletionTimestamp != nil || namespace.Terminating(s, set.Namespace) {
		return plan
	}
	owned, claims := ownership.ClaimIf(s, cache.Pods, set, selectorOf(set), func(pod *corev1.Pod) bool {
		name, _, ok := splitName(pod.Name)
		return ok && name == set.Name
	})
	if claims != nil {
		plan.Do(claims...)
		return plan
	}
	revisions, plan := historyOf(s, set)
	if revisions == nil {
		return plan
	}

	r := &roster{
		Clock: pods.Clock{Plan: &plan, Now: now, MinReadySeconds: set.Spec.MinReadySeconds},
		state: s, set: set, members: map[int]*corev1.Pod{},
		current: cmp.Or(revisions.Named(set.Status.CurrentRevision), revisions.Latest()), update: revisions.Latest(),
		first: int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
	}
	r.end = r.first + int(*set.Spec.Replicas)
	for _, pod := range owned {
		_, ordinal, _ := splitName(pod.Name)
		r.members[ordinal] = pod
	}
	r.retainClaims()
	r.move()
	r.report()
	revisions.Trim(&plan, *set.Spec.RevisionHistoryLimit, func(revision *appsv1.ControllerRevision) bool {
		return revision == r.current || slices.ContainsFunc(owned, func(pod *corev1.Pod) bool { return isOf(pod, revision) })
	})
	return plan
}

func historyOf(s *cache.State, set *appsv1.StatefulSet) (history.History, reconcile.Plan) {
	collisions := ptr.Deref(set.Status.CollisionCount, 0)
	return history.Of(s, history.Subject{
		Owner: set, Source: source, Selector: selectorOf(set), Template: &set.Spec.Template,
		HashLabel: "controller.kubernetes.io/hash", Collisions: collisions,
		Collided: func() client.Write {
			next := set.DeepCopy()
			next.Status.CollisionCount = new(collisions + 1)
			return client.UpdateStatus(next)
		},
	})
}

func isOf(pod *corev1.Pod, revision *appsv1.ControllerRevision) bool {
	return pod.Labels[appsv1.StatefulSetRevisionLabel] == revision.Name
}

func (r *roster) wants(ordinal int) bool { return r.first <= ordinal && ordinal < r.end }
