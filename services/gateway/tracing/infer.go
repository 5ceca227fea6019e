package tracing

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/store"
)

// suspects are the objects of a trace that an operator may be answering. An operator writes as a
// user does, with no cause, so all there is to go by is who owns what.
type suspects map[types.UID]*suspect

type suspect struct {
	// revision is the change that brought the object into the trace, and creator its actor if it made the object.
	revision int64
	creator  string
	// superseded is set once a user has changed the object again. What follows belongs to that change.
	superseded bool
}

func (s suspects) note(e *entry) {
	if s[e.uid] == nil && len(e.news) > 0 && !e.told {
		s[e.uid] = &suspect{revision: e.revision}
		if e.created {
			s[e.uid].creator = e.actor
		}
	}
}

// involved reports whether an object is a suspect, or has one for an owner.
func (s suspects) involved(object metav1.Object) bool {
	return s[object.GetUID()] != nil || slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return s[owner.UID] != nil })
}

// causeOf returns the revision that a change without a cause is taken to answer, or 0. It must be
// given the changes in order.
func (s suspects) causeOf(change store.Change, v past.Versions) int64 {
	open := func(uid types.UID) *suspect {
		if found := s[uid]; found != nil && !found.superseded && found.revision < change.Revision {
			return found
		}
		return nil
	}
	object := v.Latest()
	own := open(object.GetUID())
	if own != nil && upkeep(v) {
		return own.revision
	}
	byAnother := own != nil && own.creator != "" && own.creator != change.Actor
	for _, reference := range object.GetOwnerReferences() {
		if owner := open(reference.UID); owner != nil && !byAnother && byItsOperator(v) {
			return owner.revision
		}
	}
	if own != nil {
		own.superseded = true
	}
	return 0
}

// byItsOperator reports whether a change to an owned object can be the work of the manager that gave
// it its owner. That rules out `kubectl delete pod`, and `kubectl scale` of an operator's Deployment.
func byItsOperator(v past.Versions) bool {
	if v.Before == nil {
		return true
	}
	managers := v.Latest().GetManagedFields()
	i := slices.IndexFunc(managers, func(entry metav1.ManagedFieldsEntry) bool {
		return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:ownerReferences"`))
	})
	if i < 0 || managers[i].Manager == "kube-controller-manager" {
		return false
	}
	// A write moves its own manager's time, or adds its entry. Others only lose fields.
	return !slices.ContainsFunc(managers, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != managers[i].Manager && !slices.ContainsFunc(v.Before.GetManagedFields(), func(old metav1.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Subresource == entry.Subresource && equality.Semantic.DeepEqual(old.Time, entry.Time)
		})
	})
}
