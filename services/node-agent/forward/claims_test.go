package forward

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/volumes"
)

func balancer(name string, created int64, protocols ...corev1.Protocol) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), CreationTimestamp: metav1.Unix(created, 0)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
	for _, protocol := range protocols {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: 53, Protocol: protocol, NodePort: 30050 + int32(created)})
	}
	return service
}

func TestWhoGetsAPort(t *testing.T) {
	host := netip.MustParseAddr("127.0.0.1")
	services := []*corev1.Service{balancer("new", 2, corev1.ProtocolTCP, corev1.ProtocolUDP), balancer("old", 1, corev1.ProtocolTCP)}
	for _, c := range []struct {
		open map[docker.Forwarder]bool
		want [6]string
	}{
		{nil, [6]string{"TCP port 53 on 127.0.0.1 is taken by Service shop/old: give one of the two another port.", "", ""}},
		{
			map[docker.Forwarder]bool{{Owner: "new", Host: netip.AddrPortFrom(host, 53), Protocol: "tcp"}: true},
			[6]string{"", "TCP port 53 on 127.0.0.1 is taken by Service shop/new: give one of the two another port.", ""},
		},
	} {
		var got [6]string
		for i, port := range reports(claimsOf(wishesOf(services, nil), host, c.open)) {
			got[i] = port.Problem
		}
		if got != c.want {
			t.Errorf("with %v open: %q", c.open, got)
		}
	}
}

func TestABalancersNodePortsAreOpenedToo(t *testing.T) {
	for want, edit := range map[string]func(*corev1.ServiceSpec){
		"53>30051 30051>30051": func(*corev1.ServiceSpec) {},
		"30051>30051":          func(spec *corev1.ServiceSpec) { spec.LoadBalancerClass = new("example.com/other") },
		"53>53":                func(spec *corev1.ServiceSpec) { spec.Ports[0].NodePort = 53 },
		"53>0":                 func(spec *corev1.ServiceSpec) { spec.Ports[0].NodePort = 0 },
	} {
		service := balancer("web", 1, corev1.ProtocolTCP)
		edit(&service.Spec)
		var got []string
		for _, w := range wishesOf([]*corev1.Service{service}, nil) {
			got = append(got, fmt.Sprint(w.port.Port, ">", w.port.NodePort))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyTheFilesOfWantedPortsAreKept(t *testing.T) {
	k := Keeper{Targets: volumes.Folder{Here: t.TempDir()}}
	claims := claimsOf(wishesOf([]*corev1.Service{balancer("web", 1, corev1.ProtocolTCP)}, nil), netip.MustParseAddr("127.0.0.1"), nil)
	nodes := []netip.Addr{netip.MustParseAddr("172.30.0.11")}
	if err := errors.Join(k.aim(claims[0], nodes), k.aim(claims[1], nodes), k.sweep(claims[:1])); err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(k.Targets.Here); len(files) != 1 || files[0].Name() != "tcp-53" {
		t.Errorf("the files are %v", files)
	}
}

func TestTheOldestPodGetsAHostPortAndItIsRelayedToItsNode(t *testing.T) {
	pod := func(name string, created int64, port corev1.ContainerPort) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: balancer(name, created).ObjectMeta, Spec: corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Ports: []corev1.ContainerPort{port}}}}}
	}
	node := func(name, address string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}}}
	}
	dns := corev1.ContainerPort{ContainerPort: 5353, HostPort: 53, Protocol: corev1.ProtocolTCP}
	narrowed := dns
	narrowed.HostIP = "192.0.2.1"
	claims := claimsOf(wishesOf([]*corev1.Service{balancer("new", 4, corev1.ProtocolTCP)}, []*corev1.Pod{pod("a", 3, dns), pod("b", 2, dns), pod("c", 1, narrowed)}), netip.MustParseAddr("127.0.0.1"), nil)

	var got []string
	for _, c := range claims {
		got = append(got, c.holder()+": "+c.Problem)
	}
	const taken = "TCP port 53 on 127.0.0.1 is taken by Pod shop/b: give one of the two another port."
	if !slices.Equal(got, []string{"Pod shop/b: ", "Pod shop/a: " + taken, "Service shop/new: " + taken, "Service shop/new: "}) {
		t.Fatalf("the claims are %q", got)
	}
	relays := claims[0].relays([]*corev1.Node{node("a", "172.30.0.11"), node("b", "172.30.0.12")}, netip.MustParseAddr("172.30.0.11"))
	if !slices.Equal(relays, []netip.Addr{netip.MustParseAddr("172.30.0.12")}) || claims[0].NodePort != 53 {
		t.Errorf("it is relayed to port %d of %v", claims[0].NodePort, relays)
	}
}
