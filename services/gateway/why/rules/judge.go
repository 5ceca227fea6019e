package rules

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/diagnosis"
	"wherry.dev/wherry/services/internal/terminal"
)

// Case is one cause, with every object that it was found on. The Finding is the first one's.
type Case struct {
	Finding
	Objects []Object
	// Workload is the one that the first object belongs to.
	Workload types.UID
}

// Judge runs the rules, and returns what they find, root cause first.
func Judge(all ...*Evidence) []Case {
	var found []Case
	// An owner is busy if anything is found below it, and troubled if that keeps it from serving.
	troubled, busy := map[types.UID]bool{}, map[types.UID]bool{}
	for _, e := range all {
		for _, object := range e.Objects {
			workload, _ := e.workloadOf(object)
			for _, finding := range e.judge(object) {
				found = append(found, Case{finding, []Object{object}, workload.GetUID()})
				for _, owner := range e.Owners[object.GetUID()] {
					busy[owner.GetUID()] = true
					troubled[owner.GetUID()] = troubled[owner.GetUID()] || finding.Outlook != Underway && finding.Outlook != Tolerable
				}
			}
		}
	}
	found = slices.DeleteFunc(found, func(c Case) bool {
		return c.Symptom && busy[c.Objects[0].GetUID()] || c.Outlook == Underway && troubled[c.Workload]
	})
	found = fold(found)
	slices.SortStableFunc(found, func(a, b Case) int { return cmp.Compare(a.rank(), b.rank()) })
	return found
}

func (e *Evidence) judge(object Object) []Finding {
	for _, rule := range objectRules {
		if findings := rule(e, object); findings != nil {
			return findings
		}
	}
	return nil
}

// Key is the same for one cause, in one diagnosis and the next.
func (c Case) Key() string {
	return c.Reason + " " + c.Part + " " + cmp.Or(c.Cause, string(c.Workload))
}

// fold makes one case of the findings that share a cause. The one with the worst outlook speaks for it.
func fold(found []Case) (folded []Case) {
	places := map[string]int{}
	for _, c := range found {
		key := c.Key()
		i, known := places[key]
		switch {
		case !known:
			places[key], folded = len(folded), append(folded, c)
		case c.Outlook > folded[i].Outlook || c.Outlook == folded[i].Outlook && c.Seen.After(folded[i].Seen):
			folded[i] = Case{c.Finding, append(c.Objects, folded[i].Objects...), c.Workload}
		default:
			folded[i].Objects = append(folded[i].Objects, c.Objects...)
		}
	}
	return folded
}

// rank puts first what can be the cause of what follows.
func (c Case) rank() int {
	layers := []diagnosis.Layer{configuration, scheduling, running, networking}
	switch rank := slices.Index(layers, c.Layer); {
	case c.Reason == nodeLost:
		return -1
	case c.Symptom, c.Aftermath:
		return rank + 2*len(layers)
	case c.Outlook == Tolerable:
		return rank + len(layers)
	default:
		return rank
	}
}

// Problem words a case. Nothing that it quotes can pass for a line of its own, or for a command.
func (c Case) Problem() diagnosis.Problem {
	about := cmp.Or(c.Blames, c.Objects[0])
	var quoted []string
	for _, quote := range c.Quote {
		quoted = append(quoted, strings.Split(strings.TrimRight(quote, "\n"), "\n")...)
	}
	problem := diagnosis.Problem{
		Layer: c.Layer, Object: terminal.Safe(Ref(about)), Namespace: about.GetNamespace(), Reason: terminal.Safe(c.Reason),
		Message: lines(c.Message, quoted), Fix: lines(c.Fix.Advice, c.Fix.Commands),
	}
	for _, object := range c.Objects {
		// A Service that leads to a faulty pod is no second victim.
		if !isPod(about) || isPod(object) {
			problem.Affected = append(problem.Affected, Ref(object))
		}
	}
	if len(problem.Affected) == 1 && (problem.Affected[0] == problem.Object || about.GetUID() == c.Workload) {
		problem.Affected = nil
	}
	return problem
}

func lines(first string, rest []string) string {
	safe := []string{terminal.Safe(first)}
	for _, line := range rest {
		safe = append(safe, terminal.Safe(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    ")))
	}
	return strings.Join(safe, "\n")
}
