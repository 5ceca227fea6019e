package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"wherry.dev/wherry/services/controller/autoscaler"
	"wherry.dev/wherry/services/controller/readings"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
)

const fleets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: fleets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {plural: fleets, kind: Fleet}, versions: [{name: v1, served: true, storage: true,
    subresources: {scale: {specReplicasPath: .spec.boats, statusReplicasPath: .status.boats, labelSelectorPath: .status.selector}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// startAdapter serves all three groups of metrics, and has an answer only for exactly these requests.
func startAdapter(t *testing.T, g *testbed.Gateway, answers map[string]string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch items, known := answers[r.URL.Path+"?"+r.URL.RawQuery]; {
		case items == "elsewhere":
			http.Redirect(w, r, "/api/v1/secrets", http.StatusFound)
		case known || r.Header.Get("X-Remote-User") != pki.Controller.Name:
			fmt.Fprintf(w, `{"items": [%s]}`, items)
		default:
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprintf(w, `{"message": "nothing is known of %s"}`, r.URL)
		}
	}))
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{MinVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	_, port, err := net.SplitHostPort(server.Listener.Addr().String())
	testbed.Must(t, err)
	g.Post("/api/v1/namespaces/default/services", "{metadata: {name: adapter}, spec: {type: ExternalName, externalName: localhost}}").Want(201)
	for _, group := range []string{"metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io"} {
		const all = "/apis/apiregistration.k8s.io/v1/apiservices"
		g.Post(all, fmt.Sprintf(`{metadata: {name: v1beta1.%s}, spec: {group: %[1]s, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 10,
  insecureSkipTLSVerify: true, service: {namespace: default, name: adapter, port: %s}}}`, group, port)).Want(201)
		awaitText(t, g, all+"/v1beta1."+group, "Passed")
	}
}

func TestAutoscalersReadEveryKindOfMetricAndScaleACustomResource(t *testing.T) {
	t.Parallel()
	const (
		own, ten = "metrics.k8s.io/v1beta1/namespaces/default/", "target: {type: AverageValue, averageValue: 10}"
		fleet    = "/apis/example.com/v1/namespaces/default/fleets"
		scalers  = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
		usage    = `"containers": [{"name": "app", "usage": {"memory": "20"}}, {"name": "side", "usage": {"memory": "10"}}]`
	)
	g := testbed.Start(t)
	startAdapter(t, g, map[string]string{
		"/apis/" + own + "pods?labelSelector=app%3Dwhole":                                             `{"metadata": {"name": "whole"}, ` + usage + `}`,
		"/apis/" + own + "pods?labelSelector=app%3Dpart":                                              `{"metadata": {"name": "part"}, ` + usage + `}`,
		"/apis/custom." + own + "pods/*/hits?labelSelector=app%3Dpods&metricLabelSelector=verb%3DGET": `{"describedObject": {"name": "pods"}, "value": "40"}`,
		"/apis/custom." + own + "ingresses.networking.k8s.io/front/hits?":                             `{"value": "30"}`,
		"/apis/custom." + own + "metrics/hits?":                                                       `{"value": "20"}`,
		"/apis/external." + own + "jobs?x#y?labelSelector=queue%3Dmail":                               `{"value": "25"}, {"value": "15"}`,
		"/apis/external." + own + "moved?":                                                            "elsewhere",
	})
	g.Post("/apply", fleets).Want(200)
	api, gateway := readings.NewClient(g.Config.Host, g.Issue(pki.Controller)), g.Dial(pki.Controller)
	var running sync.WaitGroup
	running.Go(func() {
		reconcile.Service{View: feed.ControllerView, Lease: reconcile.ControllerLease, Controllers: []reconcile.Controller{autoscaler.Controller(api.Read)}}.Run(t.Context(), gateway, "only")
	})
	t.Cleanup(running.Wait)

	const object = "{type: Object, object: {metric: {name: hits}, " + ten + ", describedObject: "
	for _, c := range []struct {
		name, metric, says string
		boats              int
	}{
		{"whole", "{type: Resource, resource: {name: memory, " + ten + "}}", "from memory resource", 3},
		{"part", "{type: ContainerResource, containerResource: {name: memory, container: app, " + ten + "}}", "from memory container resource", 2},
		{"pods", "{type: Pods, pods: {metric: {name: hits, selector: {matchLabels: {verb: GET}}}, " + ten + "}}", "from pods metric hits", 4},
		{"object", object + "{apiVersion: networking.k8s.io/v1, kind: Ingress, name: front}}}", "from Ingress metric hits", 3},
		{"namespace", object + "{apiVersion: v1, kind: Namespace, name: kube-system}}}", "from Namespace metric hits", 2},
		{"external", "{type: External, external: {metric: {name: 'jobs?x#y', selector: {matchLabels: {queue: mail}}}, " + ten + "}}", "from external metric", 4},
		{"unknown", "{type: External, external: {metric: {name: absent}, " + ten + "}}", "nothing is known of /apis/external." + own + "absent", 1},
		{"moved", "{type: External, external: {metric: {name: moved}, " + ten + "}}", "FailedGetExternalMetric", 1},
		{"strange", object + "{apiVersion: example.com/v1, kind: Raft, name: front}}}", "no matches for kind", 1},
	} {
		g.Post(defaultPods, fmt.Sprintf("{metadata: {name: %s, labels: {app: %[1]s}}, spec: {containers: [{name: app, image: app}]}}", c.name)).Want(201)
		report(g, c.name, `{"phase": "Running"}`)
		g.Post(fleet, fmt.Sprintf("{apiVersion: example.com/v1, kind: Fleet, metadata: {name: %s}, spec: {boats: 1}, status: {boats: 1, selector: app=%[1]s}}", c.name)).Want(201)
		g.Post(scalers, fmt.Sprintf("{metadata: {name: %s}, spec: {maxReplicas: 9, metrics: [%s], scaleTargetRef: {apiVersion: example.com/v1, kind: Fleet, name: %[1]s}}}", c.name, c.metric)).Want(201)
		awaitText(t, g, scalers+"/"+c.name, "ScalingActive")
		g.Get(scalers+"/"+c.name).Want(200, c.says)
		g.Get(fleet+"/"+c.name).Want(200, fmt.Sprintf(`"spec":{"boats":%d}`, c.boats))
	}

	const older = "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers"
	g.Post("/api/v1/namespaces/default/replicationcontrollers",
		"{metadata: {name: old}, spec: {template: {metadata: {labels: {app: old}}, spec: {containers: [{name: app, image: app}]}}}}").Want(201)
	g.Post(older, "{metadata: {name: old}, spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: old}}}").Want(201)
	awaitText(t, g, older+"/old", `"desiredReplicas":2`)
	g.Get("/api/v1/namespaces/default/replicationcontrollers/old/scale").Want(200, `"spec":{"replicas":2}`)
	g.Get(older).Want(200, "unknown")
}
