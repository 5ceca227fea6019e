// Package usage says what an object counts for in a ResourceQuota. The gateway enforces quotas by
// it, and the controller reports by it.
package usage

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"wherry.dev/wherry/services/internal/mirror"
)

// The resources whose objects count for more than their number.
const (
	pods     = "pods"
	services = "services"
	claims   = "persistentvolumeclaims"
)

const countPrefix = "count/"

// countedByName are the resources that a quota can also count without the prefix.
var countedByName = []string{"configmaps", "secrets", "replicationcontrollers", "resourcequotas", services, claims}

// Usage is what one object counts for. The zero value is that of an object that is not there.
type Usage struct {
	resource string
	amounts  corev1.ResourceList
	// Lapses, if not zero, is when the object stops counting for anything but its number.
	Lapses time.Time
	// scopes are those that the object is in, with its classes where a scope has such. A scope that
	// cannot apply to its kind is absent.
	scopes map[corev1.ResourceQuotaScope]membership
}

type membership struct {
	in      bool
	classes []string
}

// Tracked reports whether a quota can limit a resource. Events are left out, as in Kubernetes.
func Tracked(resource string) bool { return resource != "events" }

// Detailed reports whether Of looks at the objects of a resource, so that an update can matter.
func Detailed(resource string) bool {
	return resource == pods || resource == services || resource == claims
}

// Of returns the usage of an object of a resource. It may be nil unless the resource is Detailed.
func Of(resource string, object runtime.Object) Usage {
	u := Usage{resource: resource}
	switch object := object.(type) {
	case *corev1.Pod:
		if mirror.OfService(object) {
			return Usage{} // It takes nothing, and refusing it would stop nothing.
		}
		u.amounts, u.Lapses, u.scopes = podAmounts(object), podLapses(object), podScopes(object)
	case *corev1.Service:
		u.amounts = serviceAmounts(object)
	case *corev1.PersistentVolumeClaim:
		u.amounts, u.scopes = claimAmounts(object), claimScopes(object)
	}
	return u
}

// ResourceBehind returns the resource whose objects count for a name in a quota, or "" if none do.
func ResourceBehind(name corev1.ResourceName) string {
	text := string(name)
	switch counted, isCount := strings.CutPrefix(text, countPrefix); {
	case isCount && !Tracked(counted):
		return ""
	case isCount:
		return counted
	case slices.Contains(countedByName, text):
		return text
	case name == corev1.ResourceServicesNodePorts, name == corev1.ResourceServicesLoadBalancers:
		return services
	case name == corev1.ResourceRequestsStorage, strings.Contains(text, storageClassInfix):
		return claims
	case !strings.Contains(text, "/"), strings.HasPrefix(text, corev1.DefaultResourceRequestsPrefix):
		return pods
	}
	return ""
}

// Amount returns how much the object uses of something that a quota names.
func (u Usage) Amount(name corev1.ResourceName, now time.Time) resource.Quantity {
	counted, isCount := strings.CutPrefix(string(name), countPrefix)
	switch {
	case counted == u.resource && (isCount || u.resource != pods):
		return count(1)
	case !u.Lapses.IsZero() && now.After(u.Lapses):
		return resource.Quantity{}
	}
	return u.amounts[name].DeepCopy()
}

// Within reports whether the object counts, and is in every scope of a quota.
func (u Usage) Within(quota *corev1.ResourceQuota) bool {
	if u.resource == "" {
		return false
	}
	for _, scope := range quota.Spec.Scopes {
		if !u.scopes[scope].in {
			return false
		}
	}
	selector := quota.Spec.ScopeSelector
	return selector == nil || !slices.ContainsFunc(selector.MatchExpressions, func(r corev1.ScopedResourceSelectorRequirement) bool { return !u.meets(r) })
}

func (u Usage) meets(r corev1.ScopedResourceSelectorRequirement) bool {
	m, applies := u.scopes[r.ScopeName]
	listed := func(class string) bool { return slices.Contains(r.Values, class) }
	switch r.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.ContainsFunc(m.classes, listed)
	case corev1.ScopeSelectorOpNotIn:
		return applies && (!m.in || slices.ContainsFunc(m.classes, func(class string) bool { return !listed(class) }))
	case corev1.ScopeSelectorOpDoesNotExist:
		return applies && !m.in
	default:
		return m.in
	}
}

// Total adds up what some objects use of something that a quota names.
func Total(quota *corev1.ResourceQuota, name corev1.ResourceName, objects []Usage, now time.Time) resource.Quantity {
	total := count(0)
	for _, u := range objects {
		if u.Within(quota) {
			total.Add(u.Amount(name, now))
		}
	}
	return total
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func ofClasses(classes ...string) membership {
	classes = slices.DeleteFunc(classes, func(class string) bool { return class == "" })
	return membership{len(classes) > 0, classes}
}
