// Package trace is the answer of /trace: the steps that one change caused, and their forms for a
// terminal and for OpenTelemetry.
package trace

import "time"

// Trace is one tree. Its first step is the root, and every other comes after its parent.
type Trace struct {
	Steps []Step `json:"steps"`
	// Truncated says that the change caused more than a trace may hold.
	Truncated bool `json:"truncated,omitempty"`
}

// Step is one thing that happened to one object.
type Step struct {
	// Revision is the write's or, in a step that wrote nothing, the one that the step concerns.
	Revision int64 `json:"revision"`
	// Cause is the revision of an earlier step, and 0 in the root.
	Cause int64     `json:"cause"`
	Time  time.Time `json:"time"`
	Actor string    `json:"actor"`
	Verb  Verb      `json:"verb"`
	// Object reads like "deployment/web".
	Object  string `json:"object"`
	Summary string `json:"summary"`

	// ID and Parent give the tree, since steps can share a revision. The root has no parent.
	ID        string `json:"id"`
	Parent    string `json:"parent,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Owner names the object's owner, as Object does.
	Owner string `json:"owner,omitempty"`
	Node  string `json:"node,omitempty"`
	// Critical marks the chain of steps that the outcome waited for.
	Critical bool `json:"critical"`
	// Inferred marks a step whose cause was not recorded, and is taken to be its owner's change.
	Inferred bool `json:"inferred"`
	// Minor marks bookkeeping, which the text leaves out.
	Minor bool `json:"minor,omitempty"`
}

// Verb is the sort of a step.
type Verb string

// The verbs. docs/trace.md explains each.
const (
	Admitted    Verb = "admitted"
	Stored      Verb = "stored"
	Created     Verb = "created"
	Updated     Verb = "updated"
	Scaled      Verb = "scaled"
	Status      Verb = "status"
	Bound       Verb = "bound"
	Pulling     Verb = "pulling"
	Pulled      Verb = "pulled"
	Started     Verb = "started"
	Ready       Verb = "ready"
	Unready     Verb = "unready"
	Exited      Verb = "exited"
	Completed   Verb = "completed"
	Endpoint    Verb = "endpoint"
	Live        Verb = "live"
	Opened      Verb = "opened"
	Terminating Verb = "terminating"
	Deleted     Verb = "deleted"
	Warning     Verb = "warning"
)

// key tells apart the objects of one trace.
func (s Step) key() string { return s.Namespace + " " + s.Object }
