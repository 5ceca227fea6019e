package tests

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"
	tidesAPI    = "/apis/sea.example.com/v1"
	tides       = tidesAPI + "/namespaces/default/tides"
	// With no node in the testbed, the way to a server is a Service that names this host.
	tideService = "{metadata: {name: tides}, spec: {type: ExternalName, externalName: localhost}}"
	asDiscovery = "Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
)

// startTideServer runs an extension server that, like any, admits only the client whose authority the
// cluster publishes. It answers with what it was asked, and by whom.
func startTideServer(t *testing.T, g *testbed.Gateway) (port string, authority []byte) {
	mux := http.NewServeMux()
	mux.HandleFunc(tidesAPI, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"groupVersion": "sea.example.com/v1", "resources": [{"name": "tides", "kind": "Tide", "namespaced": true, "verbs": ["list"]}]}`)
	})
	mux.HandleFunc("/openapi/v3", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"paths": {"apis/sea.example.com/v1": {}}}`)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s [%s] user=%s groups=%s authorization=%s", r.Method, r.URL, body,
			r.Header["X-Remote-User"], r.Header["X-Remote-Group"], r.Header["Authorization"])
	})
	own, err := pki.NewAuthority()
	must(t, err)
	pair, err := own.Issue(pki.Subject{Name: "tides", Hosts: []string{"tides.default.svc"}})
	must(t, err)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	must(t, err)
	settings := testbed.Decode[corev1.ConfigMap](g.Get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication").Want(200))

	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM([]byte(settings.Data["requestheader-client-ca-file"]))
	server.StartTLS()
	t.Cleanup(server.Close)
	_, port, err = net.SplitHostPort(server.Listener.Addr().String())
	must(t, err)
	return port, own.Cert
}

func apiService(group, port string, authority []byte) string {
	return fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s}, spec: {group: %[1]s, version: v1,
  groupPriorityMinimum: 100, versionPriority: 10, service: {namespace: default, name: tides, port: %s}, caBundle: %s}}`,
		group, port, base64.StdEncoding.EncodeToString(authority))
}

func awaitTides(t *testing.T, g *testbed.Gateway, texts ...string) {
	t.Helper()
	await(t, g, apiServices+watching+"&fieldSelector=metadata.name=v1.sea.example.com", texts...)
}

func TestAnExtensionServerAnswersForItsGroupAndLearnsWhoAsks(t *testing.T) {
	g, _ := start(t)
	port, authority := startTideServer(t, g)
	g.Get(tides).Want(404)
	g.Post(services, tideService).Want(201)
	g.Post(apiServices, apiService("sea.example.com", port, authority)).Want(201)
	awaitTides(t, g, `"reason":"Passed"`)

	g.Get("/apis").Want(200, `"groupVersion":"sea.example.com/v1"`)
	g.Get("/apis", asDiscovery).Want(200, `"resource":"tides"`)
	g.Get("/openapi/v3").Want(200, "apis/sea.example.com/v1")
	g.Get("/openapi/v3"+tidesAPI).Want(200, "GET /openapi/v3"+tidesAPI)
	g.Post(tides+"?dryRun=All", "spring").Want(200, "POST "+tides+"?dryRun=All [spring]", "system:masters", "authorization=[]")
	// Every gateway has the identity that the cluster published.
	g.StartGateway().Get(tides).Want(200)

	g.Post(accounts, "metadata: {name: app}").Want(201)
	app := "Authorization: Bearer " + tokenOf(g, "app", "")
	g.Get(tidesAPI, app).Want(200, `"tides"`)
	g.Get(tides, app).Want(403)
	g.Get(tidesAPI+"//tides", app).Want(404)
	g.Post(rbac+"roles", "{metadata: {name: tides}, rules: [{apiGroups: [sea.example.com], resources: [tides], verbs: [list]}]}").Want(201)
	g.Post(rbac+"rolebindings", binding("tides", "Role", "tides")).Want(201)
	answer := g.Get(tides, app, "X-Remote-User: root", "X-Remote-Group: system:masters").Want(200, "user=[system:serviceaccount:default:app]", "authorization=[]")
	if strings.Contains(answer.Body, "system:masters") {
		t.Errorf("the caller's own header reached the server: %s", answer.Body)
	}
	g.Post(tides, "", app).Want(403)

	g.Do("DELETE", apiServices+"/v1.sea.example.com", "").Want(200)
	g.Get(tides).Want(404)
	g.Get("/apis/sea.example.com").Want(404)
}

func TestAnAPIServiceSaysWhyItIsUnavailable(t *testing.T) {
	g, _ := start(t)
	port, authority := startTideServer(t, g)
	g.Post(apiServices, apiService("sea.example.com", port, g.Config.CAData)).Want(201)
	awaitTides(t, g, "ServiceNotFound")
	g.Get(tides).Want(503, `service "tides" not found`)
	g.Get("/apis", asDiscovery).Want(200, `"freshness":"Stale"`)

	g.Post(services, "{metadata: {name: tides}, spec: {ports: [{port: 1}]}}").Want(201)
	awaitTides(t, g, "ServicePortError")
	g.Do("PATCH", services+"/tides", `{"spec": {"ports": [{"port": `+port+`}]}}`, mergePatch).Want(200)
	awaitTides(t, g, "EndpointsNotFound")
	g.Do("DELETE", services+"/tides", "").Want(200)
	g.Post(services, tideService).Want(201)
	awaitTides(t, g, "FailedDiscoveryCheck", "certificate")

	g.Do("PATCH", apiServices+"/v1.sea.example.com", `{"spec": {"caBundle": "`+base64.StdEncoding.EncodeToString(authority)+`"}}`, mergePatch).Want(200)
	awaitTides(t, g, `"reason":"Passed"`)
	g.Get(tides).Want(200)
}

func TestLocalAPIServicesListWhatTheGatewayServes(t *testing.T) {
	g, _ := start(t)
	g.Get(apiServices+"/v1.").Want(200, `"reason":"Local"`)
	g.Post(definitions, boatDefinition).Want(201)
	const own = apiServices + watching + "&fieldSelector=metadata.name=v1.example.com"
	await(t, g, own, `"reason":"Local"`)
	revision := testbed.Decode[corev1.ConfigMap](g.Get(apiServices + "/v1.example.com").Want(200)).ResourceVersion
	g.Do("DELETE", definitions+"/boats.example.com", "").Want(200)
	await(t, g, own+"&resourceVersion="+revision, `"DELETED"`)

	g.Do("PATCH", apiServices+"/v1.apps", `{"spec": {"service": {"namespace": "default", "name": "tides"}}}`, mergePatch).Want(200)
	g.Get(deployments).Want(200, "DeploymentList")
}
