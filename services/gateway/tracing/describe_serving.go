package tracing

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/internal/trace"
)

func describeEndpoints(before, after *discoveryv1.EndpointSlice) news {
	was, is := readyAddresses(before), readyAddresses(after)
	added, removed := sets.List(is.Difference(was)), sets.List(was.Difference(is))
	said := news{verb: trace.Endpoint}
	switch {
	case len(added) > 0 && len(removed) > 0:
		said.summary = "endpoint added for " + list(added) + ", and removed for " + list(removed)
	case len(added) > 0:
		said.summary = "endpoint added for " + list(added)
	case len(removed) > 0:
		said.summary = "endpoint removed for " + list(removed)
	case len(is) > 0 && !equality.Semantic.DeepEqual(before.Ports, after.Ports):
		said.summary = "endpoint ports changed"
	default:
		return news{verb: trace.Status, summary: fmt.Sprintf("lists %s, %d ready", count(len(after.Endpoints), "pod"), len(is)), minor: true}
	}
	for _, address := range added {
		said.gains = append(said.gains, "endpoint "+after.Labels[discoveryv1.LabelServiceName]+" "+address)
	}
	return said
}

func readyAddresses(slice *discoveryv1.EndpointSlice) sets.Set[string] {
	addresses := sets.New[string]()
	for _, endpoint := range slice.Endpoints {
		if ptr.Deref(endpoint.Conditions.Ready, true) {
			addresses.Insert(endpoint.Addresses...)
		}
	}
	return addresses
}

// milestoneOf returns what a change has brought an object to, if that is what it is for.
func milestoneOf(v past.Versions) (news, bool) {
	was, is := standing(v.Before), standing(v.After)
	return is, is.summary != "" && is.summary != was.summary
}

// standing returns the zero news for an object that is not yet where it should be.
func standing(object kinds.Object) news {
	rolledOut := func(observed int64, wanted int32, have ...int32) news {
		if observed < object.GetGeneration() || slices.ContainsFunc(have, func(n int32) bool { return n != wanted }) {
			return news{}
		}
		return news{verb: trace.Ready, summary: fmt.Sprintf("rolled out, with %d of %d available", wanted, wanted)}
	}
	gain := []string{string(object.GetUID())}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return rolledOut(o.Status.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas)
	case *appsv1.StatefulSet:
		return rolledOut(o.Status.ObservedGeneration, ptr.Deref(o.Spec.Replicas, 0), o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas)
	case *appsv1.DaemonSet:
		return rolledOut(o.Status.ObservedGeneration, o.Status.DesiredNumberScheduled, o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable)
	case *batchv1.Job:
		if o.Status.CompletionTime != nil {
			return news{verb: trace.Completed, summary: "completed", gains: gain}
		}
	case *corev1.PersistentVolumeClaim:
		if o.Status.Phase == corev1.ClaimBound {
			return news{verb: trace.Bound, summary: "bound to the volume " + o.Spec.VolumeName}
		}
	case *corev1.Service:
		if open := openPorts(o); len(open) > 0 {
			return news{verb: trace.Opened, summary: "opened on the host at " + list(open), gains: gain}
		}
	}
	return news{}
}

func openPorts(service *corev1.Service) (open []string) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		for _, port := range ingress.Ports {
			if port.Error == nil {
				open = append(open, net.JoinHostPort(ingress.IP+ingress.Hostname, strconv.Itoa(int(port.Port))))
			}
		}
	}
	return open
}
