package kinds

import (
	"cmp"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// PodDisruptionBudget bounds how many of a set of pods may be evicted at once.
var PodDisruptionBudget = define(Kind{
	GroupVersionKind: policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	Plural:           "poddisruptionbudgets",
	ShortNames:       []string{"pdb"},
	Namespaced:       true,
	VersionRequired:  true,
	Columns: columns{
		nameColumn,
		text("Min Available", "How many pods must stay available."),
		text("Max Unavailable", "How many pods may be unavailable."),
		integer("Allowed Disruptions", "How many pods can be evicted now."),
		ageColumn,
	},
}, rules[policyv1.PodDisruptionBudget]{
	list:           &policyv1.PodDisruptionBudgetList{},
	name:           nameIsPathSegment,
	bareFinalizers: true,
	prepare: func(b, old *policyv1.PodDisruptionBudget) {
		b.Status = ptr.Deref(old, policyv1.PodDisruptionBudget{}).Status
	},
	validate: validateBudget,
	parts: map[string]part[policyv1.PodDisruptionBudget]{
		"status": {func(b, old *policyv1.PodDisruptionBudget) { b.Spec = old.Spec }, func(at check.Field, b, _ *policyv1.PodDisruptionBudget) {
			at, s := at.Child("status"), &b.Status
			at.Child("conditions").Conditions(s.Conditions)
			validateCounts(at, map[string]int32{
				"disruptionsAllowed": s.DisruptionsAllowed, "currentHealthy": s.CurrentHealthy,
				"desiredHealthy": s.DesiredHealthy, "expectedPods": s.ExpectedPods,
			})
		}},
	},
	changed: func(b, old *policyv1.PodDisruptionBudget) bool { return check.Differ(b.Spec, old.Spec) },
	cells: func(b *policyv1.PodDisruptionBudget) []any {
		absent := new(intstr.FromString("N/A"))
		return []any{
			b.Name, cmp.Or(b.Spec.MinAvailable, absent).String(), cmp.Or(b.Spec.MaxUnavailable, absent).String(),
			int64(b.Status.DisruptionsAllowed), age(b),
		}
	},
})

func validateBudget(at check.Field, b, _ *policyv1.PodDisruptionBudget) {
	at, spec := at.Child("spec"), &b.Spec
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		at.Invalid(field.OmitValueType{}, "minAvailable and maxUnavailable cannot be both set")
	}
	if spec.MinAvailable != nil {
		validatePortion(at.Child("minAvailable"), spec.MinAvailable)
	}
	if spec.MaxUnavailable != nil {
		validatePortion(at.Child("maxUnavailable"), spec.MaxUnavailable)
	}
	at.Child("selector").Selector(spec.Selector)
	check.OneOf(at.Child("unhealthyPodEvictionPolicy"), spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
}
