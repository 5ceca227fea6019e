package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/progress"
)

// patience is how long something may be on its way, for no known reason, before that is a problem.
const patience = time.Minute

const claimProtection = "kubernetes.io/pvc-protection"

// The cluster removes these finalizers itself, once whatever else there is to find has gone.
var ownFinalizers = []string{metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, "batch.kubernetes.io/job-tracking", claimProtection,
	"kubernetes.io/pv-protection", "customresourcecleanup.apiextensions.k8s.io"}

func heldByFinalizer(e *Evidence, object Object) []Finding {
	deleted := object.GetDeletionTimestamp()
	if deleted == nil || deleted.After(e.Now) {
		return nil
	}
	f := Finding{Layer: configuration, Reason: "HeldByFinalizer"}
	var foreign []string
	var steps []step
	for i, name := range slices.Backward(object.GetFinalizers()) {
		if path := fmt.Sprint("/metadata/finalizers/", i); !slices.Contains(ownFinalizers, name) {
			foreign, steps = append(foreign, name), append(steps, step{"test", path, name}, remove(path))
		}
	}
	users := e.usersOf(object)
	switch {
	case len(foreign) > 0:
		f.Message = fmt.Sprintf("It was deleted %s ago, and is held by the finalizer %s.", span(e.since(*deleted)), listed(foreign))
		f.Fix = advise("Run the controller that owns the finalizer. If there is none, remove it, which skips its clean-up:", patch(object, steps...))
	case len(users) > 0:
		f.Message = fmt.Sprintf("It was deleted %s ago, and the finalizer %s holds it while it is used by pod %s.", span(e.since(*deleted)), claimProtection, listed(users))
		f.Fix = advise("Delete the pods that use it, and the data goes with the claim:", kubectl(object.GetNamespace(), append([]string{"delete", "pod"}, users...)...))
	default:
		return nil
	}
	return []Finding{f}
}

// usersOf returns the pods that keep a claim from going.
func (e *Evidence) usersOf(object Object) (pods []string) {
	if !slices.Contains(object.GetFinalizers(), claimProtection) {
		return nil
	}
	for _, pod := range e.Placed.Items {
		if pod.Namespace == object.GetNamespace() && pod.DeletionTimestamp == nil && slices.Contains(ClaimsOf(pod), object.GetName()) {
			pods = append(pods, pod.Name)
		}
	}
	return pods
}

// fine ends the judging of an object with nothing to say.
var fine = []Finding{}

func beingDeleted(e *Evidence, object Object) []Finding {
	deleted := object.GetDeletionTimestamp()
	switch {
	case deleted == nil:
		return nil
	case e.since(*deleted) >= patience:
		return []Finding{{Layer: running, Reason: "Terminating", Symptom: true, Quote: e.lastWarning(object), Fix: describe(object),
			Message: fmt.Sprintf("It should have been gone %s ago.", span(e.since(*deleted)))}}
	case object.GetUID() != e.Asked && !strings.HasPrefix(Ref(object), "namespace/"):
		return fine
	}
	return []Finding{{Layer: running, Reason: "Terminating", Outlook: Underway, Symptom: true, Message: "It is being deleted."}}
}

// supersededPod keeps the faults of an earlier template from being held against the one that mends them.
func supersededPod(e *Evidence, pod *corev1.Pod) []Finding {
	workload, state := e.workloadOf(pod)
	_, ordered := workload.(*appsv1.StatefulSet)
	switch ready := podCondition(pod, corev1.PodReady); {
	case pod.Status.Phase == corev1.PodSucceeded, e.Incidental[pod.UID]:
		return fine
	case pod.UID == e.Asked:
		return nil
	case ended(pod) && e.ownerSettled(pod):
		return fine
	case !e.Superseded[pod.UID]:
		return nil
	case ordered && !state.Unseen && !replacesBrokenPods(workload) && ready.Status != corev1.ConditionTrue && e.since(pod.CreationTimestamp) > warmUp:
		return []Finding{{
			Layer: configuration, Reason: "RolloutBlocked",
			Message: fmt.Sprintf("It was made from an earlier template and is not ready, and %s replaces no pod until all are.", Ref(workload)),
			Fix:     advise("Delete it, and it comes back from the current template:", deletion(pod)),
		}}
	}
	return fine
}

// supersededOwner does the same for an old ReplicaSet, or a CronJob's earlier run.
func supersededOwner(e *Evidence, object Object) []Finding {
	if e.Superseded[object.GetUID()] && object.GetUID() != e.Asked {
		return fine
	}
	return nil
}

// ownerSettled reports whether what controls a pod has all that it wants.
func (e *Evidence) ownerSettled(pod *corev1.Pod) bool {
	owners := e.Owners[pod.UID]
	if len(owners) == 0 {
		return false
	}
	state, ok := progress.Of(owners[0])
	return ok && state.Lacks == ""
}

func pausedRollout(_ *Evidence, d *appsv1.Deployment) []Finding {
	state, _ := progress.Of(d)
	if !d.Spec.Paused || state.Unseen || d.Status.UpdatedReplicas >= state.Wanted && d.Status.Replicas <= state.Wanted {
		return nil
	}
	f := Finding{
		Layer: configuration, Reason: "RolloutPaused", Outlook: Hopeless, Message: fmt.Sprintf("Its rollout is paused: %s.", state.Lacks),
		Fix: advise("Resume it:", kubectl(d.Namespace, "rollout", "resume", Ref(d))),
	}
	// A paused Deployment is still scaled, which takes a moment.
	if d.Status.UpdatedReplicas > 0 && d.Status.UpdatedReplicas == d.Status.Replicas {
		return nil
	}
	return []Finding{f}
}

func evicted(e *Evidence, pod *corev1.Pod) []Finding {
	if pod.Status.Phase != corev1.PodFailed || pod.Status.Reason == "" {
		return nil
	}
	f := Finding{Layer: running, Reason: pod.Status.Reason, Message: "Its node ended the pod.", Quote: quote(pod.Status.Message), Fix: e.edit(pod, "Correct what that names")}
	if strings.HasPrefix(f.Reason, "OutOf") || f.Reason == "NodeAffinity" || f.Reason == "NodePorts" {
		f.Layer, f.Message = scheduling, fmt.Sprintf("The node %s would not take the pod.", pod.Spec.NodeName)
	}
	return []Finding{f}
}
