package tests

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/trace"
)

func applied(g *testbed.Gateway, documents ...string) int64 {
	return testbed.Decode[report](g.Post("/apply", fileOf(documents...), asJSON).Want(200)).Revision
}

// wantTrace checks that a trace is one tree, and that its steps read "verb object < the parent's verb".
func wantTrace(t *testing.T, answer testbed.Answer, want ...string) []trace.Step {
	t.Helper()
	steps := testbed.Decode[trace.Trace](answer.Want(200)).Steps
	var got []string
	for i, step := range steps {
		line := string(step.Verb) + " " + step.Object
		parent := slices.IndexFunc(steps[:i], func(s trace.Step) bool { return s.ID == step.Parent })
		if caused := slices.ContainsFunc(steps[:i], func(s trace.Step) bool { return s.Revision == step.Cause }); i > 0 && (parent < 0 || !caused) || i == 0 && step.Cause != 0 {
			t.Fatalf("%+v is not connected in %+v", step, steps)
		}
		if i > 0 {
			line += " < " + string(steps[parent].Verb)
		}
		if step.Inferred {
			line += " (inferred)"
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return steps
}

// serve does what the controllers would for a Deployment, less its ReplicaSet, and returns the last revision.
func serve(ctx context.Context, t *testing.T, g *testbed.Gateway, origin int64, name string) int64 {
	controller, pod := g.Dial(pki.Controller), podOn("", name+"-1")
	created, err := controller.Do(ctx, client.Create(pod).Because(cache.Stamp{Revision: origin, Origin: origin}))
	must(t, err)
	listed, err := controller.Do(ctx, client.Create(&discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.244.1.2"}}},
	}).Because(cache.Stamp{Revision: created, Origin: origin}))
	must(t, err)
	return listed
}

func TestATraceKeepsTheTimesOfRulesAndInventsNone(t *testing.T) {
	g, ctx := start(t)
	listed := serve(ctx, t, g, applied(g, web), "web")
	story := []string{"admitted deployment/web", "stored deployment/web < admitted", "created pod/web-1 < stored", "endpoint endpointslice/web < created"}
	must(t, g.Dial(pki.Proxy("node-1")).Report(ctx, listed-1))
	wantTrace(t, g.Get("/trace/deploy/web", asJSON), story...)

	must(t, g.Dial(pki.Proxy("node-1")).Report(ctx, listed))
	story = append(story, "live endpointslice/web < endpoint")
	live := wantTrace(t, g.Get("/trace/deploy/web", asJSON), story...)[4]
	if live.Node != "node-1" || live.Revision != listed || !live.Critical {
		t.Errorf("want the critical step of node-1 at revision %d, got %+v", listed, live)
	}

	// A new gateway cannot know when node-2 took a change that is older than itself.
	g.Stop()
	g = g.StartGateway()
	later := applied(g, "{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {ports: [{port: 80}]}}")
	for _, node := range []string{"node-1", "node-2"} {
		must(t, g.Dial(pki.Proxy(node)).Report(ctx, later))
	}
	if again := wantTrace(t, g.Get("/trace/deploy/web", asJSON), story...)[4]; again != live {
		t.Errorf("after a restart %+v became %+v", live, again)
	}
	g.Get("/trace/deploy/web?format=otlp").Want(200, `"resourceSpans"`, `"name":"endpointslice/web live"`)
}

func TestATraceLeavesOutWhatTheCallerMayNotRead(t *testing.T) {
	g, ctx := start(t)
	revision := applied(g, web, "{apiVersion: v1, kind: Secret, metadata: {name: key}}")
	serve(ctx, t, g, revision-1, "web")
	alice := grantTo(g, "alice", "slices", `apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get], resourceNames: [web]`)
	whole := fmt.Sprint("/trace?revision=", revision)
	g.Get("/trace/deploy/web", alice).Want(403)
	g.Get(whole, "Impersonate-User: bob").Want(403)
	if root := wantTrace(t, g.Get(whole, alice, asJSON), "admitted endpointslice/web", "endpoint endpointslice/web < admitted")[0]; root.Actor != "" {
		t.Errorf("the root tells who made a change that is hidden: %+v", root)
	}
	grantTo(g, "alice", "deployments", `apiGroups: [apps], resources: [deployments], verbs: [get]`)
	wantTrace(t, g.Get(whole, alice, asJSON), "admitted deployment/web", "stored deployment/web < admitted", "endpoint endpointslice/web < stored")
	wantTrace(t, g.Get("/trace/secret/key", asJSON), "admitted secret/key", "stored secret/key < admitted")
}

func TestAnOperatorsChangesAreInferredUntilTheNextEdit(t *testing.T) {
	g, _ := start(t)
	applied(g, boatDefinition)
	first := applied(g, boat("skiff", "oars: 2"))
	uid := testbed.Decode[metav1.PartialObjectMetadata](g.Get(boats + "/skiff")).UID
	owned := fmt.Sprintf("  ownerReferences: [{apiVersion: example.com/v1, kind: Boat, name: skiff, uid: %s}]", uid)
	g.Post(configMaps+"?fieldManager=operator", configMapYAML("oars", owned)).Want(201)
	g.Post(configMaps, configMapYAML("unrelated", "")).Want(201)
	g.Do("PATCH", boats+"/skiff/status?fieldManager=operator", `{"status": {"oars": 2}}`, mergePatch).Want(200)
	g.Do("PATCH", configMaps+"/oars?fieldManager=kubectl-label", `{"metadata": {"labels": {"by": "hand"}}}`, mergePatch).Want(200)
	story := []string{"admitted boat/skiff", "stored boat/skiff < admitted", "created configmap/oars < stored (inferred)", "status boat/skiff < stored (inferred)"}
	wantTrace(t, g.Get("/trace/bt/skiff", asJSON), story...)

	applied(g, boat("skiff", "oars: 4"))
	g.Do("PATCH", configMaps+"/oars?fieldManager=operator", `{"data": {"oars": "4"}}`, mergePatch).Want(200)
	wantTrace(t, g.Get("/trace/bt/skiff", asJSON), "admitted boat/skiff", "stored boat/skiff < admitted", "updated configmap/oars < stored (inferred)")
	wantTrace(t, g.Get(fmt.Sprint("/trace/bt/skiff?revision=", first), asJSON), story...)
	g.Get("/trace/bt/skiff").Want(200, "stored: oars 2 → 4", "data.oars set to 4 (inferred)")
}

func TestFollowingATraceGivesStepsAsTheyComeAndEndsWhenAllIsReady(t *testing.T) {
	g, ctx := start(t)
	pod := podOn("node-1", "solo")
	_, err := g.Clients().CoreV1().Pods("default").Create(ctx, pod, metav1.CreateOptions{})
	must(t, err)
	response := g.Open("GET", "/trace/pod/solo?follow", "")
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	expect := func(phrase string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), phrase) {
			t.Fatalf("want a line with %q, got %q", phrase, lines.Text())
		}
	}
	expect("admitted")
	expect("pod/solo stored")
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "10.244.1.2", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	_, err = g.Clients().CoreV1().Pods("default").UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	must(t, err)
	expect("pod/solo ready at 10.244.1.2")
	if lines.Scan() {
		t.Errorf("the stream goes on with %q", lines.Text())
	}
}

