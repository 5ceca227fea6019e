package main

import (
	"cmp"

	"github.com/google/btree"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"wherry.dev/wherry/services/scheduler/placement"
)

// queue is the pods that wait for a node. It stays in order, since a plan takes only the first few.
type queue struct{ *btree.BTreeG[*placement.Pod] }

func newQueue() queue {
	return queue{btree.NewG(32, func(a, b *placement.Pod) bool { return sooner(a.Pod, b.Pod) < 0 })}
}

func (q queue) add(pod *corev1.Pod)    { q.ReplaceOrInsert(placement.NewPod(pod)) }
func (q queue) remove(pod *corev1.Pod) { q.Delete(&placement.Pod{Pod: pod}) }

func (q queue) inOrder(yield func(*placement.Pod) bool) { q.Ascend(yield) }

// sooner puts a pod that room is being made for ahead of its equals, which would otherwise take it.
func sooner(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(scheduling.PodPriority(b), scheduling.PodPriority(a)),
		cmp.Compare(min(1, len(b.Status.NominatedNodeName)), min(1, len(a.Status.NominatedNodeName))),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
