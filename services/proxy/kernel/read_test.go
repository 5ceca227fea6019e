package kernel

import (
	"fmt"
	"testing"
	"time"

	"wherry.dev/wherry/services/proxy/rules"
)

func TestServicesAreReadFromTheKernelAndNotFromMemory(t *testing.T) {
	l := newLab(t, false)
	k := l.nodes[0].kernel
	expect := func(want rules.Ruleset) {
		t.Helper()
		got, err := k.Services()
		must(t, err)
		if fmt.Sprint(got.Backends, got.Local, got.Affinity) != fmt.Sprint(want.Backends, want.Local, want.Affinity) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	var written rules.Ruleset
	l.apply(services{"tcp 10.96.0.2:80": {toA, toB, toC}, "udp 10.96.0.2:53": {toC}, "tcp :30080": {toA, toC}}, func(n *labNode, r *rules.Ruleset) {
		r.Local, r.Affinity = map[rules.Frontend]int{}, map[rules.Frontend]time.Duration{}
		for frontend := range r.Backends {
			switch frontend.Port() {
			case 30080:
				r.Local[frontend], r.Affinity[frontend] = 1, time.Minute
			case 53:
				r.Local[frontend] = 0
			}
		}
		if n.kernel == k {
			written = *r
		}
	})
	expect(written)
	must(t, k.transact(k.replace))
	expect(rules.Ruleset{})
}
