package views

import (
	"bytes"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/hostports"
)

// proxyLens is seen by every node, so of pods and namespaces it shows only what rules are made from.
var proxyLens = excerptLens{
	keyLens: wholeOf(kinds.Service, kinds.EndpointSlice, kinds.Node, kinds.NetworkPolicy, kinds.Ingress, kinds.IngressClass),
	excerpts: map[string]excerpt{
		kinds.Pod.Resource():       {kinds.Pod, podOnNetwork},
		kinds.Namespace.Resource(): {kinds.Namespace, namespaceLabels},
	},
}

// portsLens shows agents what asks for a port on the host. Services also make a pod's variables.
var portsLens = excerptLens{
	keyLens:  wholeOf(kinds.Service, kinds.Node, kinds.Ingress, kinds.IngressClass),
	excerpts: map[string]excerpt{kinds.Pod.Resource(): {kinds.Pod, podOnHost}},
}

func podOnHost(object kinds.Object) kinds.Object {
	if pod, ok := podOnNetwork(object).(*corev1.Pod); ok && len(hostports.Wanted(pod)) > 0 {
		return pod
	}
	return nil
}

// podOnNetwork is a pod's labels, address and ports, for as long as it has an address.
func podOnNetwork(object kinds.Object) kinds.Object {
	pod := object.(*corev1.Pod)
	if pod.Status.PodIP == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	sidecars := slices.DeleteFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
	})
	var ports []corev1.ContainerPort
	for _, container := range slices.Concat(pod.Spec.Containers, sidecars) {
		ports = append(ports, container.Ports...)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, CreationTimestamp: pod.CreationTimestamp, Labels: pod.Labels},
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork, Containers: []corev1.Container{{Ports: ports}}},
		Status:     corev1.PodStatus{PodIP: pod.Status.PodIP},
	}
}

func namespaceLabels(namespace kinds.Object) kinds.Object {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.GetName(), Labels: namespace.GetLabels()}}
}

// excerptLens adds, to a keyLens, resources of whose objects it shows a part. A change to the
// rest of such an object is not shown at all.
type excerptLens struct {
	keyLens
	excerpts map[string]excerpt
}

type excerpt struct {
	kind *kinds.Kind
	// take returns nil for an object that is out of view.
	take func(kinds.Object) kinds.Object
}

// of returns the body of an object's excerpt, or nil.
func (e excerpt) of(stored *replica.Object) (body []byte) {
	if stored == nil || e.kind == kinds.Pod && !codec.PodHasAddress(stored.Body) {
		return nil
	}
	object, err := stored.Decode(e.kind)
	if err == nil {
		if part := e.take(object); part != nil {
			body, err = codec.ToBody(e.kind, part)
		}
	}
	if err != nil {
		slog.Error("an object is left out of a view", "key", stored.Key, "error", err)
	}
	return body
}

func withBody(record store.Record, body []byte) sighting {
	if record.Body = body; body == nil {
		return sighting{record, gone}
	}
	return sighting{record, whole}
}

func (l excerptLens) resources() []*wherryv1.Resource {
	resources := l.keyLens.resources()
	for _, e := range l.excerpts {
		resources = append(resources, describe(e.kind, whole))
	}
	return resources
}

func (l excerptLens) snapshot(now replica.Tables) []sighting {
	shown := l.keyLens.snapshot(now)
	for resource, e := range l.excerpts {
		for object := range now.Objects(resource, "") {
			if body := e.of(object); body != nil {
				shown = append(shown, withBody(object.Record, body))
			}
		}
	}
	return shown
}

func (l excerptLens) observe(transaction []*replica.Event, now replica.Tables) []sighting {
	shown := l.keyLens.observe(transaction, now)
	for _, event := range transaction {
		if e, ok := l.excerpts[event.Resource]; ok {
			if body := e.of(event.After); !bytes.Equal(body, e.of(event.Before)) {
				shown = append(shown, withBody(event.Record, body))
			}
		}
	}
	return shown
}
