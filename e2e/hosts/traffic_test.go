package hosts

import (
	"fmt"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// nodes are two on the server, and one on each other host. Each has a pod, on-NODE, behind the Service "all".
var nodes = []string{"node-1", "near", "east", "west"}

const probe = "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 30}"

func pod(name, node, spec string) string {
	return cluster.Pod{Name: name, Container: probe, Spec: cluster.On(node) + "\n" + spec}.Manifest()
}

func (s *site) crossHosts(t *testing.T) {
	var documents []string
	for _, node := range nodes {
		documents = append(documents, strings.Replace(pod("on-"+node, node, ""), "{app: on-"+node, "{app: all", 1))
	}
	s.deploy(t, append(documents, cluster.LoadBalancer("all", 8080))...)
	addresses := map[string]string{}
	for _, node := range nodes {
		addresses[node] = s.addressOf(t, "on-"+node)
	}
	for _, from := range nodes {
		for _, to := range nodes {
			s.laptop.expect(t, in("on-"+from, "get http://"+addresses[to]+":8080/peer 1"), addresses[from])
		}
	}
	s.laptop.expect(t, in("on-east", "dial udp "+addresses["west"]+":5353"), "udp")
	s.laptop.expect(t, "kubectl logs on-west", "serving as on-west")

	// The pod "site" is older than the tunnel, and repeats the URL that it is asked for.
	for _, name := range []string{"site", "on-near", "on-east"} {
		s.laptop.expect(t, in(name, "cat /sys/class/net/eth0/mtu"), fmt.Sprint(lanMTU-50))
	}
	long := "/" + strings.Repeat("x", 50_000)
	s.laptop.expect(t, in("on-east", "get http://site"+long+" 3"), long)
	for _, m := range []*machine{s.server, s.east} {
		// A wrapped packet that was too large would have been cut in two.
		m.expect(t, "nstat -asz IpFragCreates", "IpFragCreates 0 ")
	}
}

func (s *site) crossServices(t *testing.T) {
	s.awaitServing(t)
	s.laptop.expect(t, "kubectl get service all", "192.0.2.20,192.0.2.30")
	s.laptop.expect(t, "curl -fsS -H 'Host: wherry.test' http://"+s.east.address, "site HTTP/1.1")
	s.laptop.expect(t, in("on-east", "connect kubernetes.default:443"))

	s.deploy(t, pod("exporter", "west", "hostNetwork: true"), cluster.Service("exporter"))
	west, nodePort := s.addressOf(t, "exporter"), s.laptop.run(t, "kubectl get service all -o jsonpath={.spec.ports[0].nodePort}")
	for _, from := range []string{"on-node-1", "on-east"} {
		s.laptop.expect(t, in(from, "get http://exporter 1"), "west")
		s.laptop.expect(t, in(from, "get http://"+west+":"+nodePort+" 120"), "on-node-1", "on-near", "on-east", "on-west")
		s.laptop.expectRefusal(t, in(from, "connect "+west+":10282"), "refused")
	}
	s.laptop.expect(t, in("exporter", "connect 10.96.0.1:443"))
	s.laptop.expectRefusal(t, in("on-east", "connect "+serverAddress+":7443"), "refused")
}

// awaitServing waits until each host's port, and a pod on each node, leads to the pods of every node.
func (s *site) awaitServing(t *testing.T) {
	t.Helper()
	everyone := []string{"on-node-1", "on-near", "on-east", "on-west"}
	for _, m := range []*machine{s.server, s.east, s.west} {
		s.laptop.await(t, "curl -fsS --fail-early --max-time 5 -H 'Connection: close' 'http://"+m.address+":8080/?[1-120]'", everyone...)
	}
	for _, from := range everyone {
		s.laptop.await(t, in(from, "get http://all:8080 120"), everyone...)
	}
	s.laptop.await(t, "curl -fsS --max-time 5 http://wherry.test/", "site HTTP/1.1")
}

func (s *site) crossPolicies(t *testing.T) {
	s.deploy(t, pod("friend", "west", ""), pod("guarded", "east", ""), `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: guarded}
spec:
  podSelector: {matchLabels: {app: guarded}}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{podSelector: {matchLabels: {app: friend}}}]}]
  egress: [{to: [{podSelector: {matchLabels: {app: site}}}]}]`)
	guarded := s.addressOf(t, "guarded") + ":8080"
	s.laptop.expect(t, in("friend", "connect "+guarded))
	s.laptop.expect(t, in("guarded", "connect "+s.addressOf(t, "site")+":8080"))
	s.laptop.expectRefusal(t, in("on-node-1", "connect "+guarded), "timeout")
	s.laptop.expectRefusal(t, in("guarded", "connect "+s.addressOf(t, "friend")+":8080"), "timeout")
	s.laptop.run(t, "kubectl delete pod/friend pod/guarded networkpolicy/guarded")
}

func (s *site) outliveServices(t *testing.T) {
	const services = "$(docker ps -aq -f label=wherry.dev/role=agent) $(docker ps -aq -f label=wherry.dev/role=proxy)"
	s.server.run(t, "docker compose stop gateway")
	s.east.run(t, "docker stop "+services)
	s.laptop.expect(t, "curl -fsS --fail-early -H 'Connection: close' 'http://"+s.east.address+":8080/?[1-120]'", "on-node-1", "on-near", "on-east", "on-west")
	s.east.run(t, "docker start "+services)
	s.server.run(t, "docker compose up --detach --wait")
	s.awaitServing(t)
}
