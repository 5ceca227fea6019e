package rules

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/hosts"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func TestAGuestReachesTheAPIAtTheServerAndLendsItsPortsToNobody(t *testing.T) {
	first, east := node("node-1", "10.244.1.0/24", "172.30.0.11"), node("east", "10.244.2.0/24", "10.243.0.2")
	first.Labels, east.Labels = map[string]string{dockervolume.EngineLabel: hosts.ServerEngine}, map[string]string{dockervolume.EngineLabel: "east"}
	at := func(port int32) corev1.ServicePort {
		return corev1.ServicePort{Name: fmt.Sprint(port), Port: port, Protocol: corev1.ProtocolTCP}
	}
	web := service("web", "10.96.0.2", at(7443), at(30080))
	web.Spec.ExternalIPs = []string{"192.0.2.10", "172.30.0.11"}
	var state cache.State
	for _, object := range []cache.Object{
		first, east, service("kubernetes", "10.96.0.1", at(443)), slice("kubernetes", "kubernetes", at(443), "172.30.0.5"),
		web, slice("web-1", "web", at(7443), "10.244.1.2"), slice("web-2", "web", at(30080), "10.244.1.2"),
	} {
		state.Set(cache.RefOf(object), object, cache.Stamp{})
	}
	ruleset := Compile(&state, Node{
		Name: "east", Address: netip.MustParsePrefix("10.243.0.2/24"),
		Server: hosts.Server{API: netip.MustParseAddrPort("192.0.2.10:6443"), RPC: netip.MustParseAddrPort("192.0.2.10:7443")},
	})
	got := []string{fmt.Sprint("peers ", ruleset.Peers, ", distant ", ruleset.Distant)}
	for frontend, backends := range ruleset.Backends {
		got = append(got, fmt.Sprint(frontend.AddrPort, " -> ", backends))
	}
	slices.Sort(got)
	plantest.Expect(t, "the rules", got,
		"10.96.0.1:443 -> [192.0.2.10:6443]", "10.96.0.2:30080 -> [10.244.1.2:8080]", "10.96.0.2:7443 -> [10.244.1.2:8080]",
		"172.30.0.11:7443 -> [10.244.1.2:8080]", "192.0.2.10:30080 -> [10.244.1.2:8080]", "peers map[], distant map[172.30.0.11:true]")
}
