package differential

import (
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// schema is a type in the peer's OpenAPI document, which says what fields there are to mutate.
type schema struct {
	Ref                  string `json:"$ref"`
	AllOf                []*schema
	Type, Format         string
	Enum                 list
	Required             []string
	Properties           map[string]*schema
	Items                *schema
	AdditionalProperties *schema
	Kinds                []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	IntOrString          bool                      `json:"x-kubernetes-int-or-string"`

	// name is the last part of the name of a type that has one, such as PodSpec.
	name string
}

type schemas map[string]*schema

var documents sync.Map

// schemasAt returns the types of the group version that is served at root.
func schemasAt(root string) (schemas, error) {
	read, _ := documents.LoadOrStore(root, sync.OnceValues(func() (schemas, error) {
		document, err := fetch[struct{ Components struct{ Schemas schemas } }]("/openapi/v3" + root)
		for name, s := range document.Components.Schemas {
			s.name = name[strings.LastIndex(name, ".")+1:]
		}
		return document.Components.Schemas, err
	}))
	return read.(func() (schemas, error))()
}

func (all schemas) of(kind metav1.GroupVersionKind) *schema {
	for _, s := range all {
		if slices.Contains(s.Kinds, kind) {
			return s
		}
	}
	return nil
}

// resolve follows references. What has no schema gets an empty one.
func (all schemas) resolve(s *schema) *schema {
	switch {
	case s == nil:
		return &schema{}
	case s.Ref != "":
		return all[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	case len(s.AllOf) == 1 && s.Type == "":
		return all.resolve(s.AllOf[0])
	}
	return s
}

// scalars returns values for a field that is not an object or a list, the most plausible first.
func (s *schema) scalars() list {
	switch {
	case s.name == "Quantity":
		return list{"1", "-1"}
	case s.name == "MicroTime":
		return list{"2020-02-02T03:04:05.000006Z"}
	case s.Format == "date-time":
		return list{"2020-02-02T03:04:05Z"}
	case s.Format == "byte":
		return list{"eA=="}
	case s.name == "IntOrString", s.IntOrString:
		return list{1, "x", -1}
	case s.Type == "string":
		return append(slices.Clone(s.Enum), "x", "", malformed)
	case s.Type == "boolean":
		return list{true, false}
	case s.Type == "integer", s.Type == "number":
		return list{1, 0, -1}
	}
	return nil
}

// least returns a plausible value that has only the required fields.
func (all schemas) least(s *schema) any {
	switch s = all.resolve(s); {
	case s.scalars() != nil:
		return s.scalars()[0]
	case s.Type == "array":
		return list{all.least(s.Items)}
	}
	fields := object{}
	for _, name := range s.Required {
		fields[name] = all.least(s.Properties[name])
	}
	return fields
}
