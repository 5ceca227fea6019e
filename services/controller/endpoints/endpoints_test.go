package endpoints

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func port(name string, protocol corev1.Protocol, target string) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: 80, Protocol: protocol, TargetPort: intstr.Parse(target)}
}

func newService(t *testing.T, ports ...corev1.ServicePort) (*plantest.World, *corev1.Service) {
	w := plantest.New(t, Controller)
	return w, plantest.Put(w, &corev1.Service{ObjectMeta: plantest.Meta("web"), Spec: corev1.ServiceSpec{Selector: plantest.Labels("app=web"), Ports: ports}})
}

var http = port("", corev1.ProtocolTCP, "8080")

func addPod(w *plantest.World, name string, ports ...corev1.ContainerPort) *corev1.Pod {
	return plantest.Put(w, &corev1.Pod{ObjectMeta: plantest.Meta(name, "app=web"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: ports}}}})
}

func line(ref *corev1.ObjectReference, address string, number int32, protocol corev1.Protocol, ready bool) string {
	if ref != nil {
		address = ref.Name
	}
	return fmt.Sprintf("%s:%d/%s ready=%t", address, number, protocol, ready)
}

// inSlices and inEndpoints settle, and list each port of each endpoint.
func inSlices(w *plantest.World) (lines []string) {
	w.Settle()
	for _, slice := range cache.EndpointSlices.All(w.State) {
		for _, e := range slice.Endpoints {
			for _, p := range slice.Ports {
				lines = append(lines, line(e.TargetRef, e.Addresses[0], *p.Port, *p.Protocol, *e.Conditions.Ready))
			}
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func inEndpoints(w *plantest.World) (lines []string) {
	w.Settle()
	for _, endpoints := range cache.Endpoints.All(w.State) {
		for _, subset := range endpoints.Subsets {
			for i, a := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
				for _, p := range subset.Ports {
					lines = append(lines, line(a.TargetRef, a.IP, p.Port, p.Protocol, i < len(subset.Addresses)))
				}
			}
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func expectBoth(t *testing.T, w *plantest.World, want ...string) {
	t.Helper()
	plantest.Expect(t, "the slices", inSlices(w), want...)
	plantest.Expect(t, "the Endpoints", inEndpoints(w), want...)
}

func TestAPodsLife(t *testing.T) {
	w, service := newService(t, http)
	pod := addPod(w, "a")
	expectBoth(t, w)
	if all := cache.EndpointSlices.All(w.State); len(all) != 1 || !metav1.IsControlledBy(all[0], service) || all[0].Labels[discoveryv1.LabelServiceName] != "web" {
		t.Fatalf("without pods, the slices are %v", all)
	}
	w.Run(pod, false)
	expectBoth(t, w, "a:8080/TCP ready=false")
	w.Run(pod, true)
	expectBoth(t, w, "a:8080/TCP ready=true")
	w.Delete(cache.RefOf(pod), "")
	plantest.Expect(t, "the slices", inSlices(w), "a:8080/TCP ready=false")
	plantest.Expect(t, "the Endpoints", inEndpoints(w))
	if c := cache.EndpointSlices.All(w.State)[0].Endpoints[0].Conditions; !*c.Serving || !*c.Terminating {
		t.Errorf("while it stops, its conditions are %v", c)
	}
	w.Remove(cache.RefOf(pod))
	expectBoth(t, w)
}

func TestANamedPortIsLookedUpInEachPod(t *testing.T) {
	w, _ := newService(t, port("tcp", corev1.ProtocolTCP, "dns"), port("udp", corev1.ProtocolUDP, "53"))
	w.Run(addPod(w, "a", corev1.ContainerPort{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolTCP}), true)
	w.Run(addPod(w, "b", corev1.ContainerPort{Name: "dns", ContainerPort: 5353, Protocol: corev1.ProtocolTCP}), true)
	w.Run(addPod(w, "c", corev1.ContainerPort{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP}), true)
	expectBoth(t, w, "a:53/TCP ready=true", "a:53/UDP ready=true", "b:53/UDP ready=true", "b:5353/TCP ready=true", "c:53/UDP ready=true")
}

func TestAServiceCanPublishPodsThatAreNotReady(t *testing.T) {
	w, service := newService(t, http)
	w.Run(addPod(w, "a"), false)
	plantest.Edit(w, service, func(s *corev1.Service) { s.Spec.PublishNotReadyAddresses = true })
	expectBoth(t, w, "a:8080/TCP ready=true")
	plantest.Edit(w, service, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeExternalName })
	expectBoth(t, w)
}

func TestEndpointsThatAUserWroteAreMirroredAndKept(t *testing.T) {
	w, service := newService(t, http)
	plantest.Edit(w, service, func(s *corev1.Service) { s.Spec.Selector = nil })
	written := plantest.Put(w, &corev1.Endpoints{ObjectMeta: plantest.Meta("web"), Subsets: []corev1.EndpointSubset{{
		Addresses: []corev1.EndpointAddress{{IP: "192.0.2.1"}}, NotReadyAddresses: []corev1.EndpointAddress{{IP: "192.0.2.2"}},
		Ports: []corev1.EndpointPort{{Port: 5432, Protocol: corev1.ProtocolTCP}},
	}}})
	both := []string{"192.0.2.1:5432/TCP ready=true", "192.0.2.2:5432/TCP ready=false"}
	expectBoth(t, w, both...)
	plantest.Edit(w, written, func(e *corev1.Endpoints) { e.Labels = plantest.Labels(discoveryv1.LabelSkipMirror + "=true") })
	plantest.Expect(t, "the slices", inSlices(w))
	w.Remove(cache.RefOf(service))
	plantest.Expect(t, "the Endpoints", inEndpoints(w), both...)
}

func TestOnePodsChangeRewritesOneSliceAndIsItsCause(t *testing.T) {
	w, service := newService(t, http)
	for i := range 2*sliceSize + 1 {
		w.Run(addPod(w, fmt.Sprint("pod-", i)), true)
	}
	w.Settle()
	w.Writes()
	pod := w.Run(cache.Pods.All(w.State)[7], false)
	// The pod serves an apply that is older than the Service, which the loop would otherwise blame.
	cause := cache.Stamp{Revision: w.State.Revision, Origin: w.State.Stamp(cache.RefOf(service)).Origin - 1}
	w.State.Set(cache.RefOf(pod), pod, cause)
	w.Settle()
	writes := w.Writes()
	if n := len(cache.EndpointSlices.All(w.State)); n != 3 || len(writes) != 2 || writes[0].Cause != cause || writes[1].Cause != cause {
		t.Errorf("of %d slices and the Endpoints, it wrote %v because of %v; want two writes because of %v", n, writes, writes[0].Cause, cause)
	}
}

func TestSlicesAlwaysEndUpListingThePodsOnce(t *testing.T) {
	plantest.Seeds(t, 100, func(t *testing.T, chance *rand.Rand) {
		w, service := newService(t, port("", corev1.ProtocolTCP, "http"))
		w.Chance = chance
		apps := []string{"web", "web", "db"}
		for i := range 120 {
			all, published := cache.Pods.All(w.State), cache.EndpointSlices.All(w.State)
			switch event := chance.IntN(16); {
			case event == 0 || len(all) == 0:
				addPod(w, fmt.Sprint("pod-", i), corev1.ContainerPort{Name: "http", ContainerPort: 80 + chance.Int32N(2), Protocol: corev1.ProtocolTCP})
			case event == 1:
				w.Delete(cache.RefOf(all[chance.IntN(len(all))]), "")
			case event == 2:
				plantest.Edit(w, all[chance.IntN(len(all))], func(pod *corev1.Pod) { pod.Labels["app"] = apps[chance.IntN(3)] })
			case event == 3:
				plantest.Edit(w, service, func(s *corev1.Service) { s.Spec.Selector["app"] = apps[chance.IntN(3)] })
			case event == 4 && len(published) > 0:
				w.Remove(cache.RefOf(published[0]))
			case event < 9:
				w.Run(all[chance.IntN(len(all))], chance.IntN(3) > 0)
			default:
				w.Move()
			}
		}
		var want []string
		for _, pod := range cache.Pods.All(w.State) {
			if pod.Status.PodIP != "" && pod.Labels["app"] == plantest.Current(w, service).Spec.Selector["app"] {
				want = append(want, line(nil, pod.Name, pod.Spec.Containers[0].Ports[0].ContainerPort, corev1.ProtocolTCP, pods.Ready(pod) && pods.Active(pod)))
			}
		}
		plantest.Expect(t, "the slices", inSlices(w), slices.Sorted(slices.Values(want))...)
	})
}

func TestAnEndpointHasItsNodesZone(t *testing.T) {
	w, _ := newService(t, http)
	w.Run(addPod(w, "web"), true)
	w.Settle()
	plantest.Put(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1", Labels: plantest.Labels(corev1.LabelTopologyZone + "=east")}})
	w.Settle()
	if zone := cache.EndpointSlices.All(w.State)[0].Endpoints[0].Zone; zone == nil || *zone != "east" {
		t.Errorf("the zone is %v", zone)
	}
}

func TestARefusalIsReportedAlikeUntilItEnds(t *testing.T) {
	w, _ := newService(t, http)
	w.Admit = func(write client.Write) error {
		if write.Resource == cache.Events.Resource {
			return nil
		}
		return fmt.Errorf("%q is over quota", write.Name)
	}
	for attempt := range 2 {
		w.Run(addPod(w, fmt.Sprint("pod-", attempt)), true)
		w.Settle()
		plantest.Expect(t, "the Events", w.Events(),
			`FailedToUpdateEndpointSlices: Error updating the EndpointSlices of Service default/web: "web-" is over quota`,
			`FailedToUpdateEndpoint: Error updating the Endpoints of Service default/web: "web" is over quota`)
	}
	w.Admit = nil
	w.Pass(time.Second)
	expectBoth(t, w, "pod-0:8080/TCP ready=true", "pod-1:8080/TCP ready=true")
}
