package tests

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/pki"
)

const (
	metricsAPI  = "/apis/metrics.k8s.io/v1"
	podMetrics  = metricsAPI + "/namespaces/default/pods"
	nodeMetrics = metricsAPI + "/nodes"
)

// startMeter stands in for an agent, on whose node every pod has the containers "main" and "side".
func startMeter(ctx context.Context, t *testing.T, g *testbed.Gateway, node string) (calls *atomic.Int32) {
	g.Post("/api/v1/nodes", "metadata: {name: "+node+"}").Want(201)
	agent, calls := g.Dial(pki.Agent(node)).Streams(), &atomic.Int32{}
	asked, err := agent.Listen(ctx, &wherryv1.ListenRequest{})
	must(t, err)
	figures := &wherryv1.Figures{Time: timestamppb.Now(), Window: durationpb.New(15 * time.Second), NanoCores: 250e6, WorkingSetBytes: 3 << 20}
	var answering sync.WaitGroup
	t.Cleanup(answering.Wait)
	answering.Go(func() {
		for call, err := asked.Recv(); err == nil; call, err = asked.Recv() {
			calls.Add(1)
			usage := &wherryv1.Usage{Host: figures}
			for _, pod := range call.GetMeasure().GetPodUids() {
				usage.Containers = append(usage.Containers,
					&wherryv1.ContainerUsage{PodUid: pod, Name: "main", Figures: figures}, &wherryv1.ContainerUsage{PodUid: pod, Name: "side", Figures: figures})
			}
			if stream, err := agent.Carry(ctx); err == nil {
				// A failure shows as figures that are missing.
				_ = stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_CallId{CallId: call.GetCallId()}})
				_ = stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Usage{Usage: usage}})
			}
		}
	})
	must(t, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return g.Get(nodeMetrics+"/"+node).Code == 200, nil
	}))
	return calls
}

func runPod(g *testbed.Gateway, node, name string, running ...string) {
	g.Post(pods, fmt.Sprintf("{metadata: {name: %s, labels: {app: %[1]s}}, spec: {nodeName: %s, containers: [{name: main, image: a}, {name: side, image: a}, {name: new, image: a}]}}", name, node)).Want(201)
	for i, container := range running {
		running[i] = fmt.Sprintf(`{"name": %q, "state": {"running": {}}}`, container)
	}
	g.Do("PATCH", pods+"/"+name+"/status", `{"status": {"containerStatuses": [`+strings.Join(running, ",")+`]}}`, mergePatch).Want(200)
}

