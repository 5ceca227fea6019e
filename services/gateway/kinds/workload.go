package kinds

import (
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// This file holds what the kinds that keep replicas of a pod running have in common.

var (
	containersColumn = wide(text("Containers", "The names of the containers in the pod template."))
	imagesColumn     = wide(text("Images", "The images of those containers."))
	selectorColumn   = wide(text("Selector", "The labels of the pods that belong to the object."))
)

func namesAndImages(template *corev1.PodTemplateSpec) (string, string) {
	var names, images []string
	for _, c := range template.Spec.Containers {
		names, images = append(names, c.Name), append(images, c.Image)
	}
	return strings.Join(names, ","), strings.Join(images, ",")
}

// validateReplicated checks the selector and the template in a workload's spec.
func validateReplicated(at check.Field, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	validateSelector(at.Child("selector"), selector)
	if selector == nil {
		at.Child("selector").Required("")
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		at.Child("selector").Invalid(selector, "is not a valid label selector")
		return
	}
	validateSelected(at.Child("template"), parsed, template)
	validateLasting(at.Child("template"), template)
}

func validateSelector(at check.Field, selector *metav1.LabelSelector) {
	at.Selector(selector)
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		at.Invalid(selector, "must not be empty, or it would select every pod")
	}
}

func validateSelected(at check.Field, selector labels.Selector, template *corev1.PodTemplateSpec) {
	if !selector.Matches(labels.Set(template.Labels)) {
		at.Child("metadata", "labels").Invalid(template.Labels, "`selector` does not match template `labels`")
	}
}

// validateLasting checks the template of pods that are meant to keep running.
func validateLasting(at check.Field, template *corev1.PodTemplateSpec) {
	podspec.ValidateTemplate(at, template)
	check.OneOf(at.Child("spec", "restartPolicy"), &template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		at.Child("spec", "activeDeadlineSeconds").Forbidden("replicas run without a deadline")
	}
}

// templateWarnings returns the warnings rule of a kind that has a pod template. It is silent about
// a template that an update leaves as it was.
func templateWarnings[T any](prefix string, template func(*T) *corev1.PodTemplateSpec) func(object, old *T) []string {
	return func(object, old *T) []string {
		if template(object) == nil || old != nil && !check.Differ(template(object), template(old)) {
			return nil
		}
		warnings := podspec.Warnings(prefix, template(object))
		// A template below spec is a workload's, whose pods are named after it.
		if named, ok := any(object).(metav1.Object); ok && old == nil && strings.HasPrefix(prefix, "spec.") {
			warnings = append(warnings, hostNameWarnings(named)...)
		}
		return warnings
	}
}

func hostNameWarnings(object metav1.Object) []string {
	if len(validation.IsDNS1123Label(object.GetName())) == 0 {
		return nil
	}
	return []string{"metadata.name: becomes part of a pod's host name, so it is best kept to 63 characters and no dots"}
}

// validateAmount checks a number of pods or a percentage, and returns it without its unit.
func validateAmount(at check.Field, amount *intstr.IntOrString) int {
	if amount.Type == intstr.String {
		at.Format(amount.StrVal, validation.IsValidPercent)
	}
	check.NotNegative(at, &amount.IntVal)
	if value, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, false); err == nil {
		return value
	}
	return amount.IntValue()
}

// validatePortion is validateAmount for an amount that cannot be more than all the pods.
func validatePortion(at check.Field, amount *intstr.IntOrString) int {
	value := validateAmount(at, amount)
	if value > 100 && amount.Type == intstr.String {
		at.Invalid(amount, "must not be greater than 100%")
	}
	return value
}

func validateCounts(at check.Field, counts map[string]int32) {
	for name, count := range check.Sorted(counts) {
		check.NotNegative(at.Child(name), &count)
	}
}

func validateCollisions(at check.Field, count, old *int32) {
	check.NotNegative(at, count)
	if old != nil && ptr.Deref(count, -1) < *old {
		at.Invalid(count, "cannot go down")
	}
}

// validateReplicaCounts checks the counts that every workload's status has.
func validateReplicaCounts(at check.Field, replicas, ready, available int32) {
	check.NotNegative(at.Child("replicas"), &replicas)
	validateShare(at.Child("readyReplicas"), ready, replicas, "replicas")
	validateShare(at.Child("availableReplicas"), available, replicas, "replicas")
	validateShare(at.Child("availableReplicas"), available, ready, "readyReplicas")
}

func validateShare(at check.Field, share, total int32, totalName string) {
	check.NotNegative(at, &share)
	if share > total {
		at.Invalid(share, "cannot be greater than status."+totalName)
	}
}

func scaleOf(meta *metav1.ObjectMeta, wanted, current int32, selector *metav1.LabelSelector) (*autoscalingv1.Scale, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("reading the selector of %s: %v", meta.Name, err))
	}
	return &autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: autoscalingv1.SchemeGroupVersion.String(), Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{
			Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID,
			ResourceVersion: meta.ResourceVersion, CreationTimestamp: meta.CreationTimestamp,
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: wanted},
		Status: autoscalingv1.ScaleStatus{Replicas: current, Selector: parsed.String()},
	}, nil
}
