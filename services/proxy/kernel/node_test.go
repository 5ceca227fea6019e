package kernel

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"wherry.dev/wherry/services/internal/localnet"
	"wherry.dev/wherry/services/internal/network"
	"wherry.dev/wherry/services/proxy/rules"
)

// silence is how long a test listens for an answer that must not come.
const silence = 200 * time.Millisecond

func TestHostNetworkPodsAreReachedButNotTheIngressPortsBesideThem(t *testing.T) {
	l := newLab(t, false)
	a, _, c := l.threePods()
	for _, address := range []string{":9000", ":10280", ":10283"} {
		l.nodes[0].serve(address)
	}
	l.nodes[1].serve(":9000")
	l.apply(services{
		"tcp 10.96.0.2:80": {"172.30.0.11:9000"}, "udp 10.96.0.2:80": {"172.30.0.11:9000"}, "tcp :30080": {"172.30.0.11:9000"},
		"tcp 10.96.0.3:80": {"172.30.0.11:10283"}, "tcp :30081": {"172.30.0.11:10283"},
	}, func(_ *labNode, r *rules.Ruleset) {
		r.OpenNodes = map[netip.Addr]bool{netip.MustParseAddr("172.30.0.11"): true}
	})
	for _, from := range []*host{a, c, l.nodes[0].host, l.nodes[1].host} {
		for _, target := range []string{"tcp 172.30.0.11:9000", "tcp 10.96.0.2:80", "udp 10.96.0.2:80", "tcp 172.30.0.12:30080"} {
			from.expect(target, "node-1")
		}
	}
	for _, from := range []*host{a, c} {
		for _, target := range []string{"tcp 172.30.0.12:9000", "tcp 172.30.0.11:10280", "tcp 10.96.0.3:80"} {
			from.expect(target, "refused")
		}
	}
	l.control.expect("tcp 172.30.0.11:10283", "node-1")
	l.control.expect("tcp 172.30.0.11:30081", "refused")
	l.control.expect("tcp 172.30.0.12:30081", "refused")
}

func TestWithEgressOffNothingLeavesFromTheNodeItself(t *testing.T) {
	for egress, want := range map[bool]string{true: "engine", false: "refused"} {
		l := newLab(t, egress)
		l.engine.serve(":443")
		l.apply(services{"tcp 10.96.0.2:80": {outsideAddress + ":443"}, "tcp :30080": {outsideAddress + ":443"}})
		for _, address := range []string{outsideAddress + ":443", engineAddress + ":443", "10.96.0.2:80", "172.30.0.11:30080"} {
			l.nodes[0].expect("tcp "+address, want)
		}
	}
}

func TestAHostPortOnLoopbackIsForTheNodeAlone(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	must(t, l.nodes[0].inside(func() error { return localnet.Route(netip.MustParseAddr(a.address)) }))
	l.apply(services{"tcp 127.0.0.1:81": {toA}, "udp 127.0.0.1:81": {toA}, "tcp :81": {toB}})
	l.nodes[0].expect("tcp 127.0.0.1:81", "a")
	l.nodes[0].expect("udp 127.0.0.1:81", "a")
	l.nodes[0].expect("tcp 172.30.0.11:81", "b")
	a.expect("tcp 172.30.0.11:81", "b")
}

func TestAPodKeepsItsHairpinWhileAnyFrontendLeadsToIt(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	l.apply(services{"tcp 10.96.0.2:80": {toA}, "tcp 10.96.0.3:80": {toA}})
	gone := rules.Frontend{AddrPort: netip.MustParseAddrPort("10.96.0.3:80"), Protocol: rules.TCP}
	must(t, l.nodes[0].kernel.Apply(rules.Change{Before: &rules.Ruleset{Backends: map[rules.Frontend][]netip.AddrPort{gone: {netip.MustParseAddrPort(toA)}}}}))
	a.expect("tcp 10.96.0.2:80", "a")
	a.expect("tcp 10.96.0.3:80", "refused")
}

func TestPoliciesJudgeAnIngressAlikeOnEitherNode(t *testing.T) {
	l := newLab(t, false)
	a, b, _ := l.threePods()
	only := func(address string) rules.Spans {
		return rules.Spans{{First: netip.MustParseAddr(address), Last: netip.MustParseAddr(address)}}
	}
	l.apply(nil, func(n *labNode, r *rules.Ruleset) {
		r.Side = network.NodeSide(n.pods)
		r.Ingress = rules.Guard{Enforced: true, Allowed: []rules.Allowance{{From: only("10.244.1.1"), To: only(a.address)}, {From: only("10.244.2.1"), To: only(a.address)}}}
	})
	for _, n := range l.nodes {
		dial := func(to string, limit time.Duration) error {
			dialer := net.Dialer{Timeout: limit, LocalAddr: &net.TCPAddr{IP: network.NodeSide(n.pods).AsSlice()}, Control: func(_, _ string, conn syscall.RawConn) error {
				return conn.Control(func(fd uintptr) {
					_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_MARK, network.IngressMark)
				})
			}}
			return n.inside(func() error {
				conn, err := dialer.Dial("tcp4", to)
				if err == nil {
					err = conn.Close()
				}
				return err
			})
		}
		must(t, dial(toA, patience))
		if err := dial(toB, silence); !os.IsTimeout(err) {
			t.Errorf("from %s, an Ingress's connection to a closed pod ended with %v", n.name, err)
		}
	}
	l.nodes[0].expect("tcp "+toB, b.name)
}

func TestAQueryIsNotRefusedWhileDNSIsAway(t *testing.T) {
	a, _, _ := newLab(t, false).threePods()
	conn, err := a.dial("udp 10.96.0.10:53")
	must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("?"))
	must(t, errors.Join(err, conn.SetDeadline(time.Now().Add(silence))))
	_, overUDP := conn.Read([]byte{0})
	overTCP := a.inside(func() error { _, err := net.DialTimeout("tcp4", "10.96.0.10:53", silence); return err })
	if !os.IsTimeout(overUDP) || !os.IsTimeout(overTCP) {
		t.Errorf("want silence, got %v and %v", overUDP, overTCP)
	}
}

func TestPodsCannotSendToTheTunnelsPortWhileThereAreOtherHosts(t *testing.T) {
	l := newLab(t, true)
	a, _, _ := l.threePods()
	l.engine.serve(outsideAddress + ":4789")
	l.apply(nil, func(_ *labNode, r *rules.Ruleset) {
		r.Distant = map[netip.Addr]bool{netip.MustParseAddr("10.243.0.2"): true}
	})
	a.expect("udp "+outsideAddress+":4789", "refused")
	a.expect("tcp "+outsideAddress+":4789", "engine")
	l.apply(nil)
	a.expect("udp "+outsideAddress+":4789", "engine")
}
