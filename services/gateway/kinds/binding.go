package kinds

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Binding assigns a pod to a node.
var Binding = question(corev1.SchemeGroupVersion.WithKind("Binding"), "bindings", true, func(at check.Field, b *corev1.Binding) {
	at.Child("metadata", "annotations").Annotations(b.Annotations)
	if b.Target.Kind != "" {
		check.OneOf(at.Child("target", "kind"), &b.Target.Kind, "Node")
	}
	if name := at.Child("target", "name"); name.Present(b.Target.Name) {
		name.DNSSubdomain(b.Target.Name)
	}
})

// Eviction is the body of a pod's eviction subresource.
var Eviction = question(policyv1.SchemeGroupVersion.WithKind("Eviction"), "", true, func(at check.Field, e *policyv1.Eviction) {
	if o := e.DeleteOptions; o != nil && ptr.Deref(o.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		at.Child("deleteOptions", "ignoreStoreReadErrorWithClusterBreakingPotential").Invalid(true, "cannot be set in an eviction")
	}
})
