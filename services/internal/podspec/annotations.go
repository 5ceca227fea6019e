package podspec

import (
	"encoding/json"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
)

// ValidateAnnotations checks the annotations that have a meaning on a pod.
func ValidateAnnotations(at check.Field, annotations map[string]string, spec *corev1.PodSpec) {
	for key, value := range check.Sorted(annotations) {
		switch key {
		case corev1.MirrorPodAnnotationKey:
			if spec.NodeName == "" {
				at.Key(key).Invalid(value, "a mirror pod needs spec.nodeName")
			}
		case corev1.PodDeletionCost:
			_, err := strconv.ParseInt(value, 10, 32)
			if err != nil || value != "0" && strings.ContainsAny(value[:1], "+0") {
				at.Key(key).Invalid(value, "must be a 32-bit integer, without a plus sign or leading zeros")
			}
		case corev1.TolerationsAnnotationKey:
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(value), &tolerations); err != nil && value != "" {
				at.Invalid(key, err.Error())
			} else {
				ValidateTolerations(at.Child(key), tolerations)
			}
		default:
			validateProfileAnnotation(at, key, value, spec)
		}
	}
}

// validateAnnotationUpdate refuses a change to the annotations that a node has already acted on.
func validateAnnotationUpdate(at check.Field, annotations, old map[string]string) {
	for _, side := range []map[string]string{old, annotations} {
		for key := range check.Sorted(side) {
			now, has := annotations[key]
			before, had := old[key]
			if (has != had || now != before) && (key == corev1.MirrorPodAnnotationKey || strings.HasPrefix(key, appArmorPrefix)) {
				at.Key(key).Forbidden("cannot be added, changed or removed once the pod exists")
			}
		}
	}
}
