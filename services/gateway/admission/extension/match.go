package extension

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

type rule = registrationv1.NamedRuleWithOperations

// matcher picks the requests that an extension is for.
type matcher struct {
	rules, exclusions []rule
	// exact leaves out the requests that reach the same objects through another version.
	exact               bool
	namespaces, objects labels.Selector
}

func newMatcher(m registrationv1.MatchResources) matcher {
	return matcher{
		rules: m.ResourceRules, exclusions: m.ExcludeResourceRules,
		exact:      ptr.Deref(m.MatchPolicy, registrationv1.Equivalent) == registrationv1.Exact,
		namespaces: selectorOf(m.NamespaceSelector), objects: selectorOf(m.ObjectSelector),
	}
}

func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	// Validation has refused those that do not parse.
	if parsed, err := metav1.LabelSelectorAsSelector(selector); selector != nil && err == nil {
		return parsed
	}
	return labels.Everything()
}

// match returns the version in which the extension wants to see a request, or nil if it does not.
func (m matcher) match(r *request) (*kinds.Kind, error) {
	version := m.covered(m.rules, r)
	if version == nil || m.covered(m.exclusions, r) != nil || !m.selectsObject(r) {
		return nil, nil
	}
	if selected, err := m.selectsNamespace(r); !selected {
		return nil, err
	}
	return version, nil
}

// covered returns the request's own version if a rule covers that, and else an equivalent one.
func (m matcher) covered(rules []rule, r *request) *kinds.Kind {
	if slices.ContainsFunc(rules, func(rule rule) bool { return covers(rule, r, r.Kind) }) {
		return r.Kind
	}
	if m.exact {
		return nil
	}
	for _, rule := range rules {
		for _, version := range pipeline.Versions(r.Kind) {
			if (version.Custom == nil || version.Custom.Served()) && covers(rule, r, version) {
				return version
			}
		}
	}
	return nil
}

func covers(rule rule, r *request, version *kinds.Kind) bool {
	scope := registrationv1.ClusterScope
	if version.Namespaced {
		scope = registrationv1.NamespacedScope
	}
	return among(rule.APIGroups, version.Group) && among(rule.APIVersions, version.Version) &&
		among(rule.Operations, registrationv1.OperationType(r.Operation)) && fits(ptr.Deref(rule.Scope, "*"), scope) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name)) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			resource, subresource, _ := strings.Cut(pattern, "/")
			return fits(resource, version.Plural) && fits(subresource, r.Subresource)
		})
}

func fits[S ~string](pattern, value S) bool { return pattern == "*" || pattern == value }

func among[S ~string](patterns []S, value S) bool {
	return slices.ContainsFunc(patterns, func(pattern S) bool { return fits(pattern, value) })
}

// selectsObject looks at both sides of an update, so that taking a label off does not escape.
func (m matcher) selectsObject(r *request) bool {
	selects := func(object kinds.Object) bool {
		return object != nil && m.objects.Matches(labels.Set(object.GetLabels()))
	}
	return m.objects.Empty() || selects(r.Object) || selects(r.Old)
}

func (m matcher) selectsNamespace(r *request) (bool, error) {
	switch {
	case m.namespaces.Empty():
		return true, nil
	case r.Kind == kinds.Namespace:
		subject := r.Object
		if subject == nil || r.Subresource != "" {
			subject = r.Old
		}
		return m.namespaces.Matches(labels.Set(subject.GetLabels())), nil
	case !r.Kind.Namespaced:
		return true, nil
	}
	namespace, err := r.home()
	return err == nil && m.namespaces.Matches(labels.Set(ptr.Deref(namespace, corev1.Namespace{}).Labels)), err
}

// home returns the namespace that the object is in, or nil.
func (r *request) home() (*corev1.Namespace, error) {
	if !r.Kind.Namespaced {
		return nil, nil
	}
	return pipeline.Peek[*corev1.Namespace](r.tx, kinds.Namespace, "", r.Namespace)
}
