// Package history is the record of what clients saw, and the check of that record against what the
// API promises. It does no I/O.
package history

import (
	"fmt"
	"time"
)

// GroupSize is how many objects one apply writes and one list returns.
const GroupSize = 3

// Key names an object. No request spans two groups, so each group is checked by itself.
type Key struct{ Group, Slot int }

func (k Key) String() string { return fmt.Sprintf("g%d-%d", k.Group, k.Slot) }

// Entry is an object's state, or the zero Entry if it is absent.
type Entry struct{ Value, Revision int64 }

// Verb is what a request asks for.
type Verb string

// Update and Delete are on condition of a revision. Apply and List are about the key's whole group.
const (
	Get    Verb = "get"
	List   Verb = "list"
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
	Apply  Verb = "apply"
)

// Writes reports whether the verb changes anything.
func (v Verb) Writes() bool { return v != Get && v != List }

// Request is one call of a client.
type Request struct {
	Verb Verb
	Key  Key
	// Value is different for every request, so a change names the request that made it.
	Value int64
	// Expected is the revision that an Update or Delete needs the object to have.
	Expected int64
}

// Outcome is what the client was told.
type Outcome string

// Unavailable and Unknown both come of faults, but the first promises that nothing was stored.
const (
	Done        Outcome = "done"
	NotFound    Outcome = "not found"
	Conflict    Outcome = "conflict"
	Unavailable Outcome = "unavailable"
	Unknown     Outcome = "unknown"
	// Unexpected is an answer that no fault excuses, such as a 500.
	Unexpected Outcome = "unexpected"
)

// Answer is what came of a request.
type Answer struct {
	Outcome Outcome
	// Revision is a list's, or a write's last. The answer to a Delete has none.
	Revision int64 `json:",omitzero"`
	// Entries is what a Get or List read, by slot.
	Entries [GroupSize]Entry `json:",omitzero"`
	Detail  string           `json:",omitzero"`
}

// Operation is a request with its answer. Times count from the start of the run.
type Operation struct {
	Client int
	Request
	Answer
	Called, Returned time.Duration
}

func (o Operation) String() string {
	return fmt.Sprintf("%s of %s with value %d at %s (%s)", o.Verb, o.Key, o.Value, o.Called.Round(time.Millisecond), o.Outcome)
}

// EventType is as on the wire.
type EventType string

// The types of event.
const (
	Added    EventType = "ADDED"
	Modified EventType = "MODIFIED"
	Deleted  EventType = "DELETED"
	Bookmark EventType = "BOOKMARK"
)

// Event is one message of a watch. A Deleted one has the object's last value, and a Bookmark only a revision.
type Event struct {
	Type EventType
	Key  Key
	Entry
}

// Stream is one watch request, and what came over it until it ended or broke.
type Stream struct {
	From   int64
	Events []Event
	// Expired says that it ended with 410.
	Expired bool `json:",omitzero"`
}

// Cursor returns the revision from which a client would resume.
func (s Stream) Cursor() int64 {
	if len(s.Events) == 0 {
		return s.From
	}
	return s.Events[len(s.Events)-1].Revision
}

// Watcher is one client's watches, in order.
type Watcher struct {
	Name string
	// Selective says that it asked only for the objects whose value is Selected.
	Selective bool
	Streams   []Stream
}

// Selected is the selector of a Selective watcher.
func Selected(value int64) bool { return value%2 == 1 }

// History is one run. It begins with no objects, and ends when every watcher has passed every write.
type History struct {
	Operations []Operation
	Watchers   []Watcher
}
