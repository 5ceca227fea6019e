package trace

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// foldFrom is the number of like pods, or of one object's like steps, that are no longer each shown.
const foldFrom = 4

// foldRepeats keeps, of many like steps of one object, the last and the last that is critical.
func foldRepeats(branches []*branch) (kept []*branch) {
	alike := map[string][]*branch{}
	for _, b := range branches {
		if b.label == "" {
			alike[b.likeness()] = append(alike[b.likeness()], b)
		}
	}
	dropped := map[*branch]bool{}
	for _, group := range alike {
		last, critical := group[len(group)-1], lastCritical(group)
		if len(group) < foldFrom && last.Verb != Live && last.Verb != Warning {
			continue
		}
		earlier := 0
		for _, b := range group {
			if dropped[b] = b != last && b != critical; dropped[b] {
				earlier++
			}
		}
		if earlier > 0 && last.Verb != Live {
			last.Summary += fmt.Sprintf(" (after %d more like it)", earlier)
		}
	}
	return slices.DeleteFunc(branches, func(b *branch) bool { return dropped[b] })
}

// likeness is the same for the steps of one object that repeat each other. A warning starts with
// its reason, and the steps of a pod's several containers are no repeats.
func (s Step) likeness() string {
	switch s.Verb {
	case Warning:
		reason, _, _ := strings.Cut(s.Summary, ":")
		return reason
	case Live, Pulling, Pulled, Started, Exited:
		return s.Summary
	}
	return string(s.Verb)
}

func lastCritical(group []*branch) *branch {
	for _, b := range slices.Backward(group) {
		if b.Critical || slices.ContainsFunc(b.branches, func(below *branch) bool { return below.Critical }) {
			return b
		}
	}
	return nil
}

// foldPods puts one line in the place of many pods that have come to the same end.
func foldPods(branches []*branch) (folded []*branch) {
	alike := map[Verb][]*branch{}
	for _, b := range branches {
		if b.foldable() {
			alike[b.fate()] = append(alike[b.fate()], b)
		}
	}
	for _, b := range branches {
		if group := alike[b.fate()]; !b.foldable() || len(group) < foldFrom {
			folded = append(folded, b)
		} else if b == group[0] {
			folded = append(folded, crowd(group))
		}
	}
	return folded
}

func (b *branch) foldable() bool {
	return strings.HasPrefix(b.label, "pod/") && !slices.ContainsFunc(b.branches, func(below *branch) bool { return below.Inferred })
}

func (b *branch) last() *branch {
	if len(b.branches) == 0 {
		return b
	}
	return b.branches[len(b.branches)-1]
}

// fate is the last thing that happened to a pod. A probe's last complaint may be stored after its success.
func (b *branch) fate() Verb {
	verbs := b.verbs()
	if n := len(verbs); n > 1 && verbs[n-1] == Warning && verbs[n-2] == Ready {
		return Ready
	}
	return verbs[len(verbs)-1]
}

func (b *branch) verbs() []Verb {
	verbs := []Verb{b.Verb}
	for _, below := range b.branches {
		if below.label == "" {
			verbs = append(verbs, below.Verb)
		}
	}
	return verbs
}

// crowd returns the line that stands for some pods. One is shown below it: the critical one, or the slowest.
func crowd(pods []*branch) *branch {
	example := lastCritical(pods)
	if example == nil {
		example = slices.MaxFunc(pods, func(a, b *branch) int { return a.last().Time.Compare(b.last().Time) })
	}
	var shared []string
	for _, verb := range example.verbs() {
		lacks := func(pod *branch) bool { return !slices.Contains(pod.verbs(), verb) }
		if !slices.Contains(shared, string(verb)) && !slices.ContainsFunc(pods, lacks) {
			shared = append(shared, string(verb))
		}
	}
	perNode := map[string]int{}
	for _, pod := range pods {
		perNode[pod.last().Node]++
	}
	var places []string
	for _, node := range slices.Sorted(maps.Keys(perNode)) {
		if node != "" {
			places = append(places, fmt.Sprintf("%d on %s", perNode[node], node))
		}
	}
	line := &branch{Step: pods[0].Step, label: fmt.Sprintf("%d pods", len(pods)), branches: []*branch{example}}
	line.Summary, line.Critical = strings.Join(shared, ", "), false
	if len(places) >= foldFrom {
		line.Summary += fmt.Sprintf(" (on %d nodes)", len(places))
	} else if len(places) > 0 {
		line.Summary += " (" + strings.Join(places, ", ") + ")"
	}
	line.Summary += ", such as"
	return line
}
