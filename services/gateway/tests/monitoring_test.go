package tests

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/health"
	"wherry.dev/wherry/services/internal/pki"
)

// heldSink applies nothing while it is locked.
type heldSink struct{ sync.Mutex }

func (*heldSink) Replace(*wherryv1.Subscription, []*wherryv1.Change) error { return nil }

func (s *heldSink) Apply(int64, []*wherryv1.Change) error {
	s.Lock()
	defer s.Unlock()
	return nil
}

// awaitComponent waits until /status shows a replica as wanted. One that it lacks has no name.
func awaitComponent(t *testing.T, g *testbed.Gateway, name, replica string, want func(health.Component) bool) {
	t.Helper()
	var status health.Status
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		status = testbed.Decode[health.Status](g.Get("/status").Want(200))
		for _, c := range status.Components {
			if c.Name == name && c.Replica == replica {
				return want(c), nil
			}
		}
		return want(health.Component{}), nil
	}) != nil {
		t.Fatalf("%s %s is not as wanted in %+v", name, replica, status)
	}
}

func TestAnyGatewayShowsEveryReplicaAndItsLag(t *testing.T) {
	first, ctx := start(t)
	second := first.StartGateway()
	healthy := func(c health.Component) bool { return c.State == health.Healthy }
	absent := func(c health.Component) bool { return c.Name == "" }
	awaitComponent(t, first, "controller", "", func(c health.Component) bool { return c.State == health.Down })

	controller, err := client.Dial(client.Config{Gateway: second.RPCAddress, NATSURL: second.NATS.URL(), Credentials: second.Issue(pki.Controller), Replica: "far"})
	must(t, err)
	following, stop := context.WithCancel(ctx)
	sink := &heldSink{}
	var running sync.WaitGroup
	running.Go(func() { controller.Follow(following, feed.ControllerView, sink) })
	controller.Vitals.Lead(func() map[string]int64 { return map[string]int64{"deployment": 7} })
	awaitComponent(t, first, "controller", "far", func(c health.Component) bool { return healthy(c) && c.Leading && len(c.Feeds) == 1 })

	sink.Lock()
	for i := range 3 {
		first.Post("/apply", configMapYAML(fmt.Sprint("c", i), "")).Want(200)
	}
	awaitComponent(t, first, "controller", "far", func(c health.Component) bool {
		return c.Feeds["controller"].Changes == 3 && c.Feeds["controller"].Seconds > 0
	})
	first.Get("/metrics").Want(200,
		`wherry_feed_lag_changes{component="controller",replica="far",view="controller"} 3`,
		`wherry_queue_depth{component="controller",queue="deployment",replica="far"} 7`,
		`go_goroutines{component="controller",replica="far"}`, `process_open_fds{component="controller",replica="far"}`,
		`wherry_up{component="scheduler",replica=""} 0`, `wherry_up{component="postgres",replica=""} 1`,
		`wherry_commit_duration_seconds_count{component="gateway"`, `resource="apply",verb="post"`)
	sink.Unlock()
	awaitComponent(t, first, "controller", "far", func(c health.Component) bool { return healthy(c) && c.Feeds["controller"] == health.Lag{} })

	stop()
	running.Wait()
	controller.Close()
	awaitComponent(t, first, "controller", "far", absent)
	other := strings.TrimPrefix(second.Config.Host, "https://")
	awaitComponent(t, first, "gateway", other, healthy)
	second.Stop()
	awaitComponent(t, first, "gateway", other, absent)
}

func TestMetricsTakeARoleAndNoLabelFromACaller(t *testing.T) {
	g, _ := start(t)
	g.Get("/apis/madeup.example/v1/madeups").Want(404)
	g.Get("/madeup").Want(404)
	g.Do("MADEUP", "/api/v1/pods", "")
	scraper := g.As(g.Issue(pki.Subject{Name: "prometheus", Groups: []string{"system:monitoring"}}))
	if body := scraper.Get("/metrics").Want(200, `code="404"`).Body; strings.Contains(strings.ToLower(body), "madeup") {
		t.Errorf("a caller's text became a label:\n%s", body)
	}
	scraper.Get("/status").Want(200)
	scraper.Get(pods).Want(403)
}

func TestSystemRolesAreBroughtUpToDateAtStart(t *testing.T) {
	g, _ := start(t)
	const rbac, merge = "/apis/rbac.authorization.k8s.io/v1/", "Content-Type: application/merge-patch+json"
	const older = `"rules": [{"verbs": ["get"], "nonResourceURLs": ["/own"]}]`
	g.Do("PATCH", rbac+"clusterroles/system:monitoring", `{`+older+`}`, merge).Want(200)
	g.Do("PATCH", rbac+"clusterroles/system:discovery", `{"metadata": {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}, `+older+`}`, merge).Want(200)
	g.Do("PATCH", rbac+"clusterroles/view", `{"metadata": {"labels": null}, "aggregationRule": null}`, merge).Want(200)
	g.Do("PATCH", rbac+"clusterrolebindings/system:monitoring", `{"subjects": [{"kind": "User", "name": "alice"}]}`, merge).Want(200)
	g.Stop()

	g = g.StartGateway()
	g.Get(rbac+"clusterroles/system:monitoring").Want(200, `"/own"`, `"/metrics"`)
	g.Get(rbac+"clusterroles/view").Want(200, `"labels":{"rbac.authorization.k8s.io/aggregate-to-edit"`, `"matchLabels":{"rbac.authorization.k8s.io/aggregate-to-view"`)
	g.Get(rbac+"clusterrolebindings/system:monitoring").Want(200, `"alice"`, `"kind":"Group"`)
	if kept := testbed.Decode[rbacv1.ClusterRole](g.Get(rbac + "clusterroles/system:discovery")); len(kept.Rules) != 1 {
		t.Errorf("a role that opted out got %v", kept.Rules)
	}
	before := g.Get(rbac + "clusterroles").Body
	g.Stop()
	if after := g.StartGateway().Get(rbac + "clusterroles").Body; after != before {
		t.Errorf("a second start changed the roles:\n%s\n%s", before, after)
	}
}
