package pods

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	// Batch is the most pods that one plan creates or deletes. Their changes bring the next plan.
	Batch = 100
	// ReplicaFailure is the condition of a workload whose pods are refused.
	ReplicaFailure = "ReplicaFailure"
	// FailedCreate is the reason of that condition, and of its Event.
	FailedCreate = "FailedCreate"
)

// New returns a pod of owner's that has yet to be named.
func New(owner cache.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		OwnerReferences: []metav1.OwnerReference{ownership.Reference(owner)},
	}}
}

// Create makes a pod that has a generated name. failure returns the write, if one is needed, that
// puts a refusal in the owner's status.
func Create(source events.Source, owner cache.Object, pod *corev1.Pod, failure func(why string) []client.Write) reconcile.Step {
	return reconcile.Step{
		Writes: []client.Write{client.Create(pod), source.Normal(owner, "SuccessfulCreate", "Created pod: %s", pod.Name)},
		Refused: func(refusal error) []client.Write {
			// Each attempt has another name. Without it they are one Event that counts up.
			why := strings.ReplaceAll(refusal.Error(), pod.Name, pod.GenerateName)
			return append(failure(why), source.Warning(owner, FailedCreate, "Error creating: %s", why))
		},
	}
}

// Delete deletes a pod, in one transaction with the writes that must come first.
func Delete(source events.Source, owner cache.Object, pod *corev1.Pod, first ...client.Write) reconcile.Step {
	return reconcile.Step{
		Writes: append(first, ownership.Delete(pod), source.Normal(owner, "SuccessfulDelete", "Deleted pod: %s", pod.Name)),
		Refused: func(refusal error) []client.Write {
			return []client.Write{source.Warning(owner, "FailedDelete", "Error deleting: %v", refusal)}
		},
	}
}
