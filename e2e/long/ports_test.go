package long

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

func serviceOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// greeting returns the first line that a port of the host answers, or why there is none.
func greeting(u *cluster.User, protocol string, port int) string {
	conn, err := net.Dial(protocol, u.OnHost(port))
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	u.Check(conn.SetDeadline(time.Now().Add(20 * time.Second)))
	if protocol == "udp" {
		fmt.Fprintln(conn, "hello")
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return err.Error()
	}
	return "said " + line
}

func TestNodePortsAndLoadBalancersComeAndGoOnTheHostOverTCPAndUDP(t *testing.T) {
	u := newParallelUser(t)
	port := u.FreePort()
	spec := fmt.Sprintf("selector: {app: web}, ports: [{name: tcp, port: %d, targetPort: 5353}, {name: udp, port: %[1]d, targetPort: 5353, protocol: UDP}]", port)
	u.Deploy(cluster.Deployment("web", 1), serviceOf("edge", "type: LoadBalancer, "+spec), serviceOf("direct", "type: NodePort, "+spec))
	nodePort := func(name string, index int) int {
		number, err := strconv.Atoi(u.Kubectl("get", "service", name, "-o", fmt.Sprintf("jsonpath={.spec.ports[%d].nodePort}", index)))
		u.Check(err)
		return number
	}
	ports := map[string][]int{"tcp": {port, nodePort("direct", 0), nodePort("edge", 0)}, "udp": {port, nodePort("direct", 1), nodePort("edge", 1)}}
	for protocol, numbers := range ports {
		for _, number := range numbers {
			u.Expect(greeting(u, protocol, number), "said "+protocol)
		}
	}
	u.Kubectl("delete", "service", "edge", "direct")
	for protocol, numbers := range ports {
		for _, number := range numbers {
			u.Until("the port is closed", func() error { return cluster.Has(greeting(u, protocol, number), "connection refused") })
		}
	}

	taken := ports["tcp"][1]
	other, err := net.Listen("tcp", u.OnHost(taken))
	u.Check(err)
	defer other.Close()
	again := serviceOf("again", fmt.Sprintf("type: NodePort, selector: {app: web}, ports: [{port: 5353, nodePort: %d}]", taken))
	u.Apply(again)
	u.AwaitEvents(fmt.Sprint("PortUnavailable: TCP port ", taken))
	u.Check(other.Close())
	u.Deploy(again)
	u.Expect(greeting(u, "tcp", taken), "said tcp")
}

func TestAUDPFlowMovesWhenItsEndpointGoesAndNoEndpointMeansARefusal(t *testing.T) {
	u := newParallelUser(t)
	service := func(app string) string {
		return serviceOf("echo", "selector: {app: "+app+"}, ports: [{name: udp, port: 53, targetPort: 5353, protocol: UDP}, {name: tcp, port: 8080}]")
	}
	u.Run(cluster.Site("first", cluster.On("node-1")), cluster.Site("second", cluster.On("node-2")))
	u.Deploy(service("first"))
	flow := u.Start("exec", "-i", "first", "--", "specimen", "net", "flow", "echo:53")
	flow.Await("first")
	u.Apply(service("second"))
	flow.Await("second")
	u.Apply(service("nobody"))
	for _, client := range []string{"first", "second"} {
		u.AwaitOutput("exec "+client+" -- specimen connect echo:8080", "connection refused")
	}
	// The kernel tells one address of a refused datagram about once a second, and the flow uses that up.
	u.Expect(u.TryExec("second", "dial", "udp", "echo:53").Output(), "connection refused")
	u.Apply(service("first"))
	flow.Await("first")
	flow.Finish()
}

