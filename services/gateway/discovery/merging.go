package discovery

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// mergingSchema returns the schema by which server-side apply merges the built-in types.
// client-go keeps it private, but every value that it converts points to the whole of it.
func mergingSchema() (*smd.Schema, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{})
	value, err := applyconfigurations.NewTypeConverter(scheme).ObjectToTyped(&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}})
	if err != nil {
		return &smd.Schema{}, fmt.Errorf("reading client-go's schema of the built-in types: %w", err)
	}
	return value.Schema(), nil
}

// markField says how a field merges, which may differ from how its type does elsewhere.
func markField(property *spec.Schema, field smd.TypeRef) {
	markMerging(property, field.Inlined)
	if field.ElementRelationship != nil {
		mapType := "granular"
		if *field.ElementRelationship == smd.Atomic {
			mapType = "atomic"
		}
		property.AddExtension("x-kubernetes-map-type", mapType)
	}
}

func markMerging(target *spec.Schema, atom smd.Atom) {
	switch list := atom.List; {
	case atom.Map != nil && atom.Map.ElementRelationship == smd.Atomic:
		target.AddExtension("x-kubernetes-map-type", "atomic")
	case list == nil:
	case list.ElementRelationship != smd.Associative:
		target.AddExtension("x-kubernetes-list-type", "atomic")
	case len(list.Keys) == 0:
		target.AddExtension("x-kubernetes-list-type", "set")
	default:
		target.AddExtension("x-kubernetes-list-type", "map")
		target.AddExtension("x-kubernetes-list-map-keys", list.Keys)
	}
}
