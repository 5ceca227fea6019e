package long

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// serviceWith is a Service for the pods labelled tier=web, with more fields in its spec.
func serviceWith(name string, port int, fields string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: %s}\nspec: {selector: {tier: web}, ports: [{port: %d, targetPort: 8080}], %s}", name, port, fields)
}

func TestAffinityTrafficPoliciesAndExternalIPsChooseTheEndpoint(t *testing.T) {
	u := newParallelUser(t)
	u.Run(cluster.Pod{Name: "one", Spec: cluster.On("node-1")}, cluster.Pod{Name: "two", Spec: cluster.On("node-2")})
	u.Kubectl("label", "pods", "one", "two", "tier=web")
	port := u.FreePort()
	u.Deploy(
		serviceWith("sticky", 80, "sessionAffinity: ClientIP"),
		serviceWith("near", 80, "internalTrafficPolicy: Local"),
		serviceWith("lent", 80, "externalIPs: [192.0.2.7]"),
		serviceWith("edge", port, "type: LoadBalancer, externalTrafficPolicy: Local"))
	expect := func(client, url string, want ...string) {
		t.Helper()
		if got := u.Answerers(client, url); !slices.Equal(got, want) {
			t.Errorf("from %s, %s reached %v, want %v", client, url, got, want)
		}
	}
	for _, client := range []string{"one", "two"} {
		expect(client, "http://sticky", u.Exec(client, "get", "http://sticky", "1"))
		expect(client, "http://near", client)
		expect(client, "http://192.0.2.7", "one", "two")
	}
	visit := func(want string) {
		t.Helper()
		for range 30 {
			if got, err := u.Visit(port); got != want {
				t.Fatalf("the host's port reached %q (%v), want %s", got, err, want)
			}
		}
	}
	visit("one")

	u.Kubectl("label", "pod", "one", "tier-")
	u.Deploy(serviceWith("near", 80, "internalTrafficPolicy: Local"), serviceWith("sticky", 80, "sessionAffinity: ClientIP"),
		serviceWith("edge", port, "type: LoadBalancer, externalTrafficPolicy: Local"))
	visit("two")
	expect("one", "http://sticky", "two")
	u.Expect(u.TryExec("one", "connect", "near:80").Output(), "refused")
}

func TestAHostPortIsOnItsNodeAndTheFirstPodHasItOnTheHost(t *testing.T) {
	u := newParallelUser(t)
	port := u.FreePort()
	ports := fmt.Sprintf("ports: [{containerPort: 8080, hostPort: %d}]", port)
	awaitOnHost := func(want string) {
		u.Until("the host's port leads to "+want, func() error {
			got, err := u.Visit(port)
			return cluster.Unless(got == want, "it leads to %q (%v)", got, err)
		})
	}
	u.Run(cluster.Pod{Name: "first", Spec: cluster.On("node-2"), Container: ports})
	awaitOnHost("first")
	u.Run(cluster.Pod{Name: "second", Spec: cluster.On("node-1"), Container: ports})
	for client, server := range map[string]string{"first": "second", "second": "first"} {
		url := "http://" + net.JoinHostPort(u.Pod(server).Status.HostIP, strconv.Itoa(port))
		u.Until(url+" leads to "+server, func() error {
			result := u.TryExec(client, "get", url, "1")
			return cluster.Unless(strings.TrimSpace(result.Stdout) == server, "%s", result.Output())
		})
	}
	u.AwaitOutput("get nodes -o yaml", "is taken by Pod "+u.Namespace+"/first")

	u.Kubectl("delete", "pod", "first")
	awaitOnHost("second")
	u.Kubectl("delete", "pod", "second")
	u.Until("the host's port is closed", func() error {
		_, err := u.Visit(port)
		return cluster.Has(fmt.Sprint(err), "connection refused")
	})
}
