package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
)

const indexVariable = "JOB_COMPLETION_INDEX"

// stop deletes the pods of a Job that has its verdict. They are counted like any that are deleted.
func (r *run) stop() {
	for _, pod := range r.active[:min(len(r.active), pods.Batch)] {
		r.plan.Steps = append(r.plan.Steps, pods.Delete(source, r.job, pod))
	}
}

// wanted returns how many pods should be running.
func (r *run) wanted() int {
	parallelism, succeeded := int(*r.job.Spec.Parallelism), int(r.job.Status.Succeeded)
	switch {
	case r.suspended():
		return 0
	case r.job.Spec.Completions != nil:
		return max(0, min(parallelism, r.completions()-succeeded-r.failed.count()))
	case succeeded > 0:
		// The queue is empty, so the other workers finish what they have and none is added.
		return len(r.active)
	}
	return parallelism
}

// staff deletes the pods that are too many, or returns those to create.
func (r *run) staff(namer *ownership.Namer) (created []*corev1.Pod) {
	kept, surplus := r.divide()
	for _, pod := range surplus[:min(len(surplus), pods.Batch)] {
		// Without its finalizer it does not count as a failure.
		r.plan.Steps = append(r.plan.Steps, pods.Delete(source, r.job, pod, release(pod)))
	}
	if len(surplus) > 0 {
		return nil
	}
	busy := map[int]bool{}
	for _, pod := range kept {
		if busy[indexOf(pod)] = true; !tracked(pod) {
			r.plan.Do(ownership.AddFinalizer(cache.RefOf(pod), pod, batchv1.JobTrackingFinalizer))
		}
	}
	room := r.wanted() - len(kept)
	for _, pod := range r.pods {
		if terminating(pod) && r.waitsForTerminating() {
			busy[indexOf(pod)], room = true, room-1
		}
	}
	if room = min(room, pods.Batch); room <= 0 || r.attempts == nil && !r.rested(r.losingStreak()) {
		return nil
	}
	for !r.indexed() && len(created) < room {
		created = append(created, r.newPod(namer, ""))
	}
	for index := 0; len(created) < room && index < r.completions(); index = r.completed.skip(index + 1) {
		if a := r.attempts[index]; r.open(index) && !busy[index] && r.rested(a.total(), a.last) {
			created = append(created, r.newIndexedPod(namer, index))
		}
	}
	return created
}

// divide keeps the active pods that have come furthest, and only one for each open index.
func (r *run) divide() (kept, surplus []*corev1.Pod) {
	progress := func(pod *corev1.Pod) (steps int) {
		for _, reached := range []bool{pod.Spec.NodeName != "", pod.Status.Phase == corev1.PodRunning, pods.Ready(pod)} {
			if reached {
				steps++
			}
		}
		return steps
	}
	wanted, taken := r.wanted(), map[int]bool{}
	for _, pod := range slices.SortedStableFunc(slices.Values(r.active), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(progress(b), progress(a)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	}) {
		if index := indexOf(pod); len(kept) == wanted || r.indexed() && (taken[index] || !r.open(index)) {
			surplus = append(surplus, pod)
		} else {
			kept, taken[index] = append(kept, pod), true
		}
	}
	return kept, surplus
}

func (r *run) newPod(namer *ownership.Namer, infix string) *corev1.Pod {
	pod := pods.New(r.job, &r.job.Spec.Template)
	pod.GenerateName, pod.Name = namer.NextWith(infix)
	if !tracked(pod) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	return pod
}

func (r *run) newIndexedPod(namer *ownership.Namer, index int) *corev1.Pod {
	const key = batchv1.JobCompletionIndexAnnotation
	number := strconv.Itoa(index)
	pod := r.newPod(namer, "-"+number)
	pod.Spec.Hostname = r.job.Name + "-" + number
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, number)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, key, number)
	if a := r.attempts[index]; r.attempts != nil {
		pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.Itoa(a.failures)
		if a.ignored > 0 {
			pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.Itoa(a.ignored)
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, container := range containers {
			if !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == indexVariable }) {
				containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: indexVariable, ValueFrom: &corev1.EnvVarSource{
					FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: fmt.Sprintf("metadata.labels['%s']", key)},
				}})
			}
		}
	}
	return pod
}
