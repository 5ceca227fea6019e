package undo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/past"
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
