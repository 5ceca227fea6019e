package main

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/scheduler/placement"
)

const (
	// batch is the most pods that one plan writes to. Their changes bring the next plan.
	batch = 128
	// retries is how many more it takes of those whose writes have been refused. They have a share of
	// their own, or enough of them would fill every batch.
	retries = 32
)

// everyPod is the only key. Plans therefore run one at a time, each after the cache shows the
// bindings of the last, and no room on a node is given away twice.
var everyPod = cache.Ref{Resource: cache.Pods.Resource}

// surroundings are the resources, other than pods, whose change can make room for a pod.
var surroundings = []string{
	cache.Nodes.Resource, cache.Namespaces.Resource,
	cache.PersistentVolumeClaims.Resource, cache.PersistentVolumes.Resource, cache.StorageClasses.Resource,
}

type scheduler struct {
	cluster *placement.Cluster
	pending queue
}

func newScheduler() reconcile.Controller {
	s := &scheduler{cluster: placement.NewCluster(), pending: newQueue()}
	return reconcile.Controller{Name: "scheduler", Observe: s.observe, Keys: s.keys, Plan: s.plan}
}

func (s *scheduler) observe(c cache.Change) {
	if _, node, ok := cache.Nodes.Sides(c); ok {
		s.cluster.SetNode(c.Name, node)
	}
	before, after, ok := cache.Pods.Sides(c)
	if !ok {
		return
	}
	if waiting(before) {
		s.pending.remove(before)
	}
	if waiting(after) {
		s.pending.add(after)
	}
	if occupiesAlike(before, after) {
		return
	}
	if occupies(before) {
		s.cluster.Remove(before, before.Spec.NodeName)
	}
	if occupies(after) {
		s.cluster.Add(placement.NewPod(after), after.Spec.NodeName)
	}
}

func waiting(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.Spec.SchedulerName == corev1.DefaultSchedulerName &&
		len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp == nil && !finished(pod)
}

// occupies reports whether a pod takes room on a node, as it does until it has really stopped.
func occupies(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && !finished(pod) && !mirror.OfService(pod)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// occupiesAlike reports whether a change to a pod makes no difference to any other, which is
// true of most: they are reports of its status.
func occupiesAlike(before, after *corev1.Pod) bool {
	if !occupies(before) || !occupies(after) {
		return occupies(before) == occupies(after)
	}
	return placement.Alike(before, after)
}

func (s *scheduler) keys(_ *cache.State, c cache.Change) []cache.Ref {
	before, after, isPod := cache.Pods.Sides(c)
	// A pod that stops waiting may have had room set aside for it by a plan that was refused.
	relevant := slices.Contains(surroundings, c.Resource) || isPod && (waiting(before) || waiting(after) || !occupiesAlike(before, after))
	if relevant && s.pending.Len() > 0 {
		return []cache.Ref{everyPod}
	}
	return nil
}

func (s *scheduler) plan(state *cache.State, _ cache.Ref, now time.Time) (plan reconcile.Plan) {
	cluster := s.cluster.Fork(state)
	var again []reconcile.Step
	for pod := range s.pending.inOrder {
		if len(plan.Steps) == batch {
			break
		}
		steps := &plan.Steps
		if wasRejected(pod.Pod) {
			if steps = &again; len(again) == retries {
				continue
			}
		}
		step := place(cluster, pod, now)
		// The key is every pod's, so the loop cannot know which change each write follows from.
		cause := state.Stamp(cache.RefOf(pod.Pod))
		if len(step) > 0 {
			*steps = append(*steps, reconcile.Step{Writes: because(cause, step), Refused: func(refusal error) []client.Write {
				return because(cause, rejected(pod.Pod, refusal, now))
			}})
		}
	}
	// Only a plan's first refusal is reported, so those that have been come last.
	plan.Steps = append(plan.Steps, again...)
	return plan
}

func because(cause cache.Stamp, writes []client.Write) []client.Write {
	for i := range writes {
		writes[i].Cause = cause
	}
	return writes
}

// place returns the next step on a pod's way to a node, and counts the pod there.
func place(cluster *placement.Cluster, pod *placement.Pod, now time.Time) []client.Write {
	node, err := cluster.Choose(pod)
	if err != nil {
		preemption, why := cluster.Preempt(pod)
		if why != "" {
			return unschedulable(pod.Pod, "", err.Error()+" preemption: "+why, now)
		}
		if preemption.Node == "" {
			return unschedulable(pod.Pod, "", err.Error(), now)
		}
		cluster.Reserve(pod, preemption.Node)
		return append(evictions(pod.Pod, preemption, now), unschedulable(pod.Pod, preemption.Node, err.Error(), now)...)
	}
	if changed, bound := cluster.ChooseVolumes(pod, node); !bound {
		cluster.Reserve(pod, node)
		return awaitVolumes(pod.Pod, node, changed)
	}
	cluster.Add(pod, node)
	return binding(pod.Pod, node)
}
