package replicaset

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/controller/pods"
)

// stage is how far a pod has come. A rollout's availability rests on the earlier going first.
type stage int

const (
	unscheduled stage = iota
	pending
	running
	ready
	available
)

func stageOf(pod *corev1.Pod, minReadySeconds int32, now time.Time) stage {
	wait, isReady := pods.AvailableIn(pod, minReadySeconds, now)
	switch {
	case isReady && wait == 0:
		return available
	case isReady:
		return ready
	case pod.Spec.NodeName == "":
		return unscheduled
	case pod.Status.Phase == corev1.PodRunning:
		return running
	}
	return pending
}

type candidate struct {
	pod        *corev1.Pod
	stage      stage
	cost       int64
	readySince time.Time
	restarts   int32
}

// leastUseful returns the n pods to delete.
func leastUseful(set *appsv1.ReplicaSet, active []*corev1.Pod, n int, now time.Time) []*corev1.Pod {
	candidates := make([]candidate, len(active))
	onNode := map[string]int{}
	for i, pod := range active {
		c := candidate{pod: pod, stage: stageOf(pod, set.Spec.MinReadySeconds, now)}
		c.cost, _ = strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32) // 0 if absent.
		c.readySince, _ = pods.ReadySince(pod)
		for _, container := range pod.Status.ContainerStatuses {
			c.restarts = max(c.restarts, container.RestartCount)
		}
		candidates[i] = c
		onNode[pod.Spec.NodeName]++
	}
	sooner := func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.stage, b.stage),
			cmp.Compare(a.cost, b.cost),
			cmp.Compare(onNode[b.pod.Spec.NodeName], onNode[a.pod.Spec.NodeName]),
			b.readySince.Compare(a.readySince),
			cmp.Compare(b.restarts, a.restarts),
			b.pod.CreationTimestamp.Compare(a.pod.CreationTimestamp.Time),
		)
	}
	// They are picked one by one, because each pick makes its node less crowded.
	surplus := make([]*corev1.Pod, n)
	for i := range surplus {
		pick := slices.MinFunc(candidates, sooner).pod
		surplus[i] = pick
		onNode[pick.Spec.NodeName]--
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.pod == pick })
	}
	return surplus
}
