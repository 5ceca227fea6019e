package kinds

import (
	resourcev1 "k8s.io/api/resource/v1"

	"wherry.dev/wherry/services/gateway/kinds/devicespec"
	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// ResourceClaimTemplate gives each pod that names it a ResourceClaim of its own.
var ResourceClaimTemplate = define(Kind{
	GroupVersionKind: resourcev1.SchemeGroupVersion.WithKind("ResourceClaimTemplate"),
	Plural:           "resourceclaimtemplates",
	Namespaced:       true,
	ReturnDeleted:    true,
	Columns:          columns{nameColumn, ageColumn},
}, rules[resourcev1.ResourceClaimTemplate]{
	list:     &resourcev1.ResourceClaimTemplateList{},
	defaults: func(t *resourcev1.ResourceClaimTemplate) { devicespec.DefaultClaim(&t.Spec.Spec) },
	prepare:  func(t, _ *resourcev1.ResourceClaimTemplate) { devicespec.DropGated(&t.Spec.Spec) },
	validate: func(at check.Field, t, old *resourcev1.ResourceClaimTemplate) {
		podspec.ValidateClaimMetadata(at.Child("spec", "metadata"), &t.Spec.ObjectMeta)
		devicespec.ValidateClaim(at.Child("spec", "spec"), &t.Spec.Spec)
		if old != nil {
			at.Child("spec").Immutable(t.Spec, old.Spec)
		}
	},
	cells: func(t *resourcev1.ResourceClaimTemplate) []any { return []any{t.Name, age(t)} },
})