func TestQuestionsAboutThePastAreRefusedWithTheReason(t *testing.T) {
	g, ctx := start(t)
	revision := applied(g, web)
	reaction := serve(ctx, t, g, revision, "web")
	for path, want := range map[string]struct {
		code int
		text string
	}{
		"/trace":                           {400, "/trace?revision=N"},
		"/trace/deploy/wbe":                {404, `did you mean "web"`},
		"/trace/deploymnet/web":            {404, `did you mean "deployment"`},
		"/trace/deploy/we%00b":             {404, "not found"},
		"/trace/deploy/web?folow":          {400, `did you mean "follow"`},
		"/trace/deploy/web?format=xml":     {400, "otlp"},
		"/trace/deploy/web?revision=-1":    {400, "whole number"},
		"/trace/deploy/web?revision=2":     {404, "the cluster's own doing"},
		"/trace?revision=999999":           {404, "there is no revision 999999 yet"},
		"/history/deploy/wbe":              {404, `did you mean "web"`},
		"/history/deploy/web?limit=0":      {400, "from 1 to 1000"},
		"/past/deploy/wbe":                 {404, `did you mean "web"`},
		"/past/deploy/we%ffb":              {404, "not found"},
		"/past/deploy?at=yesterday":        {400, "such as 10m"},
		"/past/deploy?at=999999":           {404, "yet"},
		"/past/deploy?at=1000h":            {410, "goes back to revision 2"},
		"/past/cm?at=2999-01-01T00:00:00Z": {400, "still to come"},
	} {
		g.Get(path).Want(want.code, want.text)
	}
	g.Post(fmt.Sprint("/undo/", reaction), "").Want(400, fmt.Sprintf("answer to revision %d", revision))
	g.Get(fmt.Sprint("/trace/deploy/other?revision=", revision)).Want(404, "did nothing to deployment/other")
	g.Post("/undo/last", "").Want(400, "a number")
	g.Post(fmt.Sprint("/undo/", revision, "?dryrun"), "").Want(400, `did you mean "dryRun"`)

	g.Post(fmt.Sprint("/store/compact?through=", revision), "").Want(200)
	reach := fmt.Sprintf("goes back to revision %d", revision+1)
	for _, path := range []string{"/trace/deploy/web", "/trace/pod/web-1", fmt.Sprint("/trace?revision=", revision), fmt.Sprint("/past/deploy?at=", revision-1)} {
		g.Get(path).Want(410, reach)
	}
	g.Post(fmt.Sprint("/undo/", revision), "").Want(410, reach)
	g.Get("/history/deploy/web").Want(200, reach)
}
