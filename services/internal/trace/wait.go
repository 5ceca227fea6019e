package trace

import (
	"fmt"
	"slices"
	"time"

	"wherry.dev/wherry/services/internal/terminal"
)

// timing says how long the critical path took and where most of that went, or nothing if it took no time.
func (t Trace) timing(colours terminal.Palette) string {
	path := slices.DeleteFunc(slices.Clone(t.Steps), func(s Step) bool { return !s.Critical || s.Minor })
	slices.SortStableFunc(path, func(a, b Step) int { return a.Time.Compare(b.Time) })
	var longest time.Duration
	var from, to Step
	for i := 1; i < len(path); i++ {
		if wait := path[i].Time.Sub(path[i-1].Time); wait > longest {
			longest, from, to = wait, path[i-1], path[i]
		}
	}
	if longest == 0 {
		return ""
	}
	return fmt.Sprintf("%s The critical path took %s. Its longest wait, %s, was %s.", colours.Yellow("*"),
		colours.Bold(brief(path[len(path)-1].Time.Sub(path[0].Time))), brief(longest), terminal.Safe(waitBetween(from, to)))
}

// waitBetween says what the time between two steps went into. The later one only ends the wait, and
// need not be its reason: a node turns to a pod's image once the sandbox and the volumes are there.
func waitBetween(from, to Step) string {
	same := from.key() == to.key()
	switch to.Verb {
	case Pulling, Pulled:
		if same && from.Verb == Pulling && to.Verb == Pulled {
			return "for " + to.Object + " to pull its image"
		}
		if same && slices.Contains([]Verb{Bound, Created, Stored}, from.Verb) {
			return "for the sandbox and volumes of " + to.Object + " to be set up"
		}
		return "for " + to.Object + " to get to its next container"
	case Live:
		return "for the rules to go live on " + to.Node
	case Bound, Created, Scaled, Deleted:
		return "for " + to.Object + " to be " + string(to.Verb)
	case Started:
		return "for " + to.Object + " to start"
	case Ready:
		return "for " + to.Object + " to become ready"
	case Completed:
		return "for " + to.Object + " to complete"
	case Exited:
		return "for a container of " + to.Object + " to exit"
	case Endpoint:
		return "for the endpoints in " + to.Object + " to change"
	case Opened:
		return "for " + to.Object + " to open on the host"
	}
	return "before this step of " + to.Object + ": " + to.Summary
}
