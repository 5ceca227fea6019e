package trace

import (
	"cmp"
	"slices"
	"strings"
)

// branch is one line of the text, and those below it. The text is a tree of objects, each with its
// later steps: the tree of causes would go one level deeper with every step of a rollout.
type branch struct {
	Step
	// label is what the line is about, or empty where that is the line above.
	label    string
	branches []*branch
}

// outline arranges the steps that are not minor. An object goes under its owner or, if it has none,
// under the object that led to it.
func outline(steps []Step) *branch {
	root := &branch{Step: steps[0]}
	objects := map[string]*branch{}
	// homes has, for each step, the branch of its object or else of the nearest cause that has one.
	homes := map[string]*branch{root.ID: root}
	for _, step := range steps[1:] {
		above := cmp.Or(homes[step.Parent], root)
		switch own := objects[step.key()]; {
		case own != nil && !step.Minor:
			own.branches = append(own.branches, &branch{Step: step})
		case !step.Minor:
			if step.Owner != "" {
				above = cmp.Or(objects[step.Namespace+" "+step.Owner], objects[" "+step.Owner], root)
			}
			objects[step.key()] = &branch{Step: step, label: step.Object}
			above.branches = append(above.branches, objects[step.key()])
		}
		homes[step.ID] = cmp.Or(objects[step.key()], above)
	}
	root.tidy()
	// Traffic comes after what serves it, wherever a file has put the Service.
	slices.SortStableFunc(root.branches, func(a, b *branch) int { return cmp.Compare(a.rank(), b.rank()) })
	return root
}

func (b *branch) rank() int {
	kind, _, _ := strings.Cut(b.label, "/")
	return slices.Index([]string{"service", "endpointslice"}, kind)
}

func (b *branch) tidy() {
	for _, below := range b.branches {
		below.tidy()
	}
	slices.SortStableFunc(b.branches, func(a, b *branch) int { return a.Time.Compare(b.Time) })
	b.branches = foldPods(foldRepeats(b.branches))
}
