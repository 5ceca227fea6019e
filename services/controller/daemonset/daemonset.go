// Package daemonset runs one pod on each node that a DaemonSet's template fits.
package daemonset

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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

const (
	source  events.Source = "daemonset-controller"
	hashKey               = appsv1.DefaultDaemonSetUniqueLabelKey
)

// Controller is the DaemonSet controller.
var Controller = reconcile.Controller{Name: "daemonset", Keys: keys, Plan: plan}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	switch c.Resource {
	case cache.DaemonSets.Resource:
		return []cache.Ref{c.Ref}
	case cache.Pods.Resource, cache.ControllerRevisions.Resource:
		return ownership.Claimants(s, cache.DaemonSets, c, selectorOf)
	case cache.Nodes.Resource:
		before, after, _ := cache.Nodes.Sides(c)
		if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) {
			return nil
		}
		for _, set := range cache.DaemonSets.All(s) {
			keys = append(keys, cache.RefOf(set))
		}
	}
	return keys
}

func selectorOf(set *appsv1.DaemonSet) labels.Selector { return ownership.Selector(set.Spec.Selector) }

// fleet is a set and its nodes while a plan works on them.
type fleet struct {
	pods.Clock
	set *appsv1.DaemonSet
	// template is the set's, with the tolerations that every daemon gets, and hash is its revision's.
	template *corev1.PodTemplateSpec
	hash     string
	posts    []*post
	// doubles counts the pods that are too many on their nodes, and still run.
	doubles int

	namer    *ownership.Namer
	creating bool
}

func plan(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	set, ok := cache.DaemonSets.Get(s, key.Namespace, key.Name)
	if !ok || set.DeletionTimestamp != nil || namespace.Terminating(s, set.Namespace) {
		return plan
	}
	owned, claims := ownership.Claim(s, cache.Pods, set, selectorOf(set))
	if claims != nil {
		plan.Do(claims...)
		return plan
	}
	revisions, plan := historyOf(s, set)
	if revisions == nil {
		return plan
	}
	f := &fleet{
		Clock: pods.Clock{Plan: &plan, Now: now, MinReadySeconds: set.Spec.MinReadySeconds},
		set:   set, template: tolerant(set.Spec.Template), hash: revisions.Latest().Labels[hashKey],
		namer: ownership.NewNamer(s, set, cache.Pods.Resource),
	}
	f.survey(cache.Nodes.All(s), owned)
	f.move()
	f.report()
	revisions.Trim(&plan, *set.Spec.RevisionHistoryLimit, func(revision *appsv1.ControllerRevision) bool {
		return slices.ContainsFunc(owned, func(pod *corev1.Pod) bool { return pod.Labels[hashKey] == revision.Labels[hashKey] })
	})
	return plan
}

func historyOf(s *cache.State, set *appsv1.DaemonSet) (history.History, reconcile.Plan) {
	collisions := ptr.Deref(set.Status.CollisionCount, 0)
	return history.Of(s, history.Subject{
		Owner: set, Source: source, Selector: selectorOf(set), Template: &set.Spec.Template, HashLabel: hashKey, Collisions: collisions,
		Collided: func() client.Write {
			next := set.DeepCopy()
			next.Status.CollisionCount = new(collisions + 1)
			return client.UpdateStatus(next)
		},
	})
}

func (f *fleet) create(node string) {
	if len(f.Plan.Steps) >= pods.Batch {
		return
	}
	pod := pods.New(f.set, f.template)
	pod.GenerateName, pod.Name = f.namer.Next()
	pod.Labels = labels.Merge(pod.Labels, labels.Set{hashKey: f.hash, "pod-template-generation": f.set.Annotations[appsv1.DeprecatedTemplateGeneration]})
	pin(pod, node)
	f.Plan.Steps, f.creating = append(f.Plan.Steps, pods.Create(source, f.set, pod, f.creationRefused)), true
}

func (f *fleet) delete(pod *corev1.Pod, told ...client.Write) {
	if len(f.Plan.Steps) < pods.Batch {
		step := pods.Delete(source, f.set, pod)
		step.Writes = append(step.Writes, told...)
		f.Plan.Steps = append(f.Plan.Steps, step)
	}
}
