package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

func validateScheduling(at check.Field, spec *corev1.PodSpec) {
	at.Child("nodeName").Optional(spec.NodeName, validation.IsDNS1123Subdomain)
	at.Child("priorityClassName").Optional(spec.PriorityClassName, validation.IsDNS1123Subdomain)
	check.RequiredOneOf(at.Child("preemptionPolicy"), spec.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	at.Child("nodeSelector").Labels(spec.NodeSelector)
	if spec.Affinity != nil {
		validateAffinity(at.Child("affinity"), spec.Affinity)
	}
	ValidateTolerations(at.Child("tolerations"), spec.Tolerations)
	validateSpreading(at.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	gates := check.Unique[string]{}
	for i, gate := range spec.SchedulingGates {
		at := at.Child("schedulingGates").Index(i)
		at.QualifiedName(gate.Name)
		gates.Add(at, gate.Name)
	}
}

// ValidateEffect checks the effect of a taint, or of a toleration that names one.
func ValidateEffect(at check.Field, effect corev1.TaintEffect) {
	check.RequiredOneOf(at, &effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

// ValidateTolerations checks a list of tolerations.
func ValidateTolerations(at check.Field, tolerations []corev1.Toleration) {
	for i, t := range tolerations {
		at := at.Index(i)
		at.Child("key").Optional(t.Key, content.IsLabelKey)
		operator := at.Child("operator")
		if t.Key == "" && t.Operator != corev1.TolerationOpExists {
			operator.Invalid(t.Operator, "must be Exists when there is no key")
		}
		switch t.Operator {
		case corev1.TolerationOpEqual, "":
			operator.LabelValue(t.Value)
		case corev1.TolerationOpExists:
			if t.Value != "" {
				operator.Invalid(t.Value, "Exists takes no value")
			}
		default:
			check.OneOf(operator, &t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)
		}
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			at.Child("effect").Invalid(t.Effect, "must be NoExecute when tolerationSeconds is set")
		}
		if t.Effect != "" {
			ValidateEffect(at.Child("effect"), t.Effect)
		}
	}
}

func validateSpreading(at check.Field, constraints []corev1.TopologySpreadConstraint) {
	for i, c := range constraints {
		at := at.Index(i)
		check.Positive(at.Child("maxSkew"), &c.MaxSkew)
		at.Child("topologyKey").Present(c.TopologyKey)
		check.OneOf(at.Child("whenUnsatisfiable"), &c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if slices.ContainsFunc(constraints[i+1:], func(later corev1.TopologySpreadConstraint) bool {
			return later.TopologyKey == c.TopologyKey && later.WhenUnsatisfiable == c.WhenUnsatisfiable
		}) {
			at.Child("{topologyKey, whenUnsatisfiable}").Duplicate(fmt.Sprintf("{%s, %s}", c.TopologyKey, c.WhenUnsatisfiable))
		}
		check.Positive(at.Child("minDomains"), c.MinDomains)
		if c.MinDomains != nil && c.WhenUnsatisfiable != corev1.DoNotSchedule {
			at.Child("minDomains").Invalid(*c.MinDomains, "needs whenUnsatisfiable to be DoNotSchedule")
		}
		check.OneOf(at.Child("nodeAffinityPolicy"), c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		check.OneOf(at.Child("nodeTaintsPolicy"), c.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		at.Child("labelSelector").Selector(c.LabelSelector)
		validateLabelKeys(at, c.LabelSelector, c.MatchLabelKeys, nil)
	}
}
