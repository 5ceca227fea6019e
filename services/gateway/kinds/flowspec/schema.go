// Package flowspec holds the defaults and validation of the group flowcontrol.apiserver.k8s.io.
package flowspec

import (
	"path"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"

	"wherry.dev/wherry/services/internal/check"
)

const fixedSpec = "is fixed for the object of this name"

var verbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"}

// ValidateSchema checks a FlowSchema.
func ValidateSchema(at check.Field, s, _ *flowcontrolv1.FlowSchema) {
	at, spec := at.Child("spec"), &s.Spec
	first := int32(2) // Nothing may come before the exempt schema.
	if s.Name == flowcontrolv1.FlowSchemaNameExempt {
		first = 1
	}
	check.Between(at.Child("matchingPrecedence"), &spec.MatchingPrecedence, first, flowcontrolv1.FlowSchemaMaxMatchingPrecedence)
	if method := spec.DistinguisherMethod; method != nil {
		check.OneOf(at.Child("distinguisherMethod", "type"), &method.Type,
			flowcontrolv1.FlowDistinguisherMethodByNamespaceType, flowcontrolv1.FlowDistinguisherMethodByUserType)
	}
	at.Child("priorityLevelConfiguration", "name").Needs(spec.PriorityLevelConfiguration.Name, validation.IsDNS1123Subdomain)
	for _, fixed := range bootstrap.MandatoryFlowSchemas {
		if s.Name == fixed.Name && check.Differ(*spec, fixed.Spec) {
			at.Invalid(field.OmitValueType{}, fixedSpec)
		}
	}
	for i, rule := range spec.Rules {
		validateRule(at.Child("rules").Index(i), rule)
	}
}

// ValidateCondition checks the type of the condition at an index of an object's status.
func ValidateCondition(root check.Field, index int, kind string, seen check.Unique[string]) {
	at := root.Child("status", "conditions").Index(index).Child("type")
	at.Present(kind)
	seen.Add(at, kind)
}

func validateRule(at check.Field, rule flowcontrolv1.PolicyRulesWithSubjects) {
	at.Child("subjects").NotEmpty(len(rule.Subjects))
	for i, subject := range rule.Subjects {
		validateSubject(at.Child("subjects").Index(i), subject)
	}
	if len(rule.ResourceRules)+len(rule.NonResourceRules) == 0 {
		at.Required("needs resourceRules or nonResourceRules")
	}
	for i, r := range rule.ResourceRules {
		at := at.Child("resourceRules").Index(i)
		validateVerbs(at.Child("verbs"), r.Verbs)
		check.ListOrAll(at.Child("apiGroups"), r.APIGroups)
		check.ListOrAll(at.Child("resources"), r.Resources)
		if !r.ClusterScope || len(r.Namespaces) > 0 {
			for j, namespace := range check.ListOrAll(at.Child("namespaces"), r.Namespaces) {
				at.Child("namespaces").Index(j).DNSLabel(namespace)
			}
		}
	}
	for i, r := range rule.NonResourceRules {
		at := at.Child("nonResourceRules").Index(i)
		validateVerbs(at.Child("verbs"), r.Verbs)
		for j, pattern := range check.ListOrAll(at.Child("nonResourceURLs"), r.NonResourceURLs) {
			if fixed := strings.TrimSuffix(pattern, "/*"); !path.IsAbs(pattern) || strings.ContainsAny(fixed, " *") || strings.Contains(pattern, "//") {
				at.Child("nonResourceURLs").Index(j).Invalid(pattern, "must be a path, which may end in /*")
			}
		}
	}
}

func validateVerbs(at check.Field, list []string) {
	for _, verb := range check.ListOrAll(at, list) {
		check.OneOf(at, &verb, verbs...)
	}
}

func validateSubject(at check.Field, s flowcontrolv1.Subject) {
	others := map[string]bool{"user": s.User != nil, "group": s.Group != nil, "serviceAccount": s.ServiceAccount != nil}
	has := func(name string) bool {
		defer delete(others, name)
		if !others[name] {
			at.Child(name).Required("the subject's kind needs it")
		}
		return others[name]
	}
	switch s.Kind {
	case flowcontrolv1.SubjectKindUser:
		if has("user") {
			at.Child("user", "name").Present(s.User.Name)
		}
	case flowcontrolv1.SubjectKindGroup:
		if has("group") {
			at.Child("group", "name").Present(s.Group.Name)
		}
	case flowcontrolv1.SubjectKindServiceAccount:
		if has("serviceAccount") {
			at.Child("serviceAccount", "namespace").Needs(s.ServiceAccount.Namespace, validation.IsDNS1123Label)
			if name := s.ServiceAccount.Name; name != flowcontrolv1.NameAll {
				at.Child("serviceAccount", "name").Needs(name, validation.IsDNS1123Subdomain)
			}
		}
	default:
		check.OneOf(at.Child("kind"), &s.Kind, flowcontrolv1.SubjectKindGroup, flowcontrolv1.SubjectKindServiceAccount, flowcontrolv1.SubjectKindUser)
		return
	}
	at.Forbid("does not belong to the subject's kind", others)
}
