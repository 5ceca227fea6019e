package kinds

import (
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/kinds/check"
	"wherry.dev/wherry/services/gateway/kinds/podspec"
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
	at.Child("selector").Selector(selector)
	if selector == nil {
		at.Child("selector").Required("")
	} else if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		at.Child("selector").Invalid(selector, "must not be empty, or it would select every pod")
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		at.Child("selector").Invalid(selector, "is not a valid label selector")
		return
	}
	at = at.Child("template")
	if !parsed.Matches(labels.Set(template.Labels)) {
		at.Child("metadata", "labels").Invalid(template.Labels, "`selector` does not match template `labels`")
	}
	podspec.ValidateTemplate(at, template)
	check.OneOf(at.Child("spec", "restartPolicy"), &template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		at.Child("spec", "activeDeadlineSeconds").Forbidden("replicas run without a deadline")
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
