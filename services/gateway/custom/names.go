package custom

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"wherry.dev/wherry/services/gateway/kinds"
)

type (
	names     = apiextensionsv1.CustomResourceDefinitionNames
	condition = apiextensionsv1.CustomResourceDefinitionCondition
)

// name is something that only one resource of a group can be called.
type name struct {
	group, text string
	isKind      bool
}

// register says which resource has each name.
type register map[name]string

// grantNames returns the status that each definition should have. A name stays with whoever has
// it, and otherwise goes to the oldest who asks, so every gateway comes to the same answer.
func grantNames(builtIn []*kinds.Kind, definitions []*definition) map[string]apiextensionsv1.CustomResourceDefinitionStatus {
	owners := register{}
	for _, kind := range builtIn {
		owners.enter(kind.Group, "", names{Plural: kind.Plural, Singular: kind.SingularName(), Kind: kind.Kind, ShortNames: kind.ShortNames})
	}
	definitions = slices.SortedFunc(slices.Values(definitions), func(a, b *definition) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, d := range definitions {
		owners.enter(d.Spec.Group, d.Name, d.Status.AcceptedNames)
	}
	statuses := map[string]apiextensionsv1.CustomResourceDefinitionStatus{}
	for _, d := range definitions {
		statuses[d.Name] = owners.grant(d)
	}
	return statuses
}

func (r register) enter(group, owner string, held names) {
	for i, text := range append([]string{held.Kind, held.ListKind, held.Plural, held.Singular}, held.ShortNames...) {
		key := name{group, text, i < 2}
		if _, taken := r[key]; !taken && text != "" {
			r[key] = owner
		}
	}
}

func (r register) grant(d *definition) apiextensionsv1.CustomResourceDefinitionStatus {
	next := &definition{Status: *d.Status.DeepCopy()}
	asked, granted := d.Spec.Names, &next.Status.AcceptedNames
	accepted := condition{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue, Reason: "NoConflicts", Message: "no conflicts found"}
	free := func(what string, isKind bool, texts ...string) bool {
		for _, text := range texts {
			if owner, taken := r[name{d.Spec.Group, text, isKind}]; taken && owner != d.Name {
				accepted.Status, accepted.Reason, accepted.Message = apiextensionsv1.ConditionFalse, what+"Conflict", fmt.Sprintf("%q is already in use", text)
				return false
			}
		}
		return true
	}
	if free("Plural", false, asked.Plural) {
		granted.Plural = asked.Plural
	}
	if free("Singular", false, asked.Singular) {
		granted.Singular = asked.Singular
	}
	if free("ShortNames", false, asked.ShortNames...) {
		granted.ShortNames = asked.ShortNames
	}
	if free("Kind", true, asked.Kind) {
		granted.Kind = asked.Kind
	}
	if free("ListKind", true, asked.ListKind) {
		granted.ListKind = asked.ListKind
	}
	granted.Categories = asked.Categories
	r.enter(d.Spec.Group, d.Name, *granted)

	established := condition{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue, Reason: "InitialNamesAccepted", Message: "the initial names have been accepted"}
	if accepted.Status == apiextensionsv1.ConditionFalse && !apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established) {
		established.Status, established.Reason, established.Message = apiextensionsv1.ConditionFalse, "NotAccepted", "not all names are accepted"
	}
	for _, c := range append([]condition{accepted, established}, approval(d)...) {
		apihelpers.SetCRDCondition(next, c)
	}
	return next.Status
}

// approval returns the condition that a definition in one of Kubernetes' own groups gets.
func approval(d *definition) []condition {
	if !apihelpers.IsProtectedCommunityGroup(d.Spec.Group) {
		return nil
	}
	state, message := apihelpers.GetAPIApprovalState(d.Annotations)
	c := condition{Type: apiextensionsv1.KubernetesAPIApprovalPolicyConformant, Status: apiextensionsv1.ConditionFalse, Reason: "UnapprovedAnnotation", Message: message}
	if state == apihelpers.APIApproved {
		c.Status, c.Reason = apiextensionsv1.ConditionTrue, "ApprovedAnnotation"
	}
	return []condition{c}
}

func established(status apiextensionsv1.CustomResourceDefinitionStatus) bool {
	return apihelpers.IsCRDConditionTrue(&definition{Status: status}, apiextensionsv1.Established)
}
