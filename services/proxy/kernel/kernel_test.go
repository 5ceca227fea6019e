package kernel

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"

	"wherry.dev/wherry/services/proxy/rules"
)

// threePods returns a and b on the first node, and c on the second.
func (l *lab) threePods() (a, b, c *host) {
	return l.nodes[0].pod("a", "10.244.1.2"), l.nodes[0].pod("b", "10.244.1.3"), l.nodes[1].pod("c", "10.244.2.2")
}

const toA, toB, toC = "10.244.1.2:8080", "10.244.1.3:8080", "10.244.2.2:8080"

func TestPodsReachEachOtherUnderTheirOwnAddresses(t *testing.T) {
	a, b, c := newLab(t, false).threePods()
	for _, from := range []*host{a, b, c} {
		for _, to := range []*host{a, b, c} {
			if server, client := from.ask("tcp " + to.address + ":8080"); server != to.name || client != from.address {
				t.Errorf("%s asked %s: %q answered, and saw %q", from.name, to.name, server, client)
			}
		}
	}
}

func TestAServiceReachesEveryBackendFromEverywhere(t *testing.T) {
	l := newLab(t, false)
	a, b, c := l.threePods()
	all := []string{toA, toB, toC}
	l.apply(services{"tcp 10.96.0.2:80": all, "udp 10.96.0.2:80": all, "tcp :30080": all, "udp :30080": all})
	for from, addresses := range map[*host][]string{
		a:               {"10.96.0.2:80", "172.30.0.11:30080", "172.30.0.12:30080"},
		b:               {"10.96.0.2:80"},
		c:               {"10.96.0.2:80"},
		l.nodes[0].host: {"10.96.0.2:80", "172.30.0.11:30080"},
		l.control:       {"172.30.0.11:30080", "172.30.0.12:30080"},
	} {
		for _, address := range addresses {
			for _, protocol := range []string{"tcp ", "udp "} {
				from.expectAll(protocol+address, "a b c")
			}
		}
	}
}

func TestABackendSeesItsClientUnlessThatIsItself(t *testing.T) {
	l := newLab(t, false)
	a, b, c := l.threePods()
	l.apply(services{"tcp 10.96.0.2:80": {toA}})
	for from, want := range map[*host]string{a: "10.244.1.1", b: b.address, c: c.address} {
		if server, client := from.ask("tcp 10.96.0.2:80"); server != "a" || client != want {
			t.Errorf("%s was answered by %q, which saw %q; want a and %s", from.name, server, client, want)
		}
	}
}

func TestOnePortNumberCarriesTCPAndUDPApart(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	l.apply(services{"tcp 10.96.0.2:53": {toB}, "udp 10.96.0.2:53": {toC}})
	a.expect("tcp 10.96.0.2:53", "b")
	a.expect("udp 10.96.0.2:53", "c")
	l.apply(services{"udp 10.96.0.2:53": {toC}})
	a.expect("tcp 10.96.0.2:53", "refused")
	a.expect("udp 10.96.0.2:53", "c")
}

func TestAnAddressThatNobodyHasIsRefusedAtOnce(t *testing.T) {
	l := newLab(t, true)
	a, _, _ := l.threePods()
	l.apply(services{"tcp 10.96.0.2:80": {toC}})
	for _, address := range []string{"10.96.0.2:8080", "10.96.0.3:80", "10.96.0.10:80", "10.244.1.99:80", "10.244.2.99:80", "10.244.7.2:80"} {
		for _, from := range []*host{a, l.nodes[0].host} {
			from.expect("tcp "+address, "refused")
			from.expect("udp "+address, "refused")
		}
	}
}

func TestARemovedBackendKeepsItsTCPConnectionsAndLosesItsUDPFlows(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	l.apply(services{"tcp 10.96.0.2:80": {toB}, "udp 10.96.0.2:80": {toB}})
	tcp, err := a.dial("tcp 10.96.0.2:80")
	must(t, err)
	defer tcp.Close()
	udp, err := a.dial("udp 10.96.0.2:80")
	must(t, err)
	defer udp.Close()
	check := func(when, want string) {
		overTCP, _ := exchange(tcp)
		overUDP, _ := exchange(udp)
		if got := overTCP + " " + overUDP; got != want {
			t.Errorf("%s, TCP and UDP were answered by %q; want %q", when, got, want)
		}
	}
	check("at first", "b b")
	l.apply(services{"tcp 10.96.0.2:80": {toC}, "udp 10.96.0.2:80": {toC}})
	check("after the change", "b c")
	a.expect("tcp 10.96.0.2:80", "c")
	l.apply(nil)
	check("without the Service", "b refused")
	l.apply(services{"udp 10.96.0.2:80": {toB}})
	check("with it again", "b b")
}

func TestNoConnectionIsLostToAChangeOrARestart(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	steps := [][]string{{toA}, {toA, toB, toC}, {toB}, {toC}, {toB, toC}}
	l.apply(services{"tcp 10.96.0.2:80": steps[0]})
	var done atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	for range 2 {
		clients.Go(func() {
			for i := 0; i < 5000 && !done.Load(); i++ {
				if server, _ := a.ask("tcp 10.96.0.2:80"); len(server) != 1 {
					t.Errorf("connection %d: %s", i, server)
					return
				}
			}
		})
	}
	for i := range 60 {
		if i%3 == 0 {
			l.nodes[0].start(false)
			a.expect("tcp 10.96.0.2:81", "refused")
		}
		l.apply(services{"tcp 10.96.0.2:80": steps[i%len(steps)]})
	}
}

