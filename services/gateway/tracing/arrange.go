package tracing

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/trace"
)

// tree is the steps so far. A step is known by its index.
type tree struct {
	steps   []trace.Step
	parents []int
	// gained has what has begun to serve, and goal is the step at which the last of that did, or 0.
	gained map[string]bool
	goal   int
}

// arrange returns the steps of some entries as one tree, or none if no entry is to be shown. The
// effects of an entry that is not shown hang from the nearest of its causes that is.
func arrange(origin int64, subject Object, entries []*entry, arrivals []store.Arrival) []trace.Step {
	shown := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.hidden || len(e.news) == 0 })
	if len(shown) == 0 {
		return nil
	}
	t := &tree{steps: []trace.Step{root(origin, subject, shown)}, parents: []int{0}, gained: map[string]bool{}}
	// standIns has, for each revision, the step that its effects hang from.
	standIns := map[int64]int{}
	for _, e := range entries {
		parent, connected := standIns[e.cause]
		if !connected && !e.inferred && e.origin != origin {
			// An operator's transaction can hold more than the change that was inferred.
			continue
		}
		standIns[e.revision] = parent
		if e.hidden {
			continue
		}
		gains := false
		for i, said := range e.news {
			standIns[e.revision] = t.add(e.step(i), parent, standIns[e.revision])
			if gains = t.gain(said.gains); gains {
				t.reach(standIns[e.revision])
			}
		}
		for ; len(arrivals) > 0 && arrivals[0].Revision <= e.revision; arrivals = arrivals[1:] {
			if arrivals[0].Revision < e.revision {
				continue
			}
			if live := t.add(e.live(arrivals[0]), standIns[e.revision], standIns[e.revision]); gains {
				t.reach(live)
			}
		}
	}
	t.markCriticalPath()
	return t.steps
}

// root stands for the user's transaction, which can write many objects, and so is none of its changes.
func root(origin int64, subject Object, shown []*entry) trace.Step {
	about, written := shown[0], 0
	for _, e := range shown {
		if e.transaction == origin {
			if written++; subject.Kind != nil && e.is(subject) {
				about = e
			}
		}
	}
	step := trace.Step{
		ID: "0", Revision: origin, Time: about.time, Verb: trace.Admitted, Object: past.Name(about.Kind, about.Name), Namespace: about.Namespace,
		Summary: "admitted a change that you may not read",
	}
	if written > 0 {
		step.Actor, step.Summary = about.actor, "admitted"
	}
	if written > 1 {
		step.Summary = fmt.Sprintf("admitted %d objects in one transaction", written)
	}
	return step
}

func (e *entry) step(i int) trace.Step {
	step := trace.Step{
		ID: strconv.FormatInt(e.revision, 10), Revision: e.revision, Time: e.time, Actor: e.actor,
		Verb: e.news[i].verb, Summary: e.news[i].summary, Minor: e.news[i].minor, Inferred: e.inferred,
		Object: past.Name(e.Kind, e.Name), Namespace: e.Namespace, Node: e.node,
	}
	if i > 0 {
		step.ID += "." + strconv.Itoa(i)
	}
	if e.owner.Name != "" {
		step.Owner = strings.ToLower(e.owner.Kind) + "/" + e.owner.Name
	}
	return step
}

func (e *entry) live(arrival store.Arrival) trace.Step {
	step := e.step(0)
	step.ID, step.Time, step.Actor, step.Node = step.ID+"@"+arrival.Node, arrival.Time.UTC(), pki.Proxy(arrival.Node).Name, arrival.Node
	step.Verb, step.Summary, step.Inferred = trace.Live, "rules live on "+arrival.Node, false
	return step
}

// add returns a new step's index. Its parent differs from its cause where one write makes several steps.
func (t *tree) add(step trace.Step, cause, parent int) int {
	step.Cause, step.Parent = t.steps[cause].Revision, t.steps[parent].ID
	t.steps, t.parents = append(t.steps, step), append(t.parents, parent)
	return len(t.steps) - 1
}

// gain reports whether any of some gains is a first. A pod that recovers later does not move the goal.
func (t *tree) gain(gains []string) (first bool) {
	for _, gain := range gains {
		first, t.gained[gain] = first || !t.gained[gain], true
	}
	return first
}

func (t *tree) reach(step int) {
	if !t.steps[step].Time.Before(t.steps[t.goal].Time) {
		t.goal = step
	}
}

// markCriticalPath marks the way to the goal or, where nothing has begun to serve, to the last step forward.
func (t *tree) markCriticalPath() {
	if t.goal == 0 {
		for i, step := range t.steps {
			if !step.Minor && step.Verb != trace.Warning {
				t.reach(i)
			}
		}
	}
	started := map[string]int{}
	for i := t.goal; !t.steps[i].Critical; i = t.parents[i] {
		step := &t.steps[i]
		if step.Critical = true; step.Verb == trace.Started {
			started[step.Namespace+"/"+step.Object] = max(i, started[step.Namespace+"/"+step.Object])
		}
	}
	// A container waits for its image, though only an Event tells of the pull.
	for i, step := range t.steps {
		if (step.Verb == trace.Pulling || step.Verb == trace.Pulled) && i < started[step.Namespace+"/"+step.Object] {
			t.steps[i].Critical = true
		}
	}
}
