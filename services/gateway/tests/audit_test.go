package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

func setAuditPolicy(t *testing.T, cluster *testbed.Cluster, rules string) {
	must(t, os.WriteFile(filepath.Join(cluster.Credentials, "audit-policy.yaml"), []byte("{apiVersion: audit.k8s.io/v1, kind: Policy, rules: "+rules+"}"), 0o600))
}

func auditedEvents(g *testbed.Gateway, query string) []auditv1.Event {
	return testbed.Decode[auditv1.EventList](g.Get("/audit?" + query).Want(200)).Items
}

func TestEachRequestHasOneEvent(t *testing.T) {
	g, ctx := start(t)
	id := g.Post(configMaps, configMapYAML("a", "")).Want(201).Header.Get("Audit-Id")
	g.WithToken("wrong").Get(configMaps + "/a").Want(401)
	g.Do("DELETE", configMaps+"/a", "", "Impersonate-User: eve").Want(403)
	g.Post("/apply", configMapYAML("b", "")+"---\n"+configMapYAML("a", "data: {k: v}")).Want(200)
	g.Get(configMaps + "/b").Want(200)
	watch := g.Open("GET", configMaps+"?watch=1&fieldSelector=metadata.name=a", "")
	defer watch.Body.Close()
	_, _ = g.Dial(pki.Scheduler).Do(ctx, client.Update(configMap("a", nil)))

	events := auditedEvents(g, "object=cm/a")
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprint(e.User.Username, " ", e.Verb, " ", e.ResponseStatus.Code, " ", e.Stage, " ", e.Annotations["authorization.k8s.io/decision"]))
	}
	if want := []string{
		"admin create 201 ResponseComplete allow", " get 401 ResponseComplete ", "admin delete 403 ResponseComplete forbid",
		"admin post 200 ResponseComplete allow", "admin watch 200 ResponseStarted allow", "system:kube-scheduler update 403 ResponseComplete ",
	}; !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if first := events[0]; string(first.AuditID) != id || first.RequestObject != nil || first.SourceIPs[0] != "127.0.0.1" || first.APIVersion != "audit.k8s.io/v1" {
		t.Errorf("the event of request %s is %+v", id, first)
	}
	for query, want := range map[string]int{"user=eve": 1, "verb=post&namespace=default": 1, "verb=get&object=configmaps": 2, "object=pod/a": 0, "limit=2": 2} {
		if got := len(auditedEvents(g, query)); got != want {
			t.Errorf("%s picks %d events, want %d", query, got, want)
		}
	}
}

func TestAPolicyChoosesWhatIsRecorded(t *testing.T) {
	t.Parallel()
	cluster := testbed.NewCluster(t)
	setAuditPolicy(t, cluster, `[{level: Request, verbs: [patch]}, {level: RequestResponse, verbs: [create], resources: [{group: "", resources: [configmaps]}]}]`)
	g := cluster.StartGateway()
	_, err := g.Clients().CoreV1().ConfigMaps("default").Create(t.Context(), configMap("typed", nil), metav1.CreateOptions{})
	must(t, err)
	g.Post(configMaps, configMapYAML("large", "data: {k: "+strings.Repeat("x", 200<<10)+"}")+"kind: Broken: yes").Want(400)
	g.Post(configMaps, configMapYAML("yaml", "")).Want(201)
	g.Do("PATCH", configMaps+"/yaml", `{"data":{"k":"v"}}`, mergePatch).Want(200)
	g.Get(configMaps).Want(200)

	events := auditedEvents(g, "")
	if len(events) != 4 {
		t.Fatalf("got %d events, want 4", len(events))
	}
	for i, name := range map[int]string{0: "typed", 2: "yaml"} {
		if e := events[i]; !strings.Contains(string(e.RequestObject.Raw), `"name":"`+name) || !strings.Contains(string(e.ResponseObject.Raw), `"uid"`) {
			t.Errorf("the event of %s has %s and %s", name, e.RequestObject.Raw, e.ResponseObject.Raw)
		}
	}
	if large := events[1]; large.RequestObject != nil || large.Annotations["audit.k8s.io/truncated"] != "true" {
		t.Errorf("the event of a large body has the annotations %v", large.Annotations)
	}
	if patch := events[3]; string(patch.RequestObject.Raw) != `{"data":{"k":"v"}}` || patch.ResponseObject != nil {
		t.Errorf("the event of the patch is %+v", patch)
	}
}
