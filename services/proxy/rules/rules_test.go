package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

var http = corev1.ServicePort{Port: 80, Protocol: corev1.ProtocolTCP}

func service(name, clusterIP string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{ObjectMeta: plantest.Meta(name), Spec: corev1.ServiceSpec{ClusterIP: clusterIP, Ports: ports}}
}

// slice serves a port at 8080. An address that ends in ! is not ready, one in ~ is terminating, and one in ? does not say.
func slice(name, service string, port corev1.ServicePort, addresses ...string) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{
		ObjectMeta: plantest.Meta(name, discoveryv1.LabelServiceName+"="+service),
		Ports:      []discoveryv1.EndpointPort{{Name: &port.Name, Protocol: &port.Protocol, Port: new(int32(8080))}},
	}
	for _, address := range addresses {
		endpoint := discoveryv1.Endpoint{Addresses: []string{strings.TrimRight(address, "!?~")}}
		if !strings.HasSuffix(address, "?") {
			endpoint.Conditions.Ready = new(address == endpoint.Addresses[0])
			endpoint.Conditions.Terminating = new(strings.HasSuffix(address, "~"))
		}
		s.Endpoints = append(s.Endpoints, endpoint)
	}
	return s
}

func node(name, pods, address string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDR: pods}, Status: corev1.NodeStatus{
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeInternalIP, Address: address}},
	}}
}

