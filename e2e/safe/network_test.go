package safe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAServiceReachesEveryReplicaFromEitherNode(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 3), cluster.Service("web"))
	replicas := u.Pods("web")
	address := u.Kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")

	// The replicas are on both nodes, and each also reaches itself.
	for _, client := range replicas {
		for _, host := range []string{address, "web"} {
			if got, want := u.Answerers(client.Name, "http://"+host), cluster.Names(replicas); !slices.Equal(got, want) {
				t.Errorf("from %s, %s reached %v, want %v", client.Spec.NodeName, host, got, want)
			}
		}
	}
	for _, name := range []string{"web." + u.Namespace, "web." + u.Namespace + ".svc.cluster.local"} {
		if got := u.Exec(replicas[0].Name, "resolve", name); got != address {
			t.Errorf("%s is %s, want %s", name, got, address)
		}
	}
}

func TestPodsOnTwoNodesSeeEachOthersAddresses(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "client", Spec: cluster.On("node-1")}, cluster.Pod{
		Name: "server", Spec: cluster.On("node-2"),
		Container: "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}",
	})
	client, server := u.Pod("client"), u.Pod("server")
	if client.Spec.NodeName != "node-1" || server.Spec.NodeName != "node-2" {
		t.Fatalf("the pods are on %s and %s, against their nodeSelectors", client.Spec.NodeName, server.Spec.NodeName)
	}
	if seen := u.Exec("client", "get", "http://"+server.Status.PodIP+":8080/peer", "1"); seen != client.Status.PodIP {
		t.Errorf("the server saw %s, want %s", seen, client.Status.PodIP)
	}
	u.Exec("client", "connect", "kubernetes.default:443")
}

func TestOnlyReadyPodsGetRequests(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 2), cluster.Service("web"))
	both := cluster.Names(u.Pods("web"))
	sick, well := both[0], both[1]
	awaitAnswerers := func(want ...string) {
		u.Until(fmt.Sprint("the Service leads to ", want), func() error {
			got := u.Answerers(well, "http://web")
			return cluster.Unless(slices.Equal(got, want), "it leads to %v", got)
		})
	}

	u.Exec(sick, "get", "http://localhost:8080/fail/ready", "1")
	u.AwaitPod(sick, "is not ready", func(pod *corev1.Pod) bool { return !cluster.IsReady(pod) })
	awaitAnswerers(well)

	u.Exec(sick, "get", "http://localhost:8080/pass/ready", "1")
	awaitAnswerers(both...)
}

func TestOnePortNumberCarriesBothTCPAndUDP(t *testing.T) {
	u := newUser(t)
	const service = `
apiVersion: v1
kind: Service
metadata: {name: dns}
spec:
  selector: {app: dns}
  ports:
    - {name: tcp, port: 53, targetPort: 5353, protocol: TCP}
    - {name: udp, port: 53, targetPort: 5353, protocol: UDP}`
	apply := u.Command("apply", "--server-side", "-f", "-")
	apply.Stdin = strings.NewReader(service)
	cluster.Run(t, apply)
	u.Deploy(cluster.Deployment("dns", 1))

	u.Expect(u.Kubectl("get", "service", "dns"), "53/TCP,53/UDP")
	for _, protocol := range []string{"tcp", "udp"} {
		u.Expect(u.Exec(u.Pods("dns")[0].Name, "dial", protocol, "dns:53"), protocol)
	}
}
