package trace

import (
	"fmt"
	"slices"
	"strings"

	"wherry.dev/wherry/services/internal/terminal"
)

// Ticker writes the steps of one trace as they come, a line for each.
type Ticker struct {
	Colours terminal.Palette
	pen     pen
	// warned has each object with each warning that it has had.
	warned map[[2]string]bool
}

// Lines returns the text for the next steps, the first of which is the root. It leaves out the minor
// ones and repeated warnings, and gives one line to many pods that have taken the same step.
func (t *Ticker) Lines(steps []Step) string {
	if t.pen.start.IsZero() && len(steps) > 0 {
		t.pen = pen{colours: t.Colours, start: steps[0].Time, actorWidth: len("controller")}
		t.warned = map[[2]string]bool{}
	}
	steps = slices.DeleteFunc(slices.Clone(steps), t.needless)
	slices.SortStableFunc(steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
	pods, last := map[string]map[string]bool{}, map[string]int{}
	for i, s := range steps {
		if likeness := s.likeness(); strings.HasPrefix(s.Object, "pod/") {
			if pods[likeness] == nil {
				pods[likeness] = map[string]bool{}
			}
			pods[likeness][s.key()], last[likeness] = true, i
		}
	}
	var text strings.Builder
	for i, s := range steps {
		label, count := s.Object, len(pods[s.likeness()])
		switch {
		case s.Parent == "":
			label = ""
		case !strings.HasPrefix(s.Object, "pod/") || count < foldFrom:
		case i != last[s.likeness()]:
			continue
		default:
			label = fmt.Sprintf("%d pods", count)
			if s.Verb != Warning {
				s.Summary = string(s.Verb)
			}
		}
		text.WriteString(t.pen.line(s, "", label))
	}
	return text.String()
}

func (t *Ticker) needless(s Step) bool {
	if s.Verb != Warning {
		return s.Minor
	}
	warning := [2]string{s.key(), s.Summary}
	repeated := t.warned[warning]
	t.warned[warning] = true
	return repeated
}
