package pipeline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/kinds"
)

// Bind assigns a pod to a node, once.
func (tx *Tx) Bind(target Target, binding *corev1.Binding) error {
	if err := tx.authorize("create", target); err != nil {
		return err
	}
	if err := settleIdentity(target, binding); err != nil {
		return err
	}
	binding = binding.DeepCopy()
	attempt := Writing(target, binding, nil)
	if err := tx.pipeline.Admission.Mutate(tx, attempt); err != nil {
		return err
	}
	if faults := kinds.Binding.Validate(binding, nil, ""); len(faults) > 0 {
		return apierrors.NewInvalid(kinds.Binding.GroupKind(), target.Name, faults)
	}
	if err := tx.pipeline.Admission.Validate(tx, attempt); err != nil {
		return err
	}
	old, err := tx.existing(target)
	if err != nil {
		return err
	}
	if err := checkVersion(target, binding, old); err != nil {
		return err
	}
	pod, _ := clone(old).(*corev1.Pod)
	switch {
	case pod.DeletionTimestamp != nil:
		return unbindable(pod, fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name))
	case pod.Spec.NodeName != "":
		return unbindable(pod, fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName))
	case len(pod.Spec.SchedulingGates) > 0:
		return unbindable(pod, fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name))
	}

	pod.Spec.NodeName, pod.Status.NominatedNodeName = binding.Target.Name, ""
	for name, value := range binding.Annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, name, value)
	}
	pod.Status.Conditions = append(
		slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }),
		corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now().Rfc3339Copy()})
	_, err = tx.put(target, pod, old)
	return err
}

func unbindable(pod *corev1.Pod, why error) error {
	return apierrors.NewConflict(corev1.Resource("pods/binding"), pod.Name, why)
}
