package policyspec

import (
	"cmp"
	"iter"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// This file checks what says which requests a webhook or a policy is for.

const maxConditions = 64

func defaultRule(rule *admissionv1.RuleWithOperations) {
	rule.Scope = cmp.Or(rule.Scope, new(admissionv1.AllScopes))
}

// DefaultMatch fills in what a choice of requests, which may be nil, leaves out.
func DefaultMatch(match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	match.MatchPolicy = cmp.Or(match.MatchPolicy, new(admissionv1.Equivalent))
	match.NamespaceSelector = cmp.Or(match.NamespaceSelector, &metav1.LabelSelector{})
	match.ObjectSelector = cmp.Or(match.ObjectSelector, &metav1.LabelSelector{})
	for _, rules := range ruleLists(match) {
		for i := range rules {
			defaultRule(&rules[i].RuleWithOperations)
		}
	}
}

func ruleLists(match *admissionv1.MatchResources) iter.Seq2[string, []admissionv1.NamedRuleWithOperations] {
	return check.Sorted(map[string][]admissionv1.NamedRuleWithOperations{
		"resourceRules": match.ResourceRules, "excludeResourceRules": match.ExcludeResourceRules,
	})
}

func validateMatch(at check.Field, match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	check.OneOf(at.Child("matchPolicy"), match.MatchPolicy, admissionv1.Equivalent, admissionv1.Exact)
	at.Child("namespaceSelector").Selector(match.NamespaceSelector)
	at.Child("objectSelector").Selector(match.ObjectSelector)
	for list, rules := range ruleLists(match) {
		for i, rule := range rules {
			at, names := at.Child(list).Index(i), check.Unique[string]{}
			validateRule(at, rule.RuleWithOperations)
			for j, name := range rule.ResourceNames {
				at.Child("resourceNames").Index(j).Format(name, content.IsPathSegmentName)
				names.Add(at.Child("resourceNames").Index(j), name)
			}
		}
	}
}

// forbidDelete refuses rules that would have a deletion mutated.
func forbidDelete(at check.Field, match *admissionv1.MatchResources) {
	for _, rule := range ptr.Deref(match, admissionv1.MatchResources{}).ResourceRules {
		for _, verb := range rule.Operations {
			check.OneOf(at.Child("resourceRules", "operations"), &verb,
				admissionv1.OperationAll, admissionv1.Connect, admissionv1.Create, admissionv1.Update)
		}
	}
}

func validateRule(at check.Field, rule admissionv1.RuleWithOperations) {
	check.ListOrAll(at.Child("operations"), rule.Operations)
	for i, verb := range rule.Operations {
		check.OneOf(at.Child("operations").Index(i), &verb,
			admissionv1.OperationAll, admissionv1.Connect, admissionv1.Create, admissionv1.Delete, admissionv1.Update)
	}
	check.ListOrAll(at.Child("apiGroups"), rule.APIGroups)
	check.ListOrAll(at.Child("apiVersions"), rule.APIVersions)
	for i, name := range rule.APIVersions {
		at.Child("apiVersions").Index(i).Present(name)
	}
	check.OneOf(at.Child("scope"), rule.Scope, admissionv1.AllScopes, admissionv1.ClusterScope, admissionv1.NamespacedScope)

	at = at.Child("resources")
	at.NotEmpty(len(rule.Resources))
	earlier, lastPlain := map[string]bool{}, ""
	for i, name := range rule.Resources {
		if !at.Index(i).Present(name) {
			continue
		}
		parent, sub, nested := strings.Cut(name, "/")
		if nested && (earlier[parent+"/*"] || earlier["*/"+sub]) {
			at.Index(i).Invalid(name, "is covered by an earlier wildcard")
		}
		if !nested {
			lastPlain = name
		}
		earlier[name] = true
	}
	if earlier["*/*"] && len(rule.Resources) > 1 || earlier["*"] && lastPlain != "*" {
		at.Invalid(rule.Resources, "has a wildcard that covers other items")
	}
}

func validateConditions(at check.Field, conditions []admissionv1.MatchCondition, hasParams bool) {
	at.AtMost(len(conditions), maxConditions)
	names := check.Unique[string]{}
	for i, condition := range conditions {
		at := at.Index(i)
		if at.Child("name").Present(condition.Name) && names.Add(at.Child("name"), condition.Name) {
			at.Child("name").QualifiedName(condition.Name)
		}
		validateExpression(at.Child("expression"), plainCompiler(), expression{text: condition.Expression, yields: boolean}, declarations{HasParams: hasParams, HasAuthorizer: true})
	}
}
