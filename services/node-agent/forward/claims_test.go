package forward

import (
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/docker"
)

func balancer(name string, created int64, protocols ...corev1.Protocol) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), CreationTimestamp: metav1.Unix(created, 0)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
	for _, protocol := range protocols {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: 53, Protocol: protocol, NodePort: 30053})
	}
	return service
}

func TestWhoGetsAPort(t *testing.T) {
	host := netip.MustParseAddr("127.0.0.1")
	services := []*corev1.Service{balancer("new", 2, corev1.ProtocolTCP, corev1.ProtocolUDP), balancer("old", 1, corev1.ProtocolTCP)}
	for _, c := range []struct {
		open map[docker.Forwarder]bool
		want [3]string
	}{
		{nil, [3]string{"TCP port 53 on 127.0.0.1 is taken by Service shop/old: give one of the two another port.", "", ""}},
		{
			map[docker.Forwarder]bool{{Owner: "new", Host: netip.AddrPortFrom(host, 53), Protocol: "tcp"}: true},
			[3]string{"", "TCP port 53 on 127.0.0.1 is taken by Service shop/new: give one of the two another port.", ""},
		},
	} {
		var got [3]string
		for i, port := range reports(claimsOf(wishesOf(services, nil), host, c.open)) {
			got[i] = port.Problem
		}
		if got != c.want {
			t.Errorf("with %v open: %q", c.open, got)
		}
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
	if !slices.Equal(got, []string{"Pod shop/b: ", "Pod shop/a: " + taken, "Service shop/new: " + taken}) {
		t.Fatalf("the claims are %q", got)
	}
	relays := claims[0].relays([]*corev1.Node{node("a", "172.30.0.11"), node("b", "172.30.0.12")}, netip.MustParseAddr("172.30.0.11"))
	if !slices.Equal(relays, []netip.Addr{netip.MustParseAddr("172.30.0.12")}) || claims[0].NodePort != 53 {
		t.Errorf("it is relayed to port %d of %v", claims[0].NodePort, relays)
	}
}
