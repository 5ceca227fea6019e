package kinds

import (
	"net/netip"
	"path"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// IPAddress records who holds an address.
var IPAddress = define(Kind{
	GroupVersionKind: networkingv1.SchemeGroupVersion.WithKind("IPAddress"),
	Plural:           "ipaddresses",
	ShortNames:       []string{"ip"},
	Columns:          columns{nameColumn, text("ParentRef", "The object that holds the address.")},
}, rules[networkingv1.IPAddress]{
	list: &networkingv1.IPAddressList{},
	name: func(name string, _ bool) []string {
		if address, err := netip.ParseAddr(name); err != nil || address.String() != name {
			return []string{"must be an IP address in its canonical form"}
		}
		return nil
	},
	validate: func(at check.Field, a, old *networkingv1.IPAddress) {
		at, parent := at.Child("spec", "parentRef"), a.Spec.ParentRef
		if old != nil {
			at.Immutable(parent, old.Spec.ParentRef)
		}
		if parent == nil {
			at.Required("")
			return
		}
		at.Child("group").Optional(parent.Group, validation.IsDNS1123Subdomain)
		at.Child("resource").Needs(parent.Resource, content.IsPathSegmentName)
		at.Child("name").Needs(parent.Name, content.IsPathSegmentName)
		at.Child("namespace").Optional(parent.Namespace, content.IsPathSegmentName)
	},
	cells: func(a *networkingv1.IPAddress) []any {
		parent := none
		if p := a.Spec.ParentRef; p != nil {
			parent = path.Join(strings.ToLower(schema.GroupResource{Group: p.Group, Resource: p.Resource}.String()), p.Namespace, p.Name)
		}
		return []any{a.Name, parent}
	},
})
