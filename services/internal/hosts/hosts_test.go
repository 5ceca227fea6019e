package hosts

import (
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/dockervolume"
)

func node(name, engine, pods, address, host string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{dockervolume.EngineLabel: engine}}, Spec: corev1.NodeSpec{PodCIDR: pods},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}, {Type: corev1.NodeExternalIP, Address: host}}},
	}
}

func TestPeersAreTheNodesOfOtherEnginesThatCanBeReached(t *testing.T) {
	first, east := node("node-1", "main", "10.244.0.0/24", "172.18.0.2", "203.0.113.1"), node("east", "east", "10.244.1.0/24", "10.243.0.2", "192.0.2.20")
	nodes := []*corev1.Node{
		first, east, node("near", "main", "10.244.2.0/24", "172.18.0.3", ""),
		node("invited", "", "10.244.3.0/24", "", ""),
		node("rangeless", "a", "", "10.243.1.2", "192.0.2.30"),
		node("greedy", "b", "0.0.0.0/0", "10.243.2.2", "192.0.2.31"),
		node("hostless", "c", "10.244.4.0/24", "10.243.3.2", ""),
		node("loopback", "d", "10.244.5.0/24", "10.243.4.2", "127.0.0.1"),
		node("among-pods", "e", "10.244.6.0/24", "10.244.0.7", "192.0.2.32"),
	}
	guest := Server{API: netip.MustParseAddrPort("192.0.2.10:6443")}
	for _, c := range []struct {
		server Server
		own    *corev1.Node
		want   string
	}{
		{Server{}, first, "map[east:{10.243.0.2 192.0.2.20 10.244.1.0/24}]"},
		{guest, east, "map[near:{172.18.0.3 192.0.2.10 10.244.2.0/24} node-1:{172.18.0.2 192.0.2.10 10.244.0.0/24}]"},
		{guest, nil, "map[]"},
	} {
		if got := fmt.Sprint(c.server.Peers(c.own, nodes)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
