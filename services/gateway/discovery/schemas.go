package discovery

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

const kindExtension = "x-kubernetes-group-version-kind"

// What Kubernetes' Go types say about themselves.
type (
	named      interface{ OpenAPIModelName() string }
	documented interface{ SwaggerDoc() map[string]string }
	// scalar is a struct that is a string on the wire, such as a time.
	scalar interface {
		OpenAPISchemaType() []string
		OpenAPISchemaFormat() string
	}
	// either is a scalar that may also be a number.
	either interface{ OpenAPIV3OneOfTypes() []string }
)

// schemas collects the definitions of one OpenAPI document, by reflection on the Go types.
type schemas struct {
	v3          bool
	merging     *smd.Schema
	definitions map[string]*spec.Schema
	// err is the first type that could not be described.
	err error
}

func newSchemas(v3 bool) *schemas {
	s := &schemas{v3: v3, definitions: map[string]*spec.Schema{}}
	s.merging, s.err = mergingSchema()
	return s
}

// ofKind returns a reference to an object's definition, and marks that as the one for a kind.
func (s *schemas) ofKind(object runtime.Object, kind schema.GroupVersionKind) *spec.Schema {
	t := reflect.TypeOf(object).Elem()
	reference := s.of(t)
	if definition := s.definitions[nameOf(t)]; definition != nil {
		definition.AddExtension(kindExtension, []metav1.GroupVersionKind{metav1.GroupVersionKind(kind)})
	}
	return reference
}

// of returns the schema of a value. For a struct that is a reference.
func (s *schemas) of(t reflect.Type) *spec.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.String:
		return spec.StringProperty()
	case reflect.Bool:
		return spec.BoolProperty()
	case reflect.Int32:
		return spec.Int32Property()
	case reflect.Int64:
		return spec.Int64Property()
	case reflect.Float64:
		return spec.Float64Property()
	case reflect.Map:
		return spec.MapProperty(s.of(t.Elem()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return spec.StrFmtProperty("byte")
		}
		return spec.ArrayProperty(s.of(t.Elem()))
	default:
	}
	name := nameOf(t)
	if name == "" || t.Kind() != reflect.Struct {
		s.err = fmt.Errorf("the Go type %s has no OpenAPI schema", t)
		return &spec.Schema{}
	}
	if s.definitions[name] == nil {
		// It is listed before it is filled in, because a type may contain itself.
		s.definitions[name] = &spec.Schema{}
		s.define(s.definitions[name], t)
		annotate(s.definitions[name], name)
	}
	return s.reference(name)
}

func (s *schemas) reference(name string) *spec.Schema {
	if s.v3 {
		return spec.RefSchema("#/components/schemas/" + name)
	}
	return spec.RefSchema("#/definitions/" + name)
}

func (s *schemas) define(definition *spec.Schema, t reflect.Type) {
	definition.Description = docsOf(t)[""]
	value := reflect.New(t).Interface()
	if text, ok := value.(scalar); ok {
		definition.Format = text.OpenAPISchemaFormat()
		if choice, ok := value.(either); ok && s.v3 {
			for _, name := range choice.OpenAPIV3OneOfTypes() {
				definition.OneOf = append(definition.OneOf, *new(spec.Schema).Typed(name, ""))
			}
		} else {
			definition.Type = text.OpenAPISchemaType()
		}
		return
	}
	definition.Typed("object", "")
	merging, _ := s.merging.FindNamedType(nameOf(t))
	markMerging(definition, merging.Atom)
	s.addFields(definition, t, merging.Map)
}

// addFields describes a struct's fields. merging is nil for a type that cannot be applied.
func (s *schemas) addFields(definition *spec.Schema, t reflect.Type, merging *smd.Map) {
	docs := docsOf(t)
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			s.addFields(definition, field.Type, merging)
			continue
		}
		if name == "" || name == "-" {
			continue
		}
		property := s.of(field.Type)
		if s.v3 && property.Ref.String() != "" {
			// Version 3 ignores whatever stands beside a reference.
			property = spec.ComposedSchema(*property)
		}
		property.Description = docs[name]
		if strategy := field.Tag.Get("patchStrategy"); strategy != "" {
			property.AddExtension("x-kubernetes-patch-strategy", strategy)
		}
		if key := field.Tag.Get("patchMergeKey"); key != "" {
			property.AddExtension("x-kubernetes-patch-merge-key", key)
		}
		if merging != nil {
			known, _ := merging.FindField(name)
			markField(property, known.Type)
			if s.v3 {
				property.Default = known.Default
			}
		}
		if slices.Contains(requiredFields()[nameOf(t)], name) {
			definition.AddRequired(name)
		}
		definition.SetProperty(name, *property)
	}
}

func nameOf(t reflect.Type) string {
	if model, ok := reflect.TypeAssert[named](reflect.New(t)); ok {
		return model.OpenAPIModelName()
	}
	return ""
}

func docsOf(t reflect.Type) map[string]string {
	if model, ok := reflect.TypeAssert[documented](reflect.New(t)); ok {
		return model.SwaggerDoc()
	}
	return nil
}
