package kinds

import (
	"cmp"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// IngressClass names a controller of Ingresses.
var IngressClass = define(Kind{
	GroupVersionKind: networkingv1.SchemeGroupVersion.WithKind("IngressClass"),
	Plural:           "ingressclasses",
	Columns: columns{
		nameColumn,
		text("Controller", "The controller that serves the class."),
		text("Parameters", "The object that holds its settings."),
		ageColumn,
	},
}, rules[networkingv1.IngressClass]{
	list: &networkingv1.IngressClassList{},
	defaults: func(c *networkingv1.IngressClass) {
		if p := c.Spec.Parameters; p != nil {
			p.Scope = cmp.Or(p.Scope, new(networkingv1.IngressClassParametersReferenceScopeCluster))
		}
	},
	validate: validateIngressClass,
	changed:  func(c, old *networkingv1.IngressClass) bool { return check.Differ(c.Spec, old.Spec) },
	cells: func(c *networkingv1.IngressClass) []any {
		name, parameters := c.Name, none
		if c.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			name += " (default)"
		}
		if p := c.Spec.Parameters; p != nil {
			parameters = schema.GroupKind{Group: ptr.Deref(p.APIGroup, ""), Kind: p.Kind}.String() + "/" + p.Name
		}
		return []any{name, c.Spec.Controller, parameters, age(c)}
	},
})

const maxIngressController = 250

func validateIngressClass(at check.Field, c, old *networkingv1.IngressClass) {
	at = at.Child("spec")
	at.Child("controller").Fits(c.Spec.Controller, maxIngressController)
	at.Add(validation.IsDomainPrefixedPath(at.Child("controller").Path(), c.Spec.Controller)...)
	if old != nil {
		at.Child("controller").Immutable(c.Spec.Controller, old.Spec.Controller)
	}
	at, p := at.Child("parameters"), c.Spec.Parameters
	if p == nil {
		return
	}
	const cluster, namespace = networkingv1.IngressClassParametersReferenceScopeCluster, networkingv1.IngressClassParametersReferenceScopeNamespace
	validateTypedReference(at, p.APIGroup, p.Kind, p.Name)
	check.OneOf(at.Child("scope"), p.Scope, cluster, namespace)
	switch {
	case *p.Scope == namespace && p.Namespace == nil:
		at.Child("namespace").Required("the scope Namespace needs it")
	case *p.Scope == namespace:
		at.Child("namespace").DNSLabel(*p.Namespace)
	case *p.Scope == cluster && p.Namespace != nil:
		at.Child("namespace").Forbidden("is only for the scope Namespace")
	}
}
