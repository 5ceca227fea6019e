package undo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// fieldsNamed is how many fields one reason names. It never gives their values, which may be a Secret's.
const fieldsNamed = 5

// blame adds a conflict for each change that was the last to touch some of the fields. With
// usersOnly, the cluster's own changes are no conflict.
func (u *undoing) blame(s subject, fields []delta.Path, usersOnly bool) error {
	if len(fields) == 0 {
		return nil
	}
	for change, err := range u.pipeline.Store.Lineage(u.ctx, s.change.Key, usersOnly) {
		if err != nil {
			return err
		}
		if change.Revision <= s.change.Revision || len(fields) == 0 {
			break
		}
		versions, err := past.VersionsOf(s.Kind, change)
		if err != nil {
			return err
		}
		touched := paths(delta.Between(past.Intent(versions.Before), past.Intent(versions.After)))
		var own []delta.Path
		fields = slices.DeleteFunc(fields, func(field delta.Path) bool {
			hit := slices.ContainsFunc(touched, field.Overlaps)
			if hit {
				own = append(own, field)
			}
			return hit
		})
		if len(own) > 0 {
			u.conflicts = append(u.conflicts, accusation(change, fmt.Sprintf("changed %s of %s", listed(own), s)))
		}
	}
	if len(fields) > 0 && !usersOnly {
		u.conflicts = append(u.conflicts, fmt.Sprintf("%s of %s has changed since", listed(fields), s))
	}
	return nil
}

// blameLife adds the conflict for an object that has been deleted, or made again.
func (u *undoing) blameLife(s subject) error {
	for change, err := range u.pipeline.Store.Lineage(u.ctx, s.change.Key, false) {
		if err != nil {
			return err
		}
		if change.Deleted {
			u.conflicts = append(u.conflicts, accusation(change, "deleted "+s.String()))
			return nil
		}
		if change.PrevRevision == 0 {
			u.conflicts = append(u.conflicts, accusation(change, "made "+s.String()+" again"))
			return nil
		}
	}
	u.conflicts = append(u.conflicts, s.String()+" has been replaced since")
	return nil
}

func accusation(change store.Change, deed string) string {
	return fmt.Sprintf("%s %s at revision %d (%s)", change.Actor, deed, change.Revision, change.Time.UTC().Format(time.RFC3339))
}

func listed(fields []delta.Path) string {
	if more := len(fields) - fieldsNamed; more > 0 {
		return fmt.Sprintf("%s and %d more fields", strings.Join(names(fields[:fieldsNamed]), ", "), more)
	}
	return strings.Join(names(fields), ", ")
}

// guardContents adds a conflict if deleting a Namespace or a definition would take with it what others
// have put there since.
func (u *undoing) guardContents(s subject) error {
	var inside []*kinds.Kind
	namespace := ""
	switch s.Kind {
	case kinds.Namespace:
		namespace = s.Name
		inside = slices.DeleteFunc(slices.Clone(u.pipeline.Kinds.Stored()), func(kind *kinds.Kind) bool {
			return !kind.Namespaced || kind == kinds.Event || kind == kinds.Lease
		})
	case kinds.CustomResourceDefinition:
		if kind := u.pipeline.Kinds.ByResource(s.Name); kind != nil {
			inside = append(inside, kind)
		}
	}
	for _, kind := range inside {
		objects, err := u.tx.Objects(kind, namespace)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if conflict, err := u.stranger(kind, object); err != nil {
				return err
			} else if conflict != "" {
				u.conflicts = append(u.conflicts, fmt.Sprintf("%s, which would be lost with %s", conflict, s))
				return nil
			}
		}
	}
	return nil
}

// stranger says who made an object, if that was a user in another transaction, and it has no owner to go with.
func (u *undoing) stranger(kind *kinds.Kind, object *replica.Object) (string, error) {
	metadata, err := object.Metadata()
	if err != nil || len(metadata.OwnerReferences) > 0 || metadata.DeletionTimestamp != nil {
		return "", err
	}
	for change, err := range u.pipeline.Store.Lineage(u.ctx, object.Key, true) {
		if err != nil {
			return "", err
		}
		if change.PrevRevision != 0 {
			continue
		}
		if !change.Original() || change.Transaction == u.changes[0].Transaction {
			break
		}
		target := pipeline.Target{Kind: kind, Namespace: metadata.Namespace, Name: metadata.Name}
		if readable, _, err := u.pipeline.Authorizer.Decide(u.ctx, u.User, target.Action("get")); !readable {
			return "somebody has made an object that you may not read", err
		}
		return accusation(change, "made "+past.Name(kind, metadata.Name)), nil
	}
	return "", nil
}