func TestAHealthCheckCountsANodesEndpointsAndTheLastOneServesWhileItStops(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "client", Spec: cluster.On("node-1")})
	u.Deploy(cluster.Pod{Name: "web", Command: "[specimen, serve, -stubborn]", Spec: "terminationGracePeriodSeconds: 150\n" + cluster.On("node-2")}.Manifest(),
		serviceOf("web", fmt.Sprintf("type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: web}, ports: [{name: a, port: %d, targetPort: 8080}]", u.FreePort())),
		serviceOf("plain", "selector: {app: web}, ports: [{port: 80, targetPort: 8080}]"))
	defer u.Try("delete", "pod", "web", "--now")
	port := u.Kubectl("get", "service", "web", "-o", "jsonpath={.spec.healthCheckNodePort}")
	check := func(nodeOf string) string {
		return "exec client -- specimen get http://" + net.JoinHostPort(u.Pod(nodeOf).Status.HostIP, port) + "/healthz 1"
	}
	u.AwaitOutput(check("web"), `"localEndpoints":1`)
	u.AwaitOutput(check("client"), "503")

	u.Kubectl("delete", "pod", "web", "--wait=false")
	u.AwaitOutput("logs web", "got SIGTERM")
	u.Expect(u.Try(strings.Fields(check("web"))...).Output(), "503")
	u.Expect(u.Exec("client", "get", "http://plain", "1"), "web")
}

func TestTrafficDistributionPrefersTheClientsNode(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "one", Spec: cluster.On("node-1")}, cluster.Pod{Name: "two", Spec: cluster.On("node-2")})
	expect := func(client, want string) {
		t.Helper()
		u.Deploy(serviceWith("near", 80, "trafficDistribution: PreferSameNode"))
		if got := strings.Join(u.Answerers(client, "http://near"), " "); got != want {
			t.Errorf("%s reached %s, want %s", client, got, want)
		}
	}
	u.Kubectl("label", "pod", "two", "tier=web")
	expect("one", "two")
	u.Kubectl("label", "pod", "one", "tier=web")
	expect("one", "one")
	expect("two", "two")
}

// This is not parallel, because a hostNetwork pod takes ports of its node.
func TestAHostNetworkPodIsAnEndpointAndAClient(t *testing.T) {
	u := newUser(t)
	app, port := u.Host("app"), u.FreePort()
	u.Run(cluster.Pod{Name: "one", Spec: cluster.On("node-1")}, cluster.Pod{Name: "two", Spec: cluster.On("node-2")})
	url := u.URLOf(u.Deploy(cluster.Site("agent", "hostNetwork: true\ndnsPolicy: ClusterFirstWithHostNet\n"+cluster.On("node-2")).Manifest(),
		cluster.Service("agent"), cluster.Service("one"), cluster.Service("two"), cluster.Ingress("front", "", app+" Prefix / agent")), app)
	node := u.Pod("agent").Status.PodIP
	u.Expect(u.Browse(url), "200", app)
	for _, client := range []string{"one", "two", "agent"} {
		u.Expect(u.Exec(client, "get", "http://agent/by-service", "1"), "/by-service")
		u.Exec(client, "connect", node+":8080")
	}
	for _, server := range []string{"one", "two"} {
		u.Expect(u.Exec("agent", "get", "http://"+server, "1"), server)
	}
	u.Exec("agent", "connect", "kubernetes.default:443")

	hostPort := func(name, address, protocol string, to int) cluster.Pod {
		return cluster.Pod{Name: name, Spec: cluster.On("node-2"), Container: fmt.Sprintf("ports: [{containerPort: %d, hostPort: %d, hostIP: %s, protocol: %s}]", to, port, address, protocol)}
	}
	u.Run(hostPort("inner", "127.0.0.1", "TCP", 8080), hostPort("outer", node, "TCP", 8080), hostPort("datagrams", node, "UDP", 5353))
	at := ":" + strconv.Itoa(port)
	u.AwaitOutput("exec agent -- specimen get http://127.0.0.1"+at+" 1", "inner")
	for _, client := range []string{"agent", "one"} {
		u.AwaitOutput("exec "+client+" -- specimen get http://"+node+at+" 1", "outer")
		u.Until("the UDP port answers", func() error {
			result := u.TryExec(client, "dial", "udp", node+at)
			return cluster.Unless(result.Stdout == "udp\n", "%s", result.Output())
		})
	}
	u.Expect(greeting(u, "tcp", port), "connection refused")
}
