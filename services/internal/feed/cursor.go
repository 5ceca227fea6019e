package feed

import (
	"slices"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// verdict is what to do about an interval.
type verdict int

const (
	// known: the cursor is already past it.
	known verdict = iota
	// follows: it continues from the cursor.
	follows
	// missing: something between the cursor and its end has to be fetched.
	missing
)

// judge compares an interval with a cursor, and returns the changes that are news if it follows.
func judge(cursor int64, interval *wherryv1.Interval) (verdict, []*wherryv1.Change) {
	switch {
	case interval.GetTo() <= cursor:
		return known, nil
	case interval.GetFrom() > cursor, interval.GetFetch():
		return missing, nil
	}
	changes := interval.GetChanges()
	first := slices.IndexFunc(changes, func(c *wherryv1.Change) bool { return c.GetPosition() > cursor })
	if first < 0 {
		return follows, nil
	}
	return follows, changes[first:]
}
