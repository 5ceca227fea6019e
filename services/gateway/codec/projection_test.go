package codec

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"

	"wherry.dev/wherry/services/gateway/kinds"
)

func TestWhatIsReadFromABodyIsWhatDecodingGives(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0.3).NumElements(0, 4)
	for i := range 500 {
		pod := &corev1.Pod{}
		fill.Fill(&pod.Labels)
		fill.Fill(&pod.Annotations)
		fill.Fill(&pod.Spec.NodeSelector)
		if i%2 == 0 {
			fill.Fill(&pod.Spec.NodeName)
			fill.Fill(&pod.Status.HostIP)
		}
		if i%3 == 0 {
			fill.Fill(&pod.Status.PodIP)
		}
		body, err := ToBody(kinds.Pod, pod)
		if err != nil {
			t.Fatal(err)
		}
		if NodeOfPod(body) != pod.Spec.NodeName || PodHasAddress(body) != (pod.Status.PodIP != "") {
			t.Fatalf("the node %q and the address %t were read from %v", NodeOfPod(body), PodHasAddress(body), pod)
		}
		for _, names := range []map[string]string{pod.Labels, pod.Annotations, {"": ""}} {
			for name := range names {
				want, has := pod.Labels[name]
				if got, found := LabelsOf(&body).Lookup(name); got != want || found != has {
					t.Fatalf("the label %q is read as %q (%t) from %v", name, got, found, pod.Labels)
				}
			}
		}
	}
}
