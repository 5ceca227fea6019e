package history

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// never is when a write of unknown outcome returns: it may be made at any time after its call.
const never = time.Duration(math.MaxInt64)

// mark is what connects a write with its changes: the value that it wrote, or the revision that it deleted.
type mark struct{ value, deleted int64 }

// settle matches writes with changes. It returns the operations that took effect or read something,
// each with a definite answer, which spares the search for a linearization from guessing.
func (v *Verdict) settle(operations []Operation, log changeLog) (settled []Operation) {
	unclaimed := map[mark][]change{}
	for _, c := range log {
		m := mark{value: c.Value}
		if c.Type == Deleted {
			m = mark{deleted: c.before.Revision}
		}
		unclaimed[m] = append(unclaimed[m], c)
	}
	// Several requests can try to delete one revision. It goes to the likeliest, and the earliest of those.
	rank := map[Outcome]int{Done: -2, Unknown: -1}
	for _, o := range slices.SortedFunc(slices.Values(operations), func(a, b Operation) int {
		return cmp.Or(cmp.Compare(rank[a.Outcome], rank[b.Outcome]), cmp.Compare(a.Called, b.Called))
	}) {
		var made []change
		if o.Verb.Writes() {
			m := mark{value: o.Value}
			if o.Verb == Delete {
				m = mark{deleted: o.Expected}
			}
			made = unclaimed[m]
			delete(unclaimed, m)
		}
		switch {
		case o.Outcome == Unexpected:
			v.violate(BadAnswer, "%s: %s", o, o.Detail)
		case len(made) > 0 && o.Outcome != Done && o.Outcome != Unknown:
			v.violate(FailedButMade, "%s is revision %d", o, made[0].Revision)
		case len(made) > 0:
			settled = append(settled, v.confirm(o, made))
		case o.Outcome == Done && o.Verb.Writes():
			v.violate(LostWrite, "no watcher saw the %s", o)
			settled = append(settled, o)
		case o.Outcome != Unknown && o.Outcome != Unavailable:
			settled = append(settled, o)
		}
	}
	for _, changes := range unclaimed {
		v.violate(Unexplained, "%v", changes[0].Event)
	}
	return settled
}

// confirm checks that a write made exactly its own changes, and returns it with their revision.
func (v *Verdict) confirm(o Operation, made []change) Operation {
	keys := []Key{o.Key}
	if o.Verb == Apply {
		keys = nil
		for slot := range GroupSize {
			keys = append(keys, Key{o.Key.Group, slot})
		}
	}
	first, last := made[0].Revision, made[len(made)-1].Revision
	switch {
	case len(made) > len(keys):
		v.violate(MadeTwice, "%s is revisions %d and %d", o, first, last)
	case len(made) < len(keys) || last-first != int64(len(keys)-1):
		v.violate(Torn, "%s has %d changes, from revision %d to %d", o, len(made), first, last)
	case !slices.EqualFunc(made, keys, func(c change, k Key) bool { return c.Key == k }):
		v.violate(Unexplained, "%s made %v", o, made[0].Event)
	case o.Revision != 0 && o.Revision != last:
		v.violate(LostWrite, "%s was told revision %d, and the log has it at %d", o, o.Revision, last)
	}
	if o.Outcome == Unknown {
		v.MadeUnknown++
		o.Outcome, o.Returned = Done, never
	}
	o.Revision = last
	return o
}
