package added

import (
	"fmt"
	"strings"
	"testing"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

func TestANewNodesSizeStartsFromItsModels(t *testing.T) {
	for _, c := range []struct{ model, eviction, cpu, memory, want, refusal string }{
		{model: "cpu=2,pods=50"},
		{cpu: "1", memory: "1Gi", want: "cpu=1,memory=1Gi"},
		{model: "cpu=2,pods=50", cpu: "1", want: "cpu=2,pods=50,cpu=1"},
		{memory: "64Mi", refusal: "memory=64Mi leaves nothing above the threshold of 100Mi"},
		{eviction: "memory.available<10%", memory: "64Mi", want: "memory=64Mi"},
	} {
		keeper := Keeper{Size: c.model, Eviction: c.eviction}
		node, err := keeper.define(&wherryv1.AddNode{Name: "spare", Cpu: c.cpu, Memory: c.memory})
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
		// An empty setting would take the model's away.
		if got, differs := node.Settings["agent"]["WHERRY_NODE_SIZE"]; got != c.want || differs != (c.want != "") {
			t.Errorf("%+v: got %q, and differs is %t", c, got, differs)
		}
	}
}
