package safe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

const listens = "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}"

// overEachProtocol runs a test with kubectl's WebSockets, and then with the SPDY that older clients speak.
func overEachProtocol(t *testing.T, test func(t *testing.T, u *cluster.User)) {
	t.Parallel()
	for name, on := range map[string]string{"WebSocket": "true", "SPDY": "false"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.Env = []string{"KUBECTL_REMOTE_COMMAND_WEBSOCKETS=" + on, "KUBECTL_PORT_FORWARD_WEBSOCKETS=" + on}
			test(t, u)
		})
	}
}

func TestAttachJoinsAContainersOwnProcess(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, u *cluster.User) {
		u.Run(cluster.Pod{Name: "cat", Command: "[specimen, cat]", Container: "stdin: true\nstdinOnce: true", Spec: "restartPolicy: Never"})
		attach := u.Command("attach", "-i", "cat")
		attach.Stdin = strings.NewReader("there and back\n")
		u.Expect(cluster.Run(t, attach), "there and back")
		u.AwaitPod("cat", "has ended with its input", cluster.HasEnded)
		u.Expect(u.Kubectl("logs", "cat"), "there and back")
	})
}

func TestPortForwardCarriesManyConnections(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, u *cluster.User) {
		u.Apply(cluster.Service("web"))
		u.Run(cluster.Pod{Name: "web", Container: listens})
		port, closed := u.FreePort(), u.FreePort()
		u.Start("port-forward", "--address", u.HostAddress, "service/web", fmt.Sprint(port, ":80")).Await("Forwarding from")
		for range 20 {
			page, err := u.Visit(port)
			u.Check(err)
			u.Expect(page, "web")
		}

		nowhere := u.Start("port-forward", "--address", u.HostAddress, "web", fmt.Sprint(closed, ":81"))
		nowhere.Await("Forwarding from")
		if page, err := u.Visit(closed); err == nil {
			t.Errorf("a port that nothing listens on answered %q", page)
		}
		nowhere.Await("connection refused")
	})
}

func TestTheAPIProxiesToPodsAndServices(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Deployment("web", 1), cluster.Service("web"))
	u.Apply(cluster.Service("idle"))
	pod := u.Pods("web")[0].Name
	for path, want := range map[string]cluster.Answer{
		"pods/" + pod + ":8080/proxy":        {Code: http.StatusOK, Body: pod},
		"services/web/proxy/":                {Code: http.StatusOK, Body: pod},
		"services/http:web:80/proxy/a/b?c=d": {Code: http.StatusOK, Body: pod},
		"pods/" + pod + ":81/proxy/":         {Code: http.StatusServiceUnavailable, Body: "connection refused"},
		"services/web:81/proxy/":             {Code: http.StatusServiceUnavailable, Body: "no service port"},
		"services/idle/proxy/":               {Code: http.StatusServiceUnavailable, Body: "no endpoints available"},
		"pods/none/proxy/":                   {Code: http.StatusNotFound, Body: "not found"},
	} {
		if got := u.Request(http.MethodGet, "/api/v1/namespaces/"+u.Namespace+"/"+path, ""); got.Code != want.Code || !strings.Contains(got.Body, want.Body) {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
	u.Request(http.MethodPost, "/api/v1/namespaces/"+u.Namespace+"/services/web/proxy/log/posted", "")
	u.Start("logs", "-f", pod).Await("posted")
}

// The image's kubectl has no kubeconfig, and so uses client-go's in-cluster configuration.
func TestAPodUsesTheAPIAsItsServiceAccount(t *testing.T) {
	u := newUser(t)
	u.Kubectl("create", "serviceaccount", "reader")
	u.Kubectl("create", "rolebinding", "reader", "--clusterrole=view", "--serviceaccount="+u.Namespace+":reader")
	u.Apply(cluster.ConfigMap("settings", "seen from inside"))
	u.Run(cluster.Pod{Name: "app", Spec: "serviceAccountName: reader\nsecurityContext: {runAsUser: 1000}"})

	u.Expect(u.Kubectl("exec", "app", "--", "kubectl", "get", "configmap", "settings", "-o", "yaml"), "seen from inside")
	u.Expect(u.Try("exec", "app", "--", "kubectl", "get", "secrets").Stderr, "Forbidden", "system:serviceaccount:"+u.Namespace+":reader")

	bearer := "Authorization: Bearer " + u.Exec("app", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")
	u.Expect(u.Request(http.MethodGet, "/api/v1/namespaces/"+u.Namespace+"/configmaps", "", bearer).Body, "seen from inside")
	u.Kubectl("delete", "pod", "app")
	u.Expect(u.Request(http.MethodGet, "/api/v1/namespaces/"+u.Namespace+"/configmaps", "", bearer).Body, "Unauthorized")
}
