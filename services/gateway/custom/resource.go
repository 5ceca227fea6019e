package custom

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/version"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/webhook"
)

type definition = apiextensionsv1.CustomResourceDefinition

// resource is one generation of a definition, made ready to serve.
type resource struct {
	definition *definition
	names      apiextensionsv1.CustomResourceDefinitionNames
	webhooks   *webhook.Caller
	// versions has the stored one first.
	versions []*servedVersion
	types    func() managedfields.TypeConverter
	derived  sync.Map
}

// servedVersion is one version of a resource. What is costly is made on first use.
type servedVersion struct {
	*resource
	spec       apiextensionsv1.CustomResourceDefinitionVersion
	kind       *kinds.Kind
	structural *structuralschema.Structural
	validators func() (validators, error)
}

// compile makes the kinds of a valid definition, under the names that it has been granted.
func compile(d *definition, names apiextensionsv1.CustomResourceDefinitionNames, webhooks *webhook.Caller) (*resource, error) {
	r := &resource{definition: d, names: names, webhooks: webhooks}
	r.types = sync.OnceValue(r.mergeTypes)
	for _, spec := range d.Spec.Versions {
		v := &servedVersion{resource: r, spec: spec}
		properties, err := v.properties()
		if err == nil {
			v.structural, err = structuralschema.NewStructural(properties)
		}
		if err == nil {
			err = defaulting.PruneDefaults(v.structural)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the schema of %s in version %s: %w", d.Name, spec.Name, err)
		}
		v.validators = sync.OnceValues(v.newValidators)
		v.kind = v.newKind()
		r.versions = append(r.versions, v)
	}
	slices.SortStableFunc(r.versions, func(a, b *servedVersion) int {
		switch {
		case a.spec.Storage:
			return -1
		case b.spec.Storage:
			return 1
		}
		return version.CompareKubeAwareVersionStrings(b.spec.Name, a.spec.Name)
	})
	return r, nil
}

// properties returns the schema in the form that the libraries take.
func (v *servedVersion) properties() (*apiextensions.JSONSchemaProps, error) {
	converted := &apiextensions.JSONSchemaProps{}
	if v.spec.Schema == nil || v.spec.Schema.OpenAPIV3Schema == nil {
		return &apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}, nil
	}
	return converted, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.spec.Schema.OpenAPIV3Schema, converted, nil)
}

func (v *servedVersion) apiVersion() string { return v.definition.Spec.Group + "/" + v.spec.Name }

func (v *servedVersion) hasStatus() bool {
	return v.spec.Subresources != nil && v.spec.Subresources.Status != nil
}

func (v *servedVersion) scalePaths() *apiextensionsv1.CustomResourceSubresourceScale {
	if v.spec.Subresources == nil {
		return nil
	}
	return v.spec.Subresources.Scale
}

func (v *servedVersion) newKind() *kinds.Kind {
	names := v.names
	kind := &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: v.definition.Spec.Group, Version: v.spec.Name, Kind: names.Kind},
		Plural:           names.Plural, Singular: names.Singular, ShortNames: names.ShortNames, Categories: names.Categories,
		Namespaced:      v.definition.Spec.Scope == apiextensionsv1.NamespaceScoped,
		VersionRequired: true,
		StatusAlone:     true,
		Custom:          v,
		New: func() kinds.Object {
			return &Object{TypeMeta: metav1.TypeMeta{APIVersion: v.apiVersion(), Kind: names.Kind}, Content: map[string]any{}}
		},
		NewList: func() runtime.Object {
			return &List{TypeMeta: metav1.TypeMeta{APIVersion: v.apiVersion(), Kind: names.ListKind}}
		},
		Default:  func(object kinds.Object) { defaulting.Default(own(object).Content, v.structural) },
		Prepare:  v.prepare,
		Validate: v.validate,
		Warnings: func(_, _ kinds.Object) []string { return nil },
		Fields:   v.fields,
		Columns:  v.columns(),
		Cells:    v.cells,
	}
	if v.hasStatus() {
		kind.Subresources = append(kind.Subresources, "status")
	}
	if paths := v.scalePaths(); paths != nil {
		kind.Subresources = append(kind.Subresources, "scale")
		kind.Scale, kind.SetReplicas, kind.ReplicasPath = v.scale, v.setReplicas, steps(paths.SpecReplicasPath)
	}
	return kind
}

// own returns nil for nil.
func own(object kinds.Object) *Object {
	custom, _ := object.(*Object)
	return custom
}

// Versions implements kinds.Custom.
func (r *resource) Versions() []*kinds.Kind {
	all := make([]*kinds.Kind, len(r.versions))
	for i, v := range r.versions {
		all[i] = v.kind
	}
	return all
}

// Types implements kinds.Custom.
func (r *resource) Types() managedfields.TypeConverter { return r.types() }

// Derived implements kinds.Custom.
func (r *resource) Derived() *sync.Map { return &r.derived }

// Served implements kinds.Custom.
func (v *servedVersion) Served() bool { return v.spec.Served }

// Deprecation implements kinds.Custom.
func (v *servedVersion) Deprecation() string {
	if !v.spec.Deprecated {
		return ""
	}
	if v.spec.DeprecationWarning != nil {
		return *v.spec.DeprecationWarning
	}
	warning, best := fmt.Sprintf("%s %s is deprecated", v.apiVersion(), v.names.Kind), v
	for _, other := range v.versions {
		if other.spec.Served && !other.spec.Deprecated && version.CompareKubeAwareVersionStrings(other.spec.Name, best.spec.Name) > 0 {
			best = other
		}
	}
	if best != v {
		warning += fmt.Sprintf("; use %s %s", best.apiVersion(), v.names.Kind)
	}
	return warning
}
