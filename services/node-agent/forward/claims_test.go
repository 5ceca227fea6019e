package forward

import (
	"net/netip"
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
			map[docker.Forwarder]bool{{Service: "new", Host: netip.AddrPortFrom(host, 53), Protocol: "tcp"}: true},
			[3]string{"", "TCP port 53 on 127.0.0.1 is taken by Service shop/new: give one of the two another port.", ""},
		},
	} {
		var got [3]string
		for i, port := range reports(claimsOf(services, host, c.open)) {
			got[i] = port.Problem
		}
		if got != c.want {
			t.Errorf("with %v open: %q", c.open, got)
		}
	}
}
