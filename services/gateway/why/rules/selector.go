package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/progress"
	"wherry.dev/wherry/services/gateway/spelling"
)

// Selects reports whether a Service leads to pods with some labels.
func Selects(service *corev1.Service, podLabels labels.Set) bool {
	return hasSelector(service) && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(podLabels)
}

func hasSelector(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

// Meant returns the peer that a Service which selects none comes nearest to, and the selector that
// would reach it. near says that the two differ as a slip would make them.
func Meant(service *corev1.Service, peers []Peer) (meant Peer, selector labels.Set, near bool) {
	best := -1
	for _, peer := range peers {
		if peer.Owned || len(peer.Labels) == 0 {
			continue
		}
		corrected, likeness := correct(service.Spec.Selector, peer.Labels)
		if strings.HasSuffix(peer.Ref, "/"+service.Name) {
			likeness += 2 * len(service.Spec.Selector)
		}
		if likeness > best {
			meant, selector, best = peer, corrected, likeness
		}
	}
	return meant, selector, best >= 2*len(service.Spec.Selector)
}

// correct makes a selector fit some labels. Each pair counts 3 if it fitted, 2 if it nearly did, and 1 if only its key did.
func correct(selector, own labels.Set) (corrected labels.Set, likeness int) {
	corrected = labels.Set{}
	keys := slices.Sorted(maps.Keys(own))
	for key, value := range selector {
		twin := slices.IndexFunc(keys, func(other string) bool { return own[other] == value })
		switch actual, has := own[key]; {
		case has && actual == value:
			corrected[key], likeness = actual, likeness+3
		case has && spelling.Nearest(value, []string{actual}) != "":
			corrected[key], likeness = actual, likeness+2
		case twin >= 0:
			corrected[keys[twin]], likeness = value, likeness+2
		case has:
			corrected[key], likeness = actual, likeness+1
		}
	}
	if len(corrected) == 0 {
		corrected = own
	}
	return corrected, likeness
}

func emptySelector(e *Evidence, service *corev1.Service) []Finding {
	if !hasSelector(service) || !e.Peers.Whole || slices.ContainsFunc(e.Peers.Items, func(peer Peer) bool { return Selects(service, peer.Labels) }) {
		return nil
	}
	f := Finding{
		Layer: networking, Reason: "SelectorMatchesNoPod", Outlook: Stuck,
		Message: fmt.Sprintf("Its selector %s matches no pod", labels.Set(service.Spec.Selector)),
		Fix:     advise("Start the pods that it is for. They must be in the Service's own namespace."),
	}
	meant, selector, _ := Meant(service, e.Peers.Items)
	if meant.Ref == "" {
		f.Message += ": the namespace has no pod with a label."
		return []Finding{f}
	}
	f.Message += fmt.Sprintf("; the nearest labels are %s, of %s.", meant.Labels, meant.Ref)
	f.Fix = advise(fmt.Sprintf("If it is meant for %s:", meant.Ref), patch(service, set("/spec/selector", selector)))
	return []Finding{f}
}

// backends returns the judged pods that a Service selects and that have not ended.
func (e *Evidence) backends(service *corev1.Service) []*corev1.Pod {
	return slices.DeleteFunc(Judged[*corev1.Pod](e), func(pod *corev1.Pod) bool {
		return !Selects(service, pod.Labels) || ended(pod) || pod.DeletionTimestamp != nil
	})
}

// noEndpoints answers somebody who asks after a Service, or its Ingress, with nothing behind it. In
// passing it says nothing, because that is how a workload that is scaled to zero should look.
func noEndpoints(e *Evidence, service *corev1.Service) []Finding {
	if e.Asked == "" || e.Incidental[service.UID] || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	f := Finding{Layer: networking, Reason: "NoEndpoints"}
	if !hasSelector(service) {
		if !e.Slices.Whole || slices.ContainsFunc(e.Slices.Items, func(slice *discoveryv1.EndpointSlice) bool {
			return slice.Labels[discoveryv1.LabelServiceName] == service.Name && len(slice.Endpoints) > 0
		}) {
			return nil
		}
		f.Message, f.Fix = "It has no selector, and nobody has given it endpoints.", advise("Give it a selector, or an EndpointSlice of your own.")
		return []Finding{f}
	}
	if len(e.backends(service)) > 0 || !e.Peers.Whole {
		return nil
	}
	f.Message, f.Fix = "The pods that it selects have all ended.", advise("Start them again.")
	for _, object := range e.Objects {
		state, ok := progress.Of(object)
		if workload, _ := e.workloadOf(object); !ok || workload != object || !Selects(service, state.Template.Labels) {
			continue
		}
		if state.Lacks != "" {
			return nil // That workload has a finding.
		}
		if kind := object.GetObjectKind().GroupVersionKind().Kind; state.Wanted == 0 && kind != "DaemonSet" && kind != "CronJob" {
			f.Message = fmt.Sprintf("It leads to %s, which is scaled to zero.", Ref(object))
			f.Fix = advise("Scale it up:", kubectl(service.Namespace, "scale", Ref(object), "--replicas=1"))
		}
	}
	return []Finding{f}
}
