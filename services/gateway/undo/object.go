package undo

import (
	"cmp"
	"fmt"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/history"
)

// The actions.
const (
	reverted = "reverted"
	deleted  = "deleted"
	restored = "restored"
	absent   = "absent"
)

// subject is one object of the transaction, as it was changed and as it is now.
type subject struct {
	pipeline.Target
	past.Versions
	change store.Change
	// current is nil if the object is gone.
	current kinds.Object
}

func (s subject) String() string { return past.Name(s.Kind, s.Name) }

// removed reports whether the change deleted the object, or began to.
func (s subject) removed() bool {
	return s.After == nil || s.Before != nil && s.Before.GetDeletionTimestamp() == nil && s.After.GetDeletionTimestamp() != nil
}

func (u *undoing) reverse(change store.Change) (err error) {
	s := subject{change: change}
	var resource string
	resource, s.Namespace, s.Name = replica.SplitKey(change.Key)
	if s.Kind, err = u.kindOf(resource); err != nil || s.Kind == nil && change.PrevRevision == 0 {
		return err
	} else if s.Kind == nil {
		return u.refusal(http.StatusConflict, metav1.StatusReasonConflict, "it changed an object whose CustomResourceDefinition is gone")
	}
	if s.Versions, err = past.VersionsOf(s.Kind, change); err != nil {
		return err
	}
	// What is left is a status, such as that of a quota which the transaction was charged to.
	if s.Before != nil && s.After != nil && len(delta.Between(past.Intent(s.Before), past.Intent(s.After))) == 0 {
		return nil
	}
	if err := u.mayRead(u.ctx, u.pipeline, s.Target); err != nil {
		return err
	}
	if s.current, err = u.tx.Get(s.Target); err != nil {
		return err
	}
	switch {
	case s.Before == nil:
		return u.remove(s)
	case s.removed():
		return u.restore(s)
	}
	return u.revert(s)
}

// kindOf returns a resource's kind, or nil. A definition that the undoing has restored counts.
func (u *undoing) kindOf(resource string) (*kinds.Kind, error) {
	if kind := u.pipeline.Kinds.ByResource(resource); kind != nil {
		return kind, nil
	}
	definition, err := pipeline.Find[*apiextensionsv1.CustomResourceDefinition](u.tx, kinds.CustomResourceDefinition, "", resource)
	if definition == nil {
		return nil, err
	}
	for _, version := range definition.Spec.Versions {
		if version.Storage {
			return u.tx.Kind(schema.GroupVersionKind{Group: definition.Spec.Group, Version: version.Name, Kind: definition.Spec.Names.Kind})
		}
	}
	return nil, nil
}

func (u *undoing) remove(s subject) error {
	if s.current == nil || s.current.GetDeletionTimestamp() != nil {
		u.did(s, absent, nil)
		return nil
	}
	if s.current.GetUID() != s.After.GetUID() {
		return u.blameLife(s)
	}
	// Looking through a Namespace is much work, and not to be done for somebody who could not delete it.
	if err := u.pipeline.Authorizer.Authorize(u.ctx, u.User, s.Action("delete")); err != nil {
		return err
	}
	// What controllers have added since, such as a pod's node, goes with the object.
	known := len(u.conflicts)
	if err := cmp.Or(u.blame(s, paths(past.Versions{Before: s.After, After: s.current}.Edits()), true), u.guardContents(s)); err != nil || len(u.conflicts) > known {
		return err
	}
	if s.Kind == kinds.PersistentVolumeClaim {
		u.tx.Warn(fmt.Sprintf("deleting %s deletes its data too, unless its volume is retained", s))
	}
	if _, err := u.tx.Delete(s.Target, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		return err
	}
	u.did(s, deleted, nil)
	return nil
}

func (u *undoing) restore(s subject) error {
	switch {
	case s.current != nil && s.current.GetUID() == s.Before.GetUID():
		u.conflicts = append(u.conflicts, fmt.Sprintf("%s is still being deleted, and can come back once it is gone", s))
		return nil
	case s.current != nil:
		return u.blameLife(s)
	}
	switch s.Kind {
	case kinds.Namespace, kinds.CustomResourceDefinition:
		u.tx.Warn(fmt.Sprintf("%s comes back with only those of its objects that revision %d deleted by name", s, u.Revision))
	case kinds.PersistentVolumeClaim:
		u.tx.Warn(fmt.Sprintf("%s comes back as a new claim, without its data", s))
	case kinds.Job:
		u.tx.Warn(fmt.Sprintf("%s comes back as a new Job, and runs again", s))
	}
	if _, err := u.tx.Restore(s.Target, afresh(s.Before)); err != nil {
		return err
	}
	u.did(s, restored, nil)
	return nil
}

func (u *undoing) revert(s subject) error {
	if s.current == nil || s.current.GetUID() != s.After.GetUID() {
		return u.blameLife(s)
	}
	object, conflicts, err := revert(s.Kind, s.Versions, s.current)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		return u.blame(s, conflicts, false)
	}
	if shedsClaims(s.current, object) {
		u.tx.Warn(fmt.Sprintf("scaling %s back deletes the claims of the pods that go, and their data, as its whenScaled policy says", s))
	}
	if _, err := u.tx.Restore(s.Target, object); err != nil {
		return err
	}
	u.did(s, reverted, paths(delta.Between(past.Intent(s.Before), past.Intent(s.After))))
	return nil
}

func (u *undoing) did(s subject, action string, fields []delta.Path) {
	u.objects = append(u.objects, history.Undone{
		APIVersion: s.Kind.GroupVersion().String(), Kind: s.Kind.Kind, Namespace: s.Namespace, Name: s.Name, Action: action, Fields: names(fields),
	})
}

func paths(fields []delta.Field) (all []delta.Path) {
	for _, field := range fields {
		all = append(all, field.Path)
	}
	return all
}

func names(paths []delta.Path) (all []string) {
	for _, path := range paths {
		all = append(all, path.String())
	}
	return all
}
