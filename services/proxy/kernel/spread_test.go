package kernel

import (
	"fmt"
	"maps"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/services/proxy/rules"
)

// answerers asks so often that chance leaves out one of three less than once in a billion times.
func (h *host) answerers(target string) string {
	answered := map[string]bool{}
	for range 60 {
		server, _ := h.ask(target)
		if answered[server] = true; len(server) > 1 {
			break
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(answered)), " ")
}

func (h *host) expectAll(target, want string) {
	h.t.Helper()
	if got := h.answerers(target); got != want {
		h.t.Errorf("%s asked %s, and was answered by %q; want %q", h.name, target, got, want)
	}
}

func sticky(affinity time.Duration) func(*labNode, *rules.Ruleset) {
	return func(_ *labNode, r *rules.Ruleset) {
		r.Affinity = map[rules.Frontend]time.Duration{}
		for frontend := range r.Backends {
			r.Affinity[frontend] = affinity
		}
	}
}

func TestAClientKeepsItsBackendForAsLongAsThatIsThere(t *testing.T) {
	l := newLab(t, false)
	a, b, _ := l.threePods()
	for _, target := range []string{"tcp 10.96.0.2:80", "udp 10.96.0.2:80"} {
		l.apply(services{target: {toB}}, sticky(time.Hour))
		a.expectAll(target, "b")
		l.apply(services{target: {toC}}, sticky(time.Hour))
		b.expectAll(target, "c")

		l.nodes[0].start(false)
		l.apply(services{target: {toA, toB, toC}}, sticky(time.Hour))
		a.expectAll(target, "b")
		b.expectAll(target, "c")

		l.apply(services{target: {toA, toC}}, sticky(time.Hour))
		next, _ := a.ask(target)
		if next != "a" && next != "c" {
			t.Errorf("without b, %s is answered by %q", target, next)
		}
		a.expectAll(target, next)
		l.apply(services{target: {toA, toB, toC}}, sticky(time.Hour))
		a.expectAll(target, next)

		l.apply(services{target: {toA, toB, toC}})
		a.expectAll(target, "a b c")
	}
}

func TestAffinityEndsAfterItsTimeout(t *testing.T) {
	t.Parallel()
	l := newLab(t, false)
	a, _, _ := l.threePods()
	// Of 40 frontends that choose anew, all choose b again once in a trillion times.
	lead := func(backends ...string) services {
		all := services{}
		for port := range uint16(40) {
			all["tcp "+netip.AddrPortFrom(netip.MustParseAddr("10.96.0.2"), 1+port).String()] = backends
		}
		l.apply(all, sticky(time.Second))
		return all
	}
	for target := range lead(toB) {
		a.expect(target, "b")
	}
	time.Sleep(1100 * time.Millisecond)
	for target := range lead(toB, toC) {
		if server, _ := a.ask(target); server == "c" {
			return
		}
	}
	t.Error("the client has kept its backend at every frontend")
}

func TestALocalFrontendKeepsOutsidersOnTheNodeAndTheirAddresses(t *testing.T) {
	l := newLab(t, false)
	a, _, c := l.threePods()
	l.control.route("eth0", "198.51.100.7/32", l.nodes[0].address)
	all := []string{toA, toB, toC}
	l.apply(services{"tcp :30080": all, "udp :30080": all, "tcp 198.51.100.7:80": all, "udp 198.51.100.7:80": all}, func(n *labNode, r *rules.Ruleset) {
		r.Local = map[rules.Frontend]int{}
		for frontend := range r.Backends {
			r.Local[frontend] = map[string]int{"node-1": 2, "node-2": 0}[n.name]
		}
	})
	for _, protocol := range []string{"tcp ", "udp "} {
		for _, address := range []string{"172.30.0.11:30080", "198.51.100.7:80"} {
			l.control.expectAll(protocol+address, "a b")
			a.expectAll(protocol+address, "a b c")
			if _, client := l.control.ask(protocol + address); client != controlAddress {
				t.Errorf("behind %s%s, the backend saw %q", protocol, address, client)
			}
		}
		l.control.expect(protocol+"172.30.0.12:30080", "refused")
		c.expectAll(protocol+"198.51.100.7:80", "a b c")
	}
}

func TestAUDPFlowFollowsAHostPort(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	const target = "udp 172.30.0.12:53"
	l.apply(services{target: {toC}})
	for _, from := range []*host{a, l.control} {
		flow, err := from.dial(target)
		must(t, err)
		for want, all := range map[string]services{"b": {target: {toB}}, "c": {target: {toC}}, "refused": nil} {
			l.apply(all)
			if got, _ := exchange(flow); got != want {
				t.Errorf("%s was answered by %q, want %q", from.name, got, want)
			}
		}
		must(t, flow.Close())
	}
}

// The kernel goes over every goto in a map whenever one is added, which no count of the proxy's own work shows.
func TestTheMapsHaveAGotoForEachSpreadAndNotForEachService(t *testing.T) {
	l, all := newLab(t, false), services{"tcp 10.96.0.2:80": {toA, toB}}
	for i := range 100 {
		all[fmt.Sprintf("tcp 10.96.1.%d:80", i)] = []string{toA}
	}
	l.apply(all)
	gotos := 0
	must(t, l.nodes[0].kernel.transact(func(b *batch) {
		sets, err := b.GetSets(table)
		must(t, err)
		for _, set := range sets {
			elements, err := b.GetSetElements(set)
			must(t, err)
			for _, element := range elements {
				if strings.Contains(string(element.Val), "one-of-") {
					gotos++
				}
			}
		}
	}))
	if gotos != 2 {
		t.Errorf("the maps have %d gotos, want 2", gotos)
	}
}

func TestNftCanListTheTable(t *testing.T) {
	if _, err := exec.LookPath("nft"); err != nil {
		t.Skip("this test needs the program nft")
	}
	l := newLab(t, false)
	a, b, c := l.threePods()
	allowed := only(rules.Allowance{From: spans(a.address, c.address), To: spans(b.address), Protocol: rules.TCP, FirstPort: 80, LastPort: 9000})
	l.apply(services{"tcp 10.96.0.2:80": {toB}}, sticky(time.Hour), l.guarded(allowed, rules.Guard{}))
	a.expect("tcp 10.96.0.2:80", "b")
	var listing []byte
	err := l.nodes[0].inside(func() (err error) {
		listing, err = exec.CommandContext(t.Context(), "nft", "list", "table", "ip", table.Name).CombinedOutput()
		return err
	})
	if err != nil || !strings.Contains(string(listing), "10.96.0.2 . tcp . 80 . "+a.address) {
		t.Errorf("nft does not show the client (%v):\n%s", err, listing)
	}
}
