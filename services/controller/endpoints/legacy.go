package endpoints

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/client"
)

const (
	managedByLabel   = "endpoints.kubernetes.io/managed-by"
	endpointsManager = "endpoint-controller"
	// capacity is the most addresses in an Endpoints object. The slices have them all.
	capacity = 1000
)

// updateEndpoints says in the older API what groups say. stored may be nil.
func updateEndpoints(service *corev1.Service, stored *corev1.Endpoints, wanted groups) []client.Write {
	next := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}}
	if stored != nil {
		next = stored.DeepCopy()
	}
	next.Labels = labelsFor(service)
	next.Labels[managedByLabel] = endpointsManager
	next.Subsets = nil
	for _, g := range inKeyOrder(wanted) {
		// A pod with none of the Service's ports is no use, except to a Service that is only a name.
		if len(g.ports) == 0 && len(service.Spec.Ports) > 0 {
			continue
		}
		next.Subsets = append(next.Subsets, subsetOf(g))
	}
	delete(next.Annotations, corev1.EndpointsOverCapacity)
	var truncated bool
	if next.Subsets, truncated = truncate(next.Subsets); truncated {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, corev1.EndpointsOverCapacity, "truncated")
	}

	switch {
	case stored == nil:
		return []client.Write{client.Create(next)}
	case !equality.Semantic.DeepEqual(stored, next):
		return []client.Write{client.Update(next)}
	}
	return nil
}

func subsetOf(g *group) (subset corev1.EndpointSubset) {
	for _, port := range g.ports {
		subset.Ports = append(subset.Ports, corev1.EndpointPort{Name: *port.Name, Port: *port.Port, Protocol: *port.Protocol, AppProtocol: port.AppProtocol})
	}
	for _, endpoint := range inKeyOrder(g.members) {
		address := corev1.EndpointAddress{
			IP: endpoint.Addresses[0], Hostname: ptr.Deref(endpoint.Hostname, ""), NodeName: endpoint.NodeName, TargetRef: endpoint.TargetRef,
		}
		if *endpoint.Conditions.Ready {
			subset.Addresses = append(subset.Addresses, address)
		} else if !*endpoint.Conditions.Terminating {
			subset.NotReadyAddresses = append(subset.NotReadyAddresses, address)
		}
	}
	return subset
}

// truncate cuts subsets down to capacity, ready addresses last, and drops those that are empty.
func truncate(subsets []corev1.EndpointSubset) (kept []corev1.EndpointSubset, truncated bool) {
	room := capacity
	fit := func(addresses []corev1.EndpointAddress) []corev1.EndpointAddress {
		n := min(room, len(addresses))
		room, truncated = room-n, truncated || n < len(addresses)
		return addresses[:n]
	}
	for i := range subsets {
		subsets[i].Addresses = fit(subsets[i].Addresses)
	}
	for _, subset := range subsets {
		subset.NotReadyAddresses = fit(subset.NotReadyAddresses)
		if len(subset.Addresses)+len(subset.NotReadyAddresses) > 0 {
			kept = append(kept, subset)
		}
	}
	return kept, truncated
}
