package kinds

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// ServiceCIDR is a range of addresses for Services.
var ServiceCIDR = define(Kind{
	GroupVersionKind: networkingv1.SchemeGroupVersion.WithKind("ServiceCIDR"),
	Plural:           "servicecidrs",
	StatusAlone:      true,
	Columns:          columns{nameColumn, text("CIDRs", "The ranges."), ageColumn},
}, rules[networkingv1.ServiceCIDR]{
	list:     &networkingv1.ServiceCIDRList{},
	prepare:  func(c, old *networkingv1.ServiceCIDR) { c.Status = ptr.Deref(old, networkingv1.ServiceCIDR{}).Status },
	validate: validateServiceCIDR,
	parts: map[string]part[networkingv1.ServiceCIDR]{
		"status": {prepare: func(c, old *networkingv1.ServiceCIDR) { c.Spec = old.Spec }},
	},
	cells: func(c *networkingv1.ServiceCIDR) []any { return []any{c.Name, joined(c.Spec.CIDRs, ""), age(c)} },
})

func validateServiceCIDR(at check.Field, c, old *networkingv1.ServiceCIDR) {
	at, ranges := at.Child("spec", "cidrs"), c.Spec.CIDRs
	if old != nil {
		// A range of the other family can be added, and nothing else can change.
		if len(ranges) < len(old.Spec.CIDRs) || len(ranges) > 2 {
			at.Immutable(ranges, old.Spec.CIDRs)
			return
		}
		for i, was := range old.Spec.CIDRs {
			at.Index(i).Immutable(ranges[i], was)
		}
	}
	at.NotEmpty(len(ranges))
	wellFormed := at.Passes(func() {
		for i, text := range ranges {
			at.Add(validation.IsValidCIDR(at.Index(i).Path(), text)...)
		}
	})
	if wellFormed {
		at.OnePerFamily(ranges)
	}
}
