package main

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/reconcile"
)

// The plans' tests have a model of the gateway. This one shows that the real one takes a preemption's writes.
func TestAPreemptionOnARealGateway(t *testing.T) {
	const pods = "/api/v1/namespaces/default/pods"
	const pod = "{metadata: {name: %s}, spec: {%s, tolerations: [{operator: Exists}], containers: [{name: c, image: i, resources: {requests: {cpu: 1}}}]}}"
	g := testbed.Start(t)
	g.Post("/api/v1/nodes", "{metadata: {name: one}, status: {allocatable: {cpu: 1, pods: 9}}}").Want(201)
	g.Post(pods, fmt.Sprintf(pod, "plain", "nodeName: one")).Want(201)
	g.Post("/apis/scheduling.k8s.io/v1/priorityclasses", "{metadata: {name: urgent}, value: 1}").Want(201)
	g.Post(pods, fmt.Sprintf(pod, "urgent", "priorityClassName: urgent")).Want(201)

	gateway := g.Dial(pki.Scheduler)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		reconcile.Service{View: feed.SchedulerView, Lease: reconcile.SchedulerLease, Controllers: []reconcile.Controller{newScheduler()}}.Run(t.Context(), gateway, "only")
	})

	watch := g.Open("GET", pods+"?watch=1&fieldSelector=metadata.name=urgent&timeoutSeconds=120", "")
	defer watch.Body.Close()
	events := json.NewDecoder(watch.Body)
	await := func(wanted func(corev1.Pod) bool) {
		for {
			var event struct{ Object corev1.Pod }
			if testbed.Must(t, events.Decode(&event)); wanted(event.Object) {
				return
			}
		}
	}
	await(func(p corev1.Pod) bool { return p.Status.NominatedNodeName == "one" })
	g.Get(pods+"/plain").Want(200, "deletionTimestamp", corev1.PodReasonPreemptionByScheduler)
	g.Do("DELETE", pods+"/plain?gracePeriodSeconds=0", "").Want(200)
	await(func(p corev1.Pod) bool { return p.Spec.NodeName == "one" })
}
