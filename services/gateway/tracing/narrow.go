package tracing

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// narrow returns the entries that concern an object: those of it and of what it owns, those of the
// Services that were applied with it and select its pods, and all that led to these or came of them.
// So two Deployments of one file have a trace each. With no object, it returns every entry.
func narrow(entries []*entry, object Object) []*entry {
	if object.Kind == nil {
		return entries
	}
	family := map[types.UID]bool{}
	var pods []labels.Set
	for _, e := range entries {
		if e.is(object) || family[e.owner.UID] {
			family[e.uid] = e.uid != ""
			if e.created && e.labels != nil {
				pods = append(pods, e.labels)
			}
		}
	}
	for _, e := range entries {
		if e.cause != 0 || len(e.selector) == 0 {
			continue
		}
		selector := labels.SelectorFromValidatedSet(e.selector)
		if slices.ContainsFunc(pods, func(pod labels.Set) bool { return selector.Matches(pod) }) {
			family[e.uid] = true
		}
	}
	kept := map[int64]bool{}
	for _, e := range entries {
		kept[e.revision] = family[e.uid] || kept[e.cause]
	}
	for _, e := range slices.Backward(entries) {
		kept[e.cause] = kept[e.cause] || kept[e.revision]
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !kept[e.revision] })
}

// is compares by resource, since a custom kind is made anew whenever its definition changes.
func (e *entry) is(object Object) bool {
	return e.Name == object.Name && e.Namespace == object.Namespace && e.Kind.Resource() == object.Kind.Resource()
}