func TestCompile(t *testing.T) {
	tcp, udp := corev1.ServicePort{Name: "tcp", Port: 53, Protocol: corev1.ProtocolTCP}, corev1.ServicePort{Name: "udp", Port: 53, Protocol: corev1.ProtocolUDP, NodePort: 30053}
	sctp := corev1.ServicePort{Port: 80, Protocol: corev1.ProtocolSCTP}
	web, elsewhere := service("web", "10.96.0.2", http), slice("web-1", "web", http, "10.244.1.2")
	elsewhere.Namespace = "team"
	exposed, younger := service("web", "10.96.0.2", corev1.ServicePort{Port: 80, Protocol: corev1.ProtocolTCP, NodePort: 30080}), service("app", "10.96.0.3", http)
	younger.CreationTimestamp = metav1.Unix(1, 0)
	placed := slice("web-1", "web", http, "10.244.2.2", "10.244.9.2")
	placed.Endpoints[0].NodeName, placed.Endpoints[1].NodeName = new("node-2"), new("node-1")
	placed.Endpoints[0].Zone = new("north")
	zoned := node("node-1", "10.244.1.0/24", "172.30.0.11")
	zoned.Labels = map[string]string{corev1.LabelTopologyZone: "north"}
	onNode := func(name, node, address string, ports ...corev1.ContainerPort) *corev1.Pod {
		p := pod(name, address, "a", ports...)
		p.Spec.NodeName, p.Spec.HostNetwork = node, true
		return p
	}
	with := func(service *corev1.Service, fields string) *corev1.Service {
		service = service.DeepCopy()
		if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &service.Spec); err != nil {
			t.Fatal(err)
		}
		return service
	}
	hostPort := func(number int32, address string) corev1.ContainerPort {
		return corev1.ContainerPort{ContainerPort: 8080, Protocol: corev1.ProtocolTCP, HostPort: number, HostIP: address}
	}
	for name, c := range map[string]struct {
		objects []cache.Object
		want    []string
	}{
		"ready endpoints only, once each, from every slice": {
			[]cache.Object{web, slice("web-1", "web", http, "10.244.2.2", "10.244.1.3!"), slice("web-2", "web", http, "10.244.2.2", "10.244.1.2?")},
			[]string{"10.96.0.2:80/6 -> [10.244.1.2:8080 10.244.2.2:8080]"},
		},
		"no ready endpoint":           {objects: []cache.Object{web, slice("web-1", "web", http, "10.244.1.2!")}},
		"another namespace's slice":   {objects: []cache.Object{web, elsewhere}},
		"a port of another name":      {objects: []cache.Object{web, slice("web-1", "web", tcp, "10.244.1.2")}},
		"addresses that are no use":   {objects: []cache.Object{web, slice("web-1", "web", http, "127.0.0.11", "169.254.1.1", "0.0.0.0", "fd00::1", "example.com", "1; flush ruleset")}},
		"a headless Service":          {objects: []cache.Object{service("web", "None", http), slice("web-1", "web", http, "10.244.1.2")}},
		"an address out of the range": {objects: []cache.Object{service("web", "172.30.0.5", http), slice("web-1", "web", http, "10.244.1.2")}},
		"the DNS address":             {objects: []cache.Object{service("web", "10.96.0.10", http), slice("web-1", "web", http, "10.244.1.2")}},
		"SCTP":                        {objects: []cache.Object{service("web", "10.96.0.2", sctp), slice("web-1", "web", sctp, "10.244.1.2")}},
		"one number for TCP and UDP, and a NodePort": {
			[]cache.Object{service("dns", "10.96.0.3", tcp, udp), slice("dns-1", "dns", tcp, "10.244.1.2"), slice("dns-2", "dns", udp, "10.244.1.3")},
			[]string{"10.96.0.3:53/17 -> [10.244.1.3:8080]", "10.96.0.3:53/6 -> [10.244.1.2:8080]", "172.30.0.11:30053/17 -> [10.244.1.3:8080]"},
		},
		"only the gateway's own slice leads to the API": {
			[]cache.Object{service("kubernetes", "10.96.0.1", http), slice("kubernetes", "kubernetes", http, "172.30.0.5"), slice("extra", "kubernetes", http, "172.30.0.6")},
			[]string{"10.96.0.1:80/6 -> [172.30.0.5:8080]"},
		},
		"session affinity": {
			[]cache.Object{with(web, "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}"), slice("web-1", "web", http, "10.244.1.2")},
			[]string{"10.96.0.2:80 keeps clients for 1m0s", "10.96.0.2:80/6 -> [10.244.1.2:8080]"},
		},
		"an internal policy spares the NodePort": {
			[]cache.Object{with(exposed, "internalTrafficPolicy: Local"), placed},
			[]string{"10.96.0.2:80/6 -> [10.244.9.2:8080]", "172.30.0.11:30080/6 -> [10.244.9.2:8080 10.244.2.2:8080]"},
		},
		"an internal policy with no endpoint here": {objects: []cache.Object{with(web, "internalTrafficPolicy: Local"), slice("web-1", "web", http, "10.244.2.2")}},
		"an external policy spares the ClusterIP": {
			[]cache.Object{with(exposed, "externalTrafficPolicy: Local"), placed},
			[]string{"10.96.0.2:80/6 -> [10.244.9.2:8080 10.244.2.2:8080]", "172.30.0.11:30080 has 1 for outsiders", "172.30.0.11:30080/6 -> [10.244.9.2:8080 10.244.2.2:8080]"},
		},
		"external IPs capture nothing of the cluster's": {
			twoNodes(with(web, "externalIPs: [192.0.2.1, 172.30.0.12, 172.30.0.5, 10.96.0.1, 10.244.1.7, 127.0.0.11, 'fd00::1']"), slice("web-1", "web", http, "10.244.1.2")),
			[]string{"10.244.2.0/24 via 172.30.0.12", "10.96.0.2:80/6 -> [10.244.1.2:8080]", "172.30.0.12:80/6 -> [10.244.1.2:8080]", "192.0.2.1:80/6 -> [10.244.1.2:8080]"},
		},
		"the older Service keeps an external IP, even with no endpoint": {
			[]cache.Object{with(web, "externalIPs: [192.0.2.1]"), with(younger, "externalIPs: [192.0.2.1]"), slice("app-1", "app", http, "10.244.1.2")},
			[]string{"10.96.0.3:80/6 -> [10.244.1.2:8080]"},
		},
		"hostPorts, unless a NodePort has the number": {
			twoNodes(exposed, pod("here", "10.244.1.2", "a", hostPort(81, ""), hostPort(30080, ""), hostPort(82, "127.0.0.1")), pod("there", "10.244.2.2", "a", hostPort(81, "0.0.0.0"), hostPort(30080, ""))),
			[]string{"10.244.2.0/24 via 172.30.0.12", "127.0.0.1:82/6 -> [10.244.1.2:8080]", "172.30.0.11:81/6 -> [10.244.1.2:8080]", "172.30.0.12:81/6 -> [10.244.2.2:8080]"},
		},
		"a hostIP must be its node's, and the Ingresses' ports are nobody's": {
			twoNodes(
				pod("here", "10.244.1.2", "a", hostPort(81, "172.30.0.11"), hostPort(82, "172.30.0.12"), hostPort(83, "172.30.0.5"), hostPort(53, "127.0.0.11"), hostPort(10280, "")),
				pod("there", "10.244.2.2", "a", hostPort(81, "172.30.0.12"), hostPort(84, "127.0.0.1"))),
			[]string{"10.244.2.0/24 via 172.30.0.12", "172.30.0.11:81/6 -> [10.244.1.2:8080]", "172.30.0.12:81/6 -> [10.244.2.2:8080]"},
		},
		"a hostNetwork pod opens its own node, and needs no translation": {
			twoNodes(onNode("honest", "node-2", "172.30.0.12", hostPort(8080, "")), onNode("lying", "node-1", "172.30.0.5")),
			[]string{"10.244.2.0/24 via 172.30.0.12", "172.30.0.12 is open"},
		},
		"an endpoint that is leaving, while there is a ready one": {
			[]cache.Object{web, slice("web-1", "web", http, "10.244.1.2~", "10.244.1.3")},
			[]string{"10.96.0.2:80/6 -> [10.244.1.3:8080]"},
		},
		"an endpoint that is leaving, as the last": {
			[]cache.Object{web, slice("web-1", "web", http, "10.244.1.2~", "10.244.1.3!")},
			[]string{"10.96.0.2:80/6 -> [10.244.1.2:8080]"},
		},
		"the same node is preferred": {
			[]cache.Object{with(web, "trafficDistribution: PreferSameNode"), placed},
			[]string{"10.96.0.2:80/6 -> [10.244.9.2:8080]"},
		},
		"the same zone is preferred": {
			[]cache.Object{with(web, "trafficDistribution: PreferSameZone"), placed, zoned},
			[]string{"10.96.0.2:80/6 -> [10.244.2.2:8080]"},
		},
		"a preference that cannot be met": {
			[]cache.Object{with(web, "trafficDistribution: PreferSameNode"), slice("web-1", "web", http, "10.244.2.2"), zoned},
			[]string{"10.96.0.2:80/6 -> [10.244.2.2:8080]"},
		},
		"routes to the nodes that can be reached": {
			[]cache.Object{
				node("node-1", "10.244.1.0/24", "172.30.0.99"), node("node-2", "10.244.2.0/24", "172.30.0.12"), node("new", "", "172.30.0.13"),
				node("moved", "10.244.3.0/24", "172.31.0.12"), node("swapped", "10.244.4.0/24", "172.30.0.11"), node("greedy", "0.0.0.0/0", "172.30.0.14"),
			},
			[]string{"10.244.2.0/24 via 172.30.0.12"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ruleset := compile(c.objects...)
			var got []string
			for frontend, backends := range ruleset.Backends {
				got = append(got, fmt.Sprintf("%s/%d -> %v", frontend.AddrPort, frontend.Protocol, backends))
			}
			for frontend, count := range ruleset.Local {
				got = append(got, fmt.Sprintf("%s has %d for outsiders", frontend.AddrPort, count))
			}
			for frontend, affinity := range ruleset.Affinity {
				got = append(got, fmt.Sprintf("%s keeps clients for %s", frontend.AddrPort, affinity))
			}
			for pods, peer := range ruleset.Peers {
				got = append(got, fmt.Sprintf("%s via %s", pods, peer))
			}
			for address := range ruleset.OpenNodes {
				got = append(got, address.String()+" is open")
			}
			slices.Sort(got)
			plantest.Expect(t, "the rules", got, c.want...)
		})
	}
}
