package kinds

import (
	"cmp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Custom is what a kind has in place of a Go type when a CustomResourceDefinition defines it.
type Custom interface {
	// Prune drops from an object that a client sent whatever its schema does not know, and names it.
	Prune(Object) (unknown []error, err error)
	// Convert returns an object in another version, or in the stored one if apiVersion is empty.
	Convert(object Object, apiVersion string) (Object, error)
	// Load finishes an object that was stored in any version, and returns it in this one.
	Load(Object) (Object, error)
	// Versions returns the kinds of all the definition's versions, served or not, the stored one first.
	Versions() []*Kind
	// Types says how server-side apply merges the objects of every version.
	Types() managedfields.TypeConverter
	// OpenAPI returns the schema to publish, less apiVersion, kind and metadata.
	OpenAPI(v3 bool) *spec.Schema
	// Derived holds what Derive has made, which goes when the kind does.
	Derived() *sync.Map
	// Served is false for a version that only the store uses.
	Served() bool
	// Deprecation is the warning that every request for this version gets, or empty.
	Deprecation() string
}

var derivedFromBuiltIn sync.Map

// Derive returns what build does, and keeps it under a name for as long as the kind lasts.
func Derive[T any](kind *Kind, name string, build func() T) T {
	type key struct {
		kind *Kind
		name string
	}
	kept := &derivedFromBuiltIn
	if kind.Custom != nil {
		kept = kind.Custom.Derived()
	}
	value, known := kept.Load(key{kind, name})
	if !known {
		value, _ = kept.LoadOrStore(key{kind, name}, build())
	}
	derived, _ := value.(T)
	return derived
}

// SingularName returns the name by which kubectl accepts one object of the kind.
func (k *Kind) SingularName() string { return cmp.Or(k.Singular, strings.ToLower(k.Kind)) }
