package podspec

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// frozen begins with the words that clients match on.
const frozen = "pod updates may not change fields other than the containers' images, a shorter " +
	"activeDeadlineSeconds, added tolerations and removed schedulingGates; replace the pod instead"

// ValidateUpdate checks a change to a pod that exists.
func ValidateUpdate(at check.Field, pod, old *corev1.Pod) {
	validatePod(at, pod)
	validateAnnotationUpdate(at.Child("metadata", "annotations"), pod.Annotations, old.Annotations)
	at = at.Child("spec")
	// Each step puts back what it has judged, so any difference that remains is forbidden.
	spec, was := pod.Spec.DeepCopy(), &old.Spec
	if !revertImages(at.Child(mainList), spec.Containers, was.Containers) ||
		!revertImages(at.Child(initList), spec.InitContainers, was.InitContainers) ||
		!revertDeadline(at.Child("activeDeadlineSeconds"), spec, was) {
		return
	}
	revertTolerations(at.Child("tolerations"), spec, was)
	revertGates(at.Child("schedulingGates"), spec, was)
	if len(was.SchedulingGates) > 0 {
		revertNodeChoice(at, spec, was)
	}
	if !equality.Semantic.DeepEqual(spec, was) {
		at.Forbidden(frozen)
	}
}

func revertImages(at check.Field, containers, old []corev1.Container) (ok bool) {
	if len(containers) != len(old) {
		at.Forbidden("pod updates may not add or remove containers")
		return false
	}
	for i := range containers {
		containers[i].Image = old[i].Image
	}
	return true
}

func revertDeadline(at check.Field, spec, old *corev1.PodSpec) (ok bool) {
	deadline, was := spec.ActiveDeadlineSeconds, old.ActiveDeadlineSeconds
	spec.ActiveDeadlineSeconds = was
	if deadline == nil && was != nil {
		at.Invalid(nil, "cannot be removed")
		return true
	}
	return at.Passes(func() { check.Between(at, deadline, 0, ptr.Deref(was, math.MaxInt32)) })
}

func revertTolerations(at check.Field, spec, old *corev1.PodSpec) {
	for _, was := range old.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&was) }) {
			at.Forbidden("of an existing toleration, only tolerationSeconds can change")
		}
	}
	spec.Tolerations = old.Tolerations
}

func revertGates(at check.Field, spec, old *corev1.PodSpec) {
	for i, gate := range spec.SchedulingGates {
		if !slices.Contains(old.SchedulingGates, gate) {
			at.Index(i).Child("name").Forbidden("gates can only be removed")
		}
	}
	spec.SchedulingGates = old.SchedulingGates
}

// revertNodeChoice lets a pod that is still gated narrow the nodes that it can go to.
func revertNodeChoice(at check.Field, spec, old *corev1.PodSpec) {
	for key, value := range old.NodeSelector {
		if now, found := spec.NodeSelector[key]; !found || now != value {
			at.Child("nodeSelector").Invalid(spec.NodeSelector, "can only be added to")
		}
	}
	spec.NodeSelector = old.NodeSelector

	affinity, was := ptr.Deref(spec.Affinity, corev1.Affinity{}), ptr.Deref(old.Affinity, corev1.Affinity{})
	validateNarrower(at.Child("affinity", "nodeAffinity", requiredTerms, "nodeSelectorTerms"), nodeTerms(affinity), nodeTerms(was))
	affinity.NodeAffinity = was.NodeAffinity
	if equality.Semantic.DeepEqual(affinity, was) {
		spec.Affinity = old.Affinity
	}
}

func nodeTerms(affinity corev1.Affinity) []corev1.NodeSelectorTerm {
	if a := affinity.NodeAffinity; a != nil && a.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func validateNarrower(at check.Field, terms, old []corev1.NodeSelectorTerm) {
	if len(old) > 0 && len(terms) != len(old) {
		at.Invalid(terms, "terms cannot be added or removed")
		return
	}
	extends := func(now, was []corev1.NodeSelectorRequirement) bool {
		return len(now) >= len(was) && equality.Semantic.DeepEqual(now[:len(was)], was)
	}
	for i, was := range old {
		// An empty term matches no node, so adding to it would widen the choice.
		widened := len(was.MatchExpressions)+len(was.MatchFields) == 0 && len(terms[i].MatchExpressions)+len(terms[i].MatchFields) > 0
		if widened || !extends(terms[i].MatchExpressions, was.MatchExpressions) || !extends(terms[i].MatchFields, was.MatchFields) {
			at.Index(i).Invalid(terms[i], "can only be added to")
		}
	}
}
