package history

import "fmt"

// Kind is the promise that a violation breaks.
type Kind string

// The kinds of violation.
const (
	LostWrite       Kind = "an acknowledged write is lost"
	FailedButMade   Kind = "a write was reported as failed, and made"
	MadeTwice       Kind = "a write was made twice"
	Unexplained     Kind = "a change that nobody asked for"
	Torn            Kind = "a transaction is seen in part"
	RevisionReused  Kind = "one revision has two changes"
	NotLinearizable Kind = "not linearizable"
	WrongList       Kind = "a list differs from the log at its revision"
	BadAnswer       Kind = "an answer that no fault excuses"
	Disordered      Kind = "a watch went backwards"
	Repeated        Kind = "a watch repeated an event"
	Incomplete      Kind = "a watch missed an event"
	WrongEvent      Kind = "a watch sent a wrong event"
	FalseBookmark   Kind = "a bookmark is untrue"
	NotResumable    Kind = "a watch could not be resumed"
)

// Violation is one place where a history breaks a promise.
type Violation struct {
	Kind   Kind
	Detail string
}

func (v Violation) String() string { return string(v.Kind) + ": " + v.Detail }

// Verdict is what Check found.
type Verdict struct {
	Violations []Violation
	// Changes is the length of the log, and MadeUnknown how many writes of unknown outcome are in it.
	Changes, MadeUnknown int
	// Picture is a web page that shows the first group that is not linearizable.
	Picture []byte
}

func (v *Verdict) violate(kind Kind, format string, args ...any) {
	v.Violations = append(v.Violations, Violation{kind, fmt.Sprintf(format, args...)})
}

// Check puts together the log that the watchers saw between them, and holds everything against it:
// each write's answer, each read and each watch. No part is trusted, for a wrong log contradicts the answers.
func Check(h History) Verdict {
	var v Verdict
	log := v.merge(h.Watchers)
	v.Changes = len(log)
	settled := v.settle(h.Operations, log)
	v.checkLists(settled, log)
	v.linearize(settled)
	for _, watcher := range h.Watchers {
		v.checkWatcher(watcher, log)
	}
	return v
}