func TestMetricsComeFromTheAgentsOfThePodsThatWereAskedFor(t *testing.T) {
	g, ctx := start(t)
	startMeter(ctx, t, g, "one")
	second := startMeter(ctx, t, g, "two")
	g.Post("/api/v1/nodes", "metadata: {name: away}").Want(201)
	runPod(g, "one", "web", "main", "side")
	runPod(g, "two", "db", "main")
	runPod(g, "one", "half-measured", "main", "new")
	runPod(g, "one", "waiting")
	runPod(g, "away", "lost", "main")
	revision := testbed.Decode[metav1.List](g.Get(pods)).ResourceVersion

	for path, want := range map[string]string{
		podMetrics: "db web", metricsAPI + "beta1/pods": "db web", metricsAPI + "/namespaces/kube-system/pods": "",
		podMetrics + "?labelSelector=app%3Ddb": "db", podMetrics + "?fieldSelector=metadata.name%3Dweb": "web", podMetrics + "?fieldSelector=spec.nodeName%3Dtwo": "db",
		nodeMetrics: "one two", nodeMetrics + "?fieldSelector=metadata.name!%3Done": "two", nodeMetrics + "?labelSelector=absent": "",
	} {
		var names []string
		for _, item := range testbed.Decode[metav1.PartialObjectMetadataList](g.Get(path).Want(200, "MetricsList")).Items {
			names = append(names, item.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s lists %q, want %q", path, got, want)
		}
	}
	before := second.Load()
	web := testbed.Decode[metricsv1.PodMetrics](g.Get(podMetrics+"/web").Want(200, `"kind":"PodMetrics"`, `"window":"15s"`, `{"cpu":"250m","memory":"3Mi"}`))
	if len(web.Containers) != 2 || web.Labels["app"] != "web" || second.Load() != before {
		t.Errorf("got %v, and the other node was asked %d times", web, second.Load()-before)
	}
	g.Get(podMetrics, "Accept: application/json;as=Table;g=meta.k8s.io;v=v1").Want(200, `["web","500m","6Mi","15s"]`)
	g.Get(nodeMetrics+"/one", "Accept: application/vnd.kubernetes.protobuf").Want(200, "k8s\x00", "NodeMetrics", "250m")
	g.Get(podMetrics + "/waiting").Want(404)
	if warning := g.Get(podMetrics + "/lost").Want(404).Header.Get("Warning"); !strings.Contains(warning, "node away gave no figures") {
		t.Errorf("the warning is %q", warning)
	}
	g.Get(podMetrics+"?fieldSelector=status.podIP%3D1").Want(400, "field label not supported")
	g.Get(podMetrics + "?watch=true").Want(405)
	g.Do("DELETE", podMetrics+"/web", "").Want(405)
	g.Post("/apply", "{apiVersion: metrics.k8s.io/v1, kind: NodeMetrics, metadata: {name: one}}").Want(400)
	g.Get("/apis", asDiscovery).Want(200, `"kind":"PodMetrics"`)
	g.Get("/openapi/v3"+metricsAPI).Want(200, "ContainerMetrics")
	g.Get("/openapi/v2").Want(200, "NodeMetrics")
	if now := testbed.Decode[metav1.List](g.Get(pods)).ResourceVersion; now != revision {
		t.Errorf("measuring took the store from revision %s to %s", revision, now)
	}
}

func TestTheViewRoleReadsItsOwnNamespacesMetrics(t *testing.T) {
	g, ctx := start(t)
	calls := startMeter(ctx, t, g, "one")
	runPod(g, "one", "web", "main")
	g.Post(accounts, "metadata: {name: app}").Want(201)
	app, before := g.WithToken(tokenOf(g, "app", "")), calls.Load()
	app.Get(metricsAPI).Want(200, "PodMetrics")
	app.Get(podMetrics).Want(403, `in API group "metrics.k8s.io"`)
	app.Get(podMetrics + "/web").Want(403)
	g.As(g.Issue(pki.Agent("one"))).Get(podMetrics).Want(403)
	if calls.Load() != before {
		t.Error("a refused request reached the node")
	}
	g.Post(rbac+"rolebindings", binding("view", "ClusterRole", "view")).Want(201)
	app.Get(podMetrics).Want(200, "250m")
	app.Get(podMetrics+"/web").Want(200, "250m")
	app.Get(metricsAPI + "/pods").Want(403)
	app.Get(nodeMetrics).Want(403)
}

func TestAnAPIServiceTakesAllOfTheMetricsOver(t *testing.T) {
	g, _ := start(t)
	const taken = metricsAPI + "beta1"
	g.Get("/apis/metrics.k8s.io").Want(200, `"preferredVersion":{"groupVersion":"metrics.k8s.io/v1",`)
	// An installer would refuse to replace an APIService that it did not make.
	g.Post(apiServices, `{metadata: {name: v1beta1.metrics.k8s.io}, spec: {group: metrics.k8s.io, version: v1beta1,
  groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: kube-system, name: metrics-server}}}`).Want(201)
	g.Get(taken+"/nodes").Want(503, "APIService v1beta1.metrics.k8s.io")
	g.Get(nodeMetrics).Want(404)
	if group := testbed.Decode[metav1.APIGroup](g.Get("/apis/metrics.k8s.io").Want(200)); len(group.Versions) != 1 {
		t.Errorf("discovery lists %v", group.Versions)
	}
	g.Do("DELETE", apiServices+"/v1beta1.metrics.k8s.io", "").Want(200)
	g.Get(taken+"/nodes").Want(200, "NodeMetricsList")
	g.Get(metricsAPI).Want(200, "NodeMetrics")
}
