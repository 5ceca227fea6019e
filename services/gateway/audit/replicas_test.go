package audit

import (
	"slices"
	"strconv"
	"testing"
)

func TestReplicasShareOneLog(t *testing.T) {
	config := Config{Dir: t.TempDir(), Bytes: 100_000}
	replicas := []*Log{opened(t, config), opened(t, config)}
	var want []string
	for i := 1000; i < 2000; i++ {
		record(t, replicas[i%2], strconv.Itoa(i))
		want = append(want, strconv.Itoa(i))
	}
	// So many span several files.
	const kept = 100
	for _, l := range replicas {
		if got := slices.Sorted(slices.Values(newest(t, l, kept))); !slices.Equal(got, want[len(want)-kept:]) {
			t.Errorf("the newest events are %v", got)
		}
	}
}
