package pipeline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/kinds"
)

var bindingKind = &kinds.Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Binding"),
	New: func() kinds.Object {
		return &corev1.Binding{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"}}
	},
}

// Bind assigns a pod to a node, once.
func (tx *Tx) Bind(target Target, binding *corev1.Binding) error {
	if err := tx.authorize("create", target); err != nil {
		return err
	}
	if err := settleIdentity(target, binding); err != nil {
		return err
	}
	if faults := validateBinding(binding); len(faults) > 0 {
		return apierrors.NewInvalid(bindingKind.GroupKind(), target.Name, faults)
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
		return conflict(target, fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name))
	case pod.Spec.NodeName != "":
		return conflict(target, fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName))
	case len(pod.Spec.SchedulingGates) > 0:
		return conflict(target, fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name))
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

func validateBinding(binding *corev1.Binding) field.ErrorList {
	path := field.NewPath("target")
	faults := apivalidation.ValidateAnnotations(binding.Annotations, field.NewPath("metadata", "annotations"))
	if kind := binding.Target.Kind; kind != "" && kind != "Node" {
		faults = append(faults, field.NotSupported(path.Child("kind"), kind, []string{"Node", "<empty>"}))
	}
	if binding.Target.Name == "" {
		return append(faults, field.Required(path.Child("name"), ""))
	}
	for _, fault := range apivalidation.NameIsDNSSubdomain(binding.Target.Name, false) {
		faults = append(faults, field.Invalid(path.Child("name"), binding.Target.Name, fault))
	}
	return faults
}
