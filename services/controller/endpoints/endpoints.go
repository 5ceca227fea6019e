// Package endpoints publishes where a Service's traffic can go: EndpointSlices and Endpoints for
// the pods that its selector matches or, if it has none, EndpointSlices that mirror the Endpoints
// that somebody has written for it.
package endpoints

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/namespace"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// The values of the managed-by label. Slices with any other are somebody else's.
const (
	selectorManager = "endpointslice-controller.k8s.io"
	mirrorManager   = "endpointslicemirroring-controller.k8s.io"
)

// Controller is the endpoints controller. Its keys are Services.
var Controller = reconcile.Controller{Name: "endpoints", Keys: keys, Plan: plan}

// selecting files a Service under one label of its selector, which any pod of it must have.
var selecting = cache.NewIndex(cache.Services, func(service *corev1.Service) []string {
	if !selects(service) {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(service.Spec.Selector)))
	return []string{labelKey(service.Namespace, name, service.Spec.Selector[name])}
})

func labelKey(namespace, name, value string) string { return namespace + " " + name + "=" + value }

func selects(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

func keys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	if c.Resource == cache.Services.Resource || c.Resource == cache.Endpoints.Resource {
		return []cache.Ref{cache.Services.Ref(c.Namespace, c.Name)}
	}
	if c.Resource == cache.Nodes.Resource && zoneOf(c.Before) != zoneOf(c.After) {
		for _, service := range cache.Services.All(s) {
			keys = append(keys, cache.RefOf(service))
		}
	}
	for _, side := range []cache.Object{c.Before, c.After} {
		switch object := side.(type) {
		case *discoveryv1.EndpointSlice:
			if name := object.Labels[discoveryv1.LabelServiceName]; name != "" {
				keys = append(keys, cache.Services.Ref(c.Namespace, name))
			}
		case *corev1.Pod:
			keys = append(keys, servicesOf(s, object)...)
		}
	}
	return keys
}

func servicesOf(s *cache.State, pod *corev1.Pod) (keys []cache.Ref) {
	if !addressable(pod) {
		return nil
	}
	for name, value := range pod.Labels {
		for _, service := range selecting.Lookup(s, labelKey(pod.Namespace, name, value)) {
			if labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
				keys = append(keys, cache.RefOf(service))
			}
		}
	}
	return keys
}

func plan(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	service, exists := cache.Services.Get(s, key.Namespace, key.Name)
	stored, _ := cache.Endpoints.Get(s, key.Namespace, key.Name)
	selected := publication{state: s, service: key, manager: selectorManager}
	mirrored := publication{state: s, service: key, manager: mirrorManager}

	var legacy []client.Write
	switch {
	case !exists || service.Spec.Type == corev1.ServiceTypeExternalName:
		if stored != nil && stored.Labels[managedByLabel] == endpointsManager && stored.DeletionTimestamp == nil {
			legacy = append(legacy, ownership.Delete(stored))
		}
	case selects(service):
		selected.owner, selected.labels, selected.groups = service, labelsFor(service), groupPods(s, service)
		legacy = updateEndpoints(service, stored, selected.groups)
	case stored != nil && mirrorable(stored):
		mirrored.owner, mirrored.labels, mirrored.groups = stored, stored.Labels, groupSubsets(stored)
	}

	// All slices change in one transaction, so a proxy never sees an endpoint between two.
	writes := mirrored.writes()
	// Without the Service, its own slices are the garbage collector's to delete or to orphan.
	if exists {
		writes = append(selected.writes(), writes...)
	}
	if len(legacy) > 0 && len(writes) > 0 {
		legacy[0].Cause = writes[0].Cause
	}
	publish := func(step []client.Write, failure complaint) {
		if exists && service.DeletionTimestamp != nil || namespace.Terminating(s, key.Namespace) {
			step = slices.DeleteFunc(step, func(w client.Write) bool { return s.Get(w.Ref) == nil })
		}
		if len(step) > 0 {
			plan.Steps = append(plan.Steps, reconcile.Step{Writes: step, Refused: failure.about(service, step)})
		}
	}
	publish(writes, slicesRefused)
	publish(legacy, endpointsRefused)
	return plan
}

// labelsFor returns the labels that a Service passes on.
func labelsFor(service *corev1.Service) labels.Set {
	inherited := labels.Merge(service.Labels, nil)
	delete(inherited, corev1.IsHeadlessService)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		inherited[corev1.IsHeadlessService] = ""
	}
	return inherited
}