func TestARestartKeepsServicesUntilItKnowsBetter(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	l.apply(services{"tcp 10.96.0.2:80": {toC}})
	l.nodes[0].start(false)
	a.expect("tcp 10.96.0.2:80", "c")
	l.apply(services{"tcp 10.96.0.3:80": {toB}})
	a.expect("tcp 10.96.0.2:80", "refused")
	a.expect("tcp 10.96.0.3:80", "b")
}

func TestPodsReachOnlyTheAPIOfTheControlPlane(t *testing.T) {
	for _, egress := range []bool{false, true} {
		l := newLab(t, egress)
		a, _, _ := l.threePods()
		l.control.serve(":6443")
		l.control.serve(":4222")
		l.engine.serve(":5432")
		l.nodes[0].serve(":9000")
		l.nodes[1].serve(":9000")
		l.apply(services{"tcp 10.96.0.1:443": {controlAddress + ":6443"}, "tcp 10.96.0.2:80": {controlAddress + ":4222"}, "tcp :30080": {controlAddress + ":4222"}})
		l.nodes[0].expect("tcp "+controlAddress+":4222", "control")
		a.expect("tcp 10.96.0.1:443", "control")
		for _, address := range []string{
			controlAddress + ":4222", controlAddress + ":6443", engineAddress + ":5432", "10.96.0.2:80",
			"10.244.1.1:9000", "172.30.0.11:9000", "172.30.0.12:9000", "172.30.0.11:30080", "172.30.0.12:30080",
		} {
			a.expect("tcp "+address, "refused")
		}
	}
}

func TestNothingLeavesWithEgressOff(t *testing.T) {
	l := newLab(t, true)
	a, _, _ := l.threePods()
	node := l.nodes[0]
	l.engine.serve(outsideAddress + ":53")
	l.engine.serve(outsideAddress + ":443")
	external := services{"tcp 10.96.0.2:80": {outsideAddress + ":443"}, "udp 10.96.0.2:80": {outsideAddress + ":443"}}
	l.apply(external)
	expect := func(want string) {
		for _, protocol := range []string{"tcp ", "udp "} {
			a.expect(protocol+outsideAddress+":443", want)
			a.expect(protocol+outsideAddress+":53", want)
			a.expect(protocol+"10.96.0.2:80", want)
			node.expect(protocol+outsideAddress+":53", want)
		}
	}
	expect("engine")
	open, err := a.dial("tcp " + outsideAddress + ":443")
	must(t, err)
	defer open.Close()
	if _, client := exchange(open); client != node.address {
		t.Errorf("the outside saw %q, and should see the node's address", client)
	}

	before := l.engine.served.Load()
	node.start(false)
	expect("refused")
	l.apply(external)
	expect("refused")
	if server, _ := exchange(open); server != "refused" {
		t.Errorf("a connection from before was answered by %q", server)
	}
	if arrived := l.engine.served.Load() - before; arrived != 0 {
		t.Errorf("%d messages arrived outside", arrived)
	}
}

func TestEachNodeAnswersItsOwnPodsAtTheDNSAddress(t *testing.T) {
	l := newLab(t, false)
	a, _, c := l.threePods()
	for i, pod := range []*host{a, c} {
		l.nodes[i].serve("10.96.0.10:53")
		pod.expect("udp 10.96.0.10:53", l.nodes[i].name)
		pod.expect("tcp 10.96.0.10:53", l.nodes[i].name)
	}
}

func TestOnlyTheProxysOwnTableAndRoutesAreTouched(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	node := l.nodes[0]
	conn, err := nftables.New(nftables.WithNetNSFd(int(node.namespace)))
	must(t, err)
	conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nat"})
	must(t, conn.Flush())

	node.start(false)
	must(t, node.kernel.Apply(rules.Change{}))
	a.expect("tcp "+toB, "b")
	a.expect("tcp "+toC, "refused")
	routes, err := node.links.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	if err != nil || len(routes) > 0 {
		t.Errorf("without peers, the proxy's routes are %v (%v)", routes, err)
	}
	if _, err := conn.ListTableOfFamily("nat", nftables.TableFamilyIPv4); err != nil {
		t.Errorf("somebody else's table has gone: %v", err)
	}
}

func TestThousandsOfServicesFitOneTransaction(t *testing.T) {
	l := newLab(t, false)
	a, _, _ := l.threePods()
	all := services{}
	address := netip.MustParseAddr("10.96.1.0")
	for range 5000 {
		address = address.Next()
		all[fmt.Sprintf("tcp %s:80", address)] = []string{toC, toC, toC}
	}
	l.apply(all)
	a.expect(fmt.Sprintf("tcp %s:80", address), "c")
	l.apply(nil)
	a.expect(fmt.Sprintf("tcp %s:80", address), "refused")
}

func TestADeadNamespaceIsNoticed(t *testing.T) {
	node := newLab(t, false).nodes[0]
	must(t, node.kernel.Check())
	must(t, node.links.LinkDel(node.link("eth0")))
	if node.kernel.Check() == nil {
		t.Error("the node has lost its link, and the check passes")
	}
}
