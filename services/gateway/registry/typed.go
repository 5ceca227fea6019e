package registry

import (
	"slices"
	"strings"

	"wherry.dev/wherry/services/gateway/kinds"
)

// ByTyped finds the stored kind that a person means by "deploy", "Deployment" or "deployments.apps".
// As in kubectl, a built-in kind has the first claim to a name without a group.
func (r *Registry) ByTyped(typed string) *kinds.Kind {
	name, group, qualified := strings.Cut(strings.ToLower(typed), ".")
	for _, kind := range r.Stored() {
		if slices.Contains(namesOf(kind), name) && (!qualified || group == kind.Group || group == kind.Version+"."+kind.Group) {
			return kind
		}
	}
	return nil
}

// Typable returns the names without a group that ByTyped knows.
func (r *Registry) Typable() (names []string) {
	for _, kind := range r.Stored() {
		names = append(names, namesOf(kind)...)
	}
	return names
}

func namesOf(kind *kinds.Kind) []string {
	return append([]string{kind.Plural, strings.ToLower(kind.Kind), kind.SingularName()}, kind.ShortNames...)
}
