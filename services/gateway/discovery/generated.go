package discovery

import (
	"maps"
	"strings"
	"sync"

	definitionschemas "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	registrationschemas "k8s.io/kube-aggregator/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// generated has the schemas of the types of CustomResourceDefinition and APIService. These live
// outside k8s.io/api, and their Go types say nothing of themselves.
var generated = sync.OnceValue(func() map[string]spec.Schema {
	all := map[string]spec.Schema{}
	for _, source := range []common.GetOpenAPIDefinitions{definitionschemas.GetOpenAPIDefinitions, registrationschemas.GetOpenAPIDefinitions} {
		for name, definition := range source(func(string) spec.Ref { return spec.Ref{} }) {
			if !strings.HasPrefix(name, "io.k8s.api.") && !strings.HasPrefix(name, "io.k8s.apimachinery.") && !strings.Contains(name, "beta") {
				all[name] = definition.Schema
			}
		}
	}
	return all
})

// annotate adds to a definition what reflection cannot see, if its type is one of those.
func annotate(definition *spec.Schema, name string) {
	known, ok := generated()[name]
	if !ok {
		return
	}
	definition.Description, definition.Required = known.Description, known.Required
	for field, property := range definition.Properties {
		property.Description, property.Extensions = known.Properties[field].Description, maps.Clone(known.Properties[field].Extensions)
		definition.Properties[field] = property
	}
}
