package custom

import (
	"fmt"
	"log/slog"
	"maps"
	"sync"

	openapiv2 "k8s.io/apiextensions-apiserver/pkg/controller/openapi/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"wherry.dev/wherry/services/gateway/discovery"
)

// OpenAPI implements kinds.Custom.
func (v *servedVersion) OpenAPI(v3 bool) *spec.Schema {
	structural := v.structural.DeepCopy().Unfold()
	if !v3 {
		structural = openapiv2.ToStructuralOpenAPIV2(structural)
	}
	return structural.ToKubeOpenAPI()
}

// mergeTypes falls back on treating every list as a whole, if a schema cannot say how to merge.
func (r *resource) mergeTypes() managedfields.TypeConverter {
	definitions := maps.Clone(metadataSchemas())
	for _, v := range r.versions {
		name, schema := discovery.CustomSchema(v.kind, true)
		definitions[name] = schema
	}
	types, err := managedfields.NewTypeConverter(definitions, r.definition.Spec.PreserveUnknownFields)
	if err != nil {
		slog.Warn("server-side apply will replace this resource's lists whole", "resource", r.definition.Name, "error", err)
		types = managedfields.NewDeducedTypeConverter()
	}
	return converter{types}
}

var metadataSchemas = sync.OnceValue(discovery.MetadataSchemas)

// converter shows the library an Object as plain maps.
type converter struct{ managedfields.TypeConverter }

func (c converter) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	if o, ok := object.(*Object); ok {
		whole, err := o.whole()
		if err != nil {
			return nil, fmt.Errorf("reading the metadata of a %s: %w", o.Kind, err)
		}
		if metadata, _ := whole["metadata"].(map[string]any); len(metadata) == 0 {
			delete(whole, "metadata")
		}
		object = &unstructured.Unstructured{Object: whole}
	}
	return c.TypeConverter.ObjectToTyped(object, options...)
}
