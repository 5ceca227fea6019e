package kernel

import (
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wherry.dev/wherry/services/proxy/rules"
)

// spans takes addresses and ranges such as "10.0.0.1-10.0.0.9".
func spans(texts ...string) (all rules.Spans) {
	for _, text := range texts {
		ends := strings.Split(text, "-")
		all = append(all, rules.Span{First: netip.MustParseAddr(ends[0]), Last: netip.MustParseAddr(ends[len(ends)-1])})
	}
	return all
}

var anywhere = spans("0.0.0.0-255.255.255.255")

func only(allowed ...rules.Allowance) rules.Guard {
	return rules.Guard{Enforced: true, Allowed: allowed}
}

// guarded has the first node enforce the guards.
func (l *lab) guarded(ingress, egress rules.Guard) func(*labNode, *rules.Ruleset) {
	return func(n *labNode, r *rules.Ruleset) {
		if n == l.nodes[0] {
			r.Ingress, r.Egress = ingress, egress
		}
	}
}

// expectSilence needs little patience: the kernel delivers a packet, and answers a SYN, before
// the call that sends it returns.
func (h *host) expectSilence(targets ...string) {
	h.t.Helper()
	const wait = 200 * time.Millisecond
	for _, target := range targets {
		protocol, address, _ := strings.Cut(target, " ")
		err := h.inside(func() error {
			conn, err := net.DialTimeout(protocol+"4", address, wait)
			if err != nil {
				return err
			}
			defer conn.Close()
			if protocol == "udp" {
				_, _ = conn.Write([]byte{0})
				_ = conn.SetDeadline(time.Now().Add(wait))
				_, err = conn.Read([]byte{0})
			}
			return err
		})
		if !os.IsTimeout(err) {
			h.t.Errorf("%s asked %s, and its packet was not dropped (%v)", h.name, target, err)
		}
	}
}

func TestIngressIsOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	l := newLab(t, false)
	a, b, c := l.threePods()
	a.serve(":8081")
	a.serve(":8082")
	all := services{"tcp 10.96.0.2:80": {toA}, "tcp :30080": {toA}}
	l.apply(all, l.guarded(only(
		rules.Allowance{From: anywhere, To: spans(b.address)},
		rules.Allowance{From: spans("0.0.0.0-9.0.0.0", c.address, "200.0.0.0-255.255.255.255"), To: spans(a.address), Protocol: rules.TCP, FirstPort: 8080, LastPort: 8081},
	), rules.Guard{}))
	check := func() {
		for _, target := range []string{"tcp " + toA, "tcp 10.244.1.2:8081", "tcp 10.96.0.2:80"} {
			c.expect(target, "a")
		}
		c.expectSilence("udp "+toA, "tcp 10.244.1.2:8082")
		b.expectSilence("tcp "+toA, "tcp 10.96.0.2:80", "tcp 172.30.0.11:30080")
	}
	check()
	l.control.expectSilence("tcp 172.30.0.11:30080", "tcp 172.30.0.12:30080")
	l.nodes[1].expectSilence("tcp " + toA)
	l.nodes[0].expect("tcp 10.244.1.2:8082", "a")
	a.expect("tcp 10.96.0.2:80", "a")
	a.expect("udp "+toB, "b")
	a.expect("udp "+toC, "c")
	a.expect("tcp 10.244.1.99:80", "refused")

	l.nodes[0].start(false)
	check()
	l.apply(all)
	b.expect("tcp "+toA, "a")
}

func TestEgressIsOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	l := newLab(t, true)
	a, b, c := l.threePods()
	l.nodes[0].serve("10.96.0.10:53")
	l.engine.serve(outsideAddress + ":443")
	l.control.serve(":4222")
	all := services{"tcp 10.96.0.2:80": {toC}, "tcp 10.96.0.3:80": {toB}}
	l.apply(all, l.guarded(rules.Guard{}, only(
		rules.Allowance{From: spans(b.address), To: anywhere},
		rules.Allowance{From: spans(a.address), To: spans(c.address), Protocol: rules.TCP},
	)))
	a.expect("tcp 10.96.0.2:80", "c")
	a.expectSilence("udp "+toC, "tcp "+toB, "tcp 10.96.0.3:80", "udp 10.96.0.10:53", "tcp "+outsideAddress+":443")
	c.expect("udp "+toA, "a")
	l.nodes[0].expect("tcp "+toA, "a")
	b.expect("udp 10.96.0.10:53", "node-1")
	b.expect("tcp "+outsideAddress+":443", "engine")
	b.expect("tcp "+controlAddress+":4222", "refused")

	l.apply(all, l.guarded(rules.Guard{}, only(rules.Allowance{From: spans(a.address), To: spans("10.96.0.10", "192.0.2.0-255.255.255.255")})))
	a.expect("udp 10.96.0.10:53", "node-1")
	a.expect("tcp "+outsideAddress+":443", "engine")
	a.expectSilence("tcp " + toC)
}

func TestANewNodeIsClosedUntilItKnowsThePolicies(t *testing.T) {
	t.Parallel()
	l := newLab(t, false)
	a, b, _ := l.threePods()
	must(t, l.nodes[0].kernel.transact(func(b *batch) { b.DelTable(table) }))
	l.nodes[0].start(false)
	a.expectSilence("tcp " + toB)
	l.apply(nil)
	b.expect("tcp "+toA, "a")
}

func TestAPodCannotSendUnderAnAllowedAddress(t *testing.T) {
	t.Parallel()
	l := newLab(t, false)
	a, b, c := l.threePods()
	l.apply(nil, l.guarded(only(rules.Allowance{From: spans(c.address), To: spans(a.address)}), rules.Guard{}))
	b.assign("lo", c.address+"/32")
	must(t, b.inside(func() error {
		conn, err := net.DialUDP("udp4", &net.UDPAddr{IP: net.ParseIP(c.address)}, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(toA)))
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write([]byte{0})
		return err
	}))
	c.expect("udp "+toA, "a")
	if arrived := a.served.Load(); arrived != 1 {
		t.Errorf("%d datagrams arrived, and c sent one", arrived)
	}
}

func TestNoPacketSlipsThroughOrIsLostWhileALargePolicyChanges(t *testing.T) {
	l := newLab(t, false)
	a, b, c := l.threePods()
	change := func(others int) {
		from, address := spans(c.address), netip.MustParseAddr("10.244.3.0")
		for range others {
			address = address.Next().Next()
			from = append(from, rules.Span{First: address, Last: address})
		}
		l.apply(nil, l.guarded(only(rules.Allowance{From: from, To: spans(a.address)}), rules.Guard{}))
	}
	change(5000)
	denied, err := b.dial("udp " + toA)
	must(t, err)
	defer denied.Close()
	var done atomic.Bool
	var asked int64
	var client sync.WaitGroup
	client.Go(func() {
		for ; asked < 5000 && !done.Load() && !t.Failed(); asked++ {
			_, _ = denied.Write([]byte{0})
			c.expect("udp "+toA, "a")
		}
	})
	for others := range 30 {
		change(others * 40)
	}
	done.Store(true)
	client.Wait()
	if arrived := a.served.Load(); arrived != asked {
		t.Errorf("%d datagrams arrived, and %d were allowed", arrived, asked)
	}
}
