package kinds

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// RuntimeClass names a way of running containers.
var RuntimeClass = define(Kind{
	GroupVersionKind: nodev1.SchemeGroupVersion.WithKind("RuntimeClass"),
	Plural:           "runtimeclasses",
	CreateOnUpdate:   true,
	VersionRequired:  true,
	Columns:          columns{nameColumn, text("Handler", "The runtime's name on a node."), ageColumn},
}, rules[nodev1.RuntimeClass]{
	list:           &nodev1.RuntimeClassList{},
	bareFinalizers: true,
	validate: func(at check.Field, c, old *nodev1.RuntimeClass) {
		at.Child("handler").Needs(c.Handler, validation.IsDNS1123Label)
		if old != nil {
			at.Child("handler").Immutable(c.Handler, old.Handler)
		}
		if c.Overhead != nil {
			podspec.ValidateOverhead(at.Child("overhead"), c.Overhead.PodFixed)
		}
		if s := c.Scheduling; s != nil {
			at.Child("scheduling", "nodeSelector").Labels(s.NodeSelector)
			podspec.ValidateTolerations(at.Child("scheduling", "tolerations"), s.Tolerations)
			seen := check.Unique[corev1.Toleration]{}
			for i, toleration := range s.Tolerations {
				toleration.TolerationSeconds = nil
				seen.Add(at.Child("scheduling", "tolerations").Index(i), toleration)
			}
		}
	},
	cells: func(c *nodev1.RuntimeClass) []any { return []any{c.Name, c.Handler, age(c)} },
})
