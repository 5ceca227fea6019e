package discovery

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"wherry.dev/wherry/services/gateway/kinds"
)

var (
	typeMetaType   = reflect.TypeFor[metav1.TypeMeta]()
	objectMetaType = reflect.TypeFor[metav1.ObjectMeta]()
)

// MetadataSchemas returns the definitions that a CustomSchema refers to, in OpenAPI v3.
func MetadataSchemas() map[string]*spec.Schema {
	s := newSchemas(true)
	s.of(objectMetaType)
	return s.definitions
}

// CustomSchema returns the name and the definition of a custom kind.
func CustomSchema(kind *kinds.Kind, v3 bool) (string, *spec.Schema) {
	s := &schemas{v3: v3}
	definition := kind.Custom.OpenAPI(v3)
	if !v3 && isOpen(definition) {
		definition = new(spec.Schema).Typed("object", "")
	} else {
		s.completeResources(definition, true)
	}
	return s.named(kind, kind.Kind, definition), definition
}

// named marks a definition as that of a kind, or of its list, and returns its name.
func (*schemas) named(kind *kinds.Kind, name string, definition *spec.Schema) string {
	definition.AddExtension(kindExtension, []any{map[string]any{"group": kind.Group, "version": kind.Version, "kind": name}})
	domain := strings.Split(kind.Group, ".")
	slices.Reverse(domain)
	return strings.Join(append(domain, kind.Version, name), ".")
}

// completeResources adds apiVersion, kind and metadata to the root, and to each embedded resource.
func (s *schemas) completeResources(definition *spec.Schema, root bool) {
	for name, property := range definition.Properties {
		s.completeResources(&property, false)
		definition.Properties[name] = property
	}
	if items := definition.Items; items != nil && items.Schema != nil {
		s.completeResources(items.Schema, false)
	}
	if values := definition.AdditionalProperties; values != nil && values.Schema != nil {
		s.completeResources(values.Schema, false)
	}
	embedded, _ := definition.Extensions.GetBool("x-kubernetes-embedded-resource")
	if (root || embedded) && (s.v3 || !isOpen(definition)) {
		s.addHeader(definition, objectMetaType, metav1.PartialObjectMetadata{})
	}
}

// isOpen reports whether an object may have any field. In version 2 it must then list none, which kubectl
// would take to mean that there are no others.
func isOpen(definition *spec.Schema) bool {
	open, _ := definition.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return open
}

// addHeader describes the metadata as a field of like.
func (s *schemas) addHeader(definition *spec.Schema, metadata reflect.Type, like documented) {
	for _, name := range []string{"apiVersion", "kind"} {
		definition.SetProperty(name, *spec.StringProperty().WithDescription(docsOf(typeMetaType)[name]))
	}
	reference := s.reference(nameOf(metadata))
	if s.v3 {
		reference = spec.ComposedSchema(*reference)
	}
	definition.SetProperty("metadata", *reference.WithDescription(like.SwaggerDoc()["metadata"]))
}

// ofCustom defines a custom kind and its list, and returns references to them.
func (s *schemas) ofCustom(kind *kinds.Kind) (object, list *spec.Schema) {
	listMetaType := reflect.TypeFor[metav1.ListMeta]()
	s.of(objectMetaType)
	s.of(listMetaType)
	name, definition := CustomSchema(kind, s.v3)
	s.definitions[name], object = definition, s.reference(name)

	items := new(spec.Schema).Typed("object", "").WithRequired("items").SetProperty("items", *spec.ArrayProperty(object))
	s.addHeader(items, listMetaType, metav1.PartialObjectMetadataList{})
	name = s.named(kind, kind.NewList().GetObjectKind().GroupVersionKind().Kind, items)
	s.definitions[name] = items
	return object, s.reference(name)
}
