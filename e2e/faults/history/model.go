package history

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchLimit ends the search in one group. A search that does not finish counts as a violation.
const searchLimit = 5 * time.Minute

// state is one group, as a store that did one thing at a time would have it.
type state struct {
	entries [GroupSize]Entry
	// revision is the newest that any answer has named.
	revision int64
}

// step reports whether a settled operation could come next, and returns the state after it.
func (s state) step(o Operation) (state, bool) {
	entry := s.entries[o.Key.Slot]
	exists := entry != Entry{}
	want := Done
	switch conditional := o.Verb == Update || o.Verb == Delete; {
	case (conditional || o.Verb == Get) && !exists:
		want = NotFound
	case conditional && entry.Revision != o.Expected, o.Verb == Create && exists:
		want = Conflict
	}
	if o.Outcome != Done || want != Done {
		return s, o.Outcome == want
	}
	reached := s.revision
	s.revision = max(reached, o.Revision)
	switch o.Verb {
	case Get:
		return s, o.Entries[o.Key.Slot] == entry
	case List:
		return s, o.Entries == s.entries && o.Revision >= reached
	case Delete:
		s.entries[o.Key.Slot] = Entry{}
	case Apply:
		for slot := range s.entries {
			s.entries[slot] = Entry{o.Value, o.Revision - int64(GroupSize-1-slot)}
		}
		return s, s.entries[0].Revision > reached
	default:
		s.entries[o.Key.Slot] = Entry{o.Value, o.Revision}
	}
	return s, o.Revision > reached
}

var model = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(before, operation, _ any) (bool, any) {
		after, ok := before.(state).step(operation.(Operation))
		return ok, after
	},
	DescribeOperation: func(operation, _ any) string {
		o := operation.(Operation)
		return fmt.Sprintf("%s, expecting %d: revision %d, %v", o, o.Expected, o.Revision, o.Entries)
	},
}

func (v *Verdict) linearize(settled []Operation) {
	var end time.Duration
	for _, o := range settled {
		if o.Returned != never {
			end = max(end, o.Returned)
		}
	}
	groups := map[int][]porcupine.Operation{}
	for _, o := range settled {
		groups[o.Key.Group] = append(groups[o.Key.Group], porcupine.Operation{
			ClientId: o.Client, Input: o, Call: int64(o.Called), Return: int64(min(o.Returned, max(end, o.Called)+1)),
		})
	}
	// One group at a time, because a search takes memory by the square of its length.
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		result := porcupine.CheckOperationsTimeout(model, groups[group], searchLimit)
		if result == porcupine.Ok {
			continue
		}
		v.violate(NotLinearizable, "the search among the %d operations of group %d ended with %q", len(groups[group]), group, result)
		if v.Picture == nil && result == porcupine.Illegal {
			var page bytes.Buffer
			_, partial := porcupine.CheckOperationsVerbose(model, groups[group], searchLimit)
			if porcupine.Visualize(model, partial, &page) == nil {
				v.Picture = page.Bytes()
			}
		}
	}
}
