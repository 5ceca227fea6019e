package long

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

// The tests of this file are not parallel: all Ingresses share two ports, and a default backend takes any host.

func TestTheIngressPortsComeAndGoAndATakenOneIsRetried(t *testing.T) {
	u := newUser(t)
	const port = 8880
	url := "http://" + net.JoinHostPort(u.Host("app"), fmt.Sprint(port))
	u.Deploy(cluster.Site("web", "").Manifest(), cluster.Service("web"), cluster.Ingress("foreign", "ingressClassName: theirs", u.Host("foreign")+" Prefix / web"))
	u.AwaitPage(url, "connection refused")
	other, err := net.Listen("tcp", u.OnHost(port))
	u.Check(err)
	defer other.Close()

	front := cluster.Ingress("front", "", u.Host("app")+" Prefix / web")
	u.Apply(front)
	u.AwaitEvents("PortUnavailable: TCP port 8880", "WHERRY_INGRESS_HTTP_PORT")
	u.Expect(u.Request(http.MethodPost, "/apply?wait=1s&namespace="+u.Namespace, front).Body, "PortUnavailable ingress/front")
	u.Check(other.Close())
	u.Expect(u.Deploy(front), "Serving at "+url+"/")
	u.Expect(u.Browse(url), "200 web")
	awaitField(u, "ingresses", "{range .items[*]}{.metadata.name}={.status.loadBalancer.ingress[*].ip},{end}", "foreign=,front="+u.HostAddress+",")

	elsewhere := strings.Replace(url, "app.", "foreign.", 1)
	u.Expect(u.Browse(elsewhere), "404", "No Ingress has a rule for the host")
	u.Deploy(cluster.Ingress("rest", "defaultBackend: {service: {name: web, port: {number: 80}}}"))
	u.Expect(u.Browse(elsewhere), "200 web")
	u.Kubectl("delete", "ingress", "front", "rest")
	u.AwaitPage(url, "connection refused")
}

func TestAnIngressSaysWhatIsWrongAndLeadsOnlyToItsOwnPods(t *testing.T) {
	u, neighbour := newUser(t), newUser(t)
	app := u.Host("app")
	neighbour.Run(cluster.Site("private", ""))
	url := u.URLOf(u.Deploy(cluster.Site("web", "").Manifest(), cluster.Service("web"), cluster.Ingress("first", "", app+" Prefix / web")), app)
	byHand := func(name, address, port string) string {
		return cluster.File(
			"{apiVersion: v1, kind: Service, metadata: {name: "+name+"}, spec: {ports: [{port: 80}]}}",
			"{apiVersion: v1, kind: Endpoints, metadata: {name: "+name+"}, subsets: [{addresses: [{ip: "+address+"}], ports: [{port: "+port+"}]}]}")
	}
	nats := docker(t, "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", docker(t, "compose", "ps", "--quiet", "nats"))
	u.Apply(cluster.Service("idle"), byHand("nats", nats, "4222"), byHand("private", neighbour.Pod("private").Status.PodIP, "8080"),
		"{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: nats}}",
		cluster.Ingress("second", "tls: [{secretName: key}]", app+" Prefix / idle", app+" Prefix /idle idle", app+" Prefix /absent absent",
			app+" Prefix /alias alias", app+" Prefix /nats nats", app+" Prefix /private private"))
	for path, why := range map[string]string{
		"/idle": "has no ready endpoint", "/absent": `the Service "absent" does not exist`, "/alias": "is an ExternalName",
		"/nats": "is a pod of its namespace", "/private": "is a pod of its namespace",
	} {
		u.AwaitPage(url+path, "503", why)
	}
	u.Expect(u.Browse(url), "200 web")
	u.AwaitEvents(`ServiceNotFound: the Service "absent"`, `SecretNotFound: the Secret "key"`, "UnsupportedBackend", "Conflict: the path / of "+app)
	u.Expect(u.TryExec("web", "connect", u.Pod("web").Status.HostIP+":10280").Output(), "refused")
}

func TestPoliciesSeeAnIngressAsAPodOfKubeSystem(t *testing.T) {
	u := newUser(t)
	app := u.Host("app")
	url := u.URLOf(u.Deploy(
		cluster.Site("one", cluster.On("node-1")).Manifest(), cluster.Service("one"), cluster.Site("two", cluster.On("node-2")).Manifest(), cluster.Service("two"),
		cluster.Ingress("front", "", app+" Prefix / one", app+" Prefix /two two")), app)
	expect := func(phrases ...string) {
		t.Helper()
		u.Expect(u.Browse(url), phrases...)
		u.Expect(u.Browse(url+"/two"), phrases...)
	}
	expect("200")
	u.Deploy(policy("web", "podSelector: {}, policyTypes: [Ingress]"))
	expect("504", "NetworkPolicies")
	u.Deploy(policy("web", `podSelector: {}, ingress: [{from: [
  {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: ingress}}}]}]`))
	expect("200")
	expectDropped(u, "one", "two:80")
}
