package census

import (
	"slices"
	"testing"
)

func TestOnlyTheServicesOfNodesThatExistAreMissed(t *testing.T) {
	var missed []string
	for _, f := range complete([]finding{down(identity{proxy, "removed"}, "gone"), down(identity{proxy, "kept"}, "gone")}, []string{"kept"}) {
		missed = append(missed, f.Name+" "+f.Replica)
	}
	if want := []string{"controller ", "scheduler ", "node-agent kept", "proxy kept"}; !slices.Equal(missed, want) {
		t.Errorf("got %q, want %q", missed, want)
	}
}
