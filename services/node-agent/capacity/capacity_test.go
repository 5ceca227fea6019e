package capacity

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestSettings(t *testing.T) {
	host := Amounts{corev1.ResourceCPU: 8000, Memory: 16 << 30, Disk: 100 << 30, PIDs: 30000}
	for _, c := range []struct{ size, eviction, want string }{
		{"", "", "8 16284Mi 102144Mi 110"},
		{"cpu=1500m, memory=1Gi,pods=20", "", "1500m 924Mi 102144Mi 20"},
		{"memory=1Gi", "memory.available<25%,nodefs.available<0", "8 768Mi 100Gi 110"},
		{"", "nodefs.available<1Pi", "8 16284Mi 0 110"},
		{"memory=64Mi", "", "memory=64Mi leaves nothing above the threshold of 100Mi"},
		{"gpu=1", "", `WHERRY_NODE_SIZE: "gpu=1" does not start with`},
		{"cpu", "", "does not end in a quantity"},
		{"cpu=0", "", "does not end in a quantity"},
		{"cpu=-1", "", "does not end in a quantity"},
		{"cpu=9E", "", "does not end in a quantity"},
		{"pods=254", "", "no more than 253 pods"},
		{"", "memory<1Gi", `WHERRY_EVICTION: "memory<1Gi" does not start with`},
		{"", "memory.available<101%", "does not end in a quantity or a percentage"},
		{"", "memory.available<NaN%", "does not end in a quantity or a percentage"},
	} {
		node, err := New(host, c.size, c.eviction)
		got := fmt.Sprint(err)
		if room := node.Allocatable(); err == nil {
			got = fmt.Sprint(room.Cpu(), room.Memory(), room.StorageEphemeral(), room.Pods())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q and %q: got %s, want %s", c.size, c.eviction, got, c.want)
		}
	}
}
