package safe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// figuresIn returns the millicores and mebibytes in the row of `kubectl top` that starts with some names.
func figuresIn(table string, names ...string) (cpu, memory int, err error) {
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) > len(names) && slices.Equal(cells[:len(names)], names) {
			cells = slices.DeleteFunc(cells[len(names):], func(cell string) bool { return strings.HasSuffix(cell, "%") })
			_, err = fmt.Sscanf(strings.Join(cells, " "), "%dm %dMi", &cpu, &memory)
			return cpu, memory, err
		}
	}
	return 0, 0, fmt.Errorf("there is no row for %v in:\n%s", names, table)
}

func TestTopShowsWhatPodsAndNodesUse(t *testing.T) {
	u := newUser(t)
	u.Run(
		cluster.Pod{Name: "busy", Command: `[specimen, burn, "600"]`, Container: "resources: {limits: {cpu: 50m}}", Spec: cluster.On(cluster.Nodes[0])},
		cluster.Pod{
			Name: "full", Container: "volumeMounts: [{name: scratch, mountPath: /scratch}]",
			Spec: "volumes: [{name: scratch, emptyDir: {medium: Memory}}]\n" + cluster.On(cluster.Nodes[1]),
		},
	)
	u.Exec("full", "fill", "/scratch/file", "48")

	u.Until("one pod is at its limit, and the other is idle and holds its file", func() error {
		table := u.Try("top", "pods", "--containers").Output()
		busyCPU, busyMemory, err := figuresIn(table, "busy", "app")
		if err != nil {
			return err
		}
		idleCPU, fullMemory, err := figuresIn(table, "full", "app")
		if err != nil {
			return err
		}
		return cluster.Unless(busyCPU >= 25 && busyCPU <= 60 && idleCPU <= 10 && busyMemory < 32 && fullMemory >= 48 && fullMemory < 80, "top shows:\n%s", table)
	})
	if chosen := u.Kubectl("top", "pods", "--selector", "app=busy", "--no-headers"); !strings.HasPrefix(chosen, "busy") || strings.Contains(chosen, "full") {
		t.Errorf("with a selector, top shows:\n%s", chosen)
	}
	u.Expect(u.Kubectl("get", "podmetrics", "full"), "NAME CPU MEMORY WINDOW full")
	nodes := u.Kubectl("top", "nodes")
	for _, node := range cluster.Nodes {
		if cpu, memory, err := figuresIn(nodes, node); err != nil || cpu == 0 || memory < 48 {
			t.Errorf("%s uses less than its pods (%v):\n%s", node, err, nodes)
		}
	}
}
