package volume

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/controller/protection"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

// scene is a world with the nodes a and b on one engine, and the agents' side of errands.
type scene struct {
	*plantest.World
	t *testing.T
	// disks has the class of each Docker volume that exists.
	disks map[string]string
}

func newScene(t *testing.T) *scene {
	s := &scene{plantest.New(t, Binding, Reclaiming, Attaching, Ephemeral, protection.Controller), t, map[string]string{}}
	s.KeepEvents = true
	s.Admit = func(write client.Write) error {
		if volume, ok := write.Object.(*corev1.PersistentVolume); ok && write.Verb == wherryv1.Verb_VERB_CREATE {
			volume.Finalizers = append(volume.Finalizers, "kubernetes.io/pv-protection")
		}
		return nil
	}
	s.node("a", "main", true)
	s.node("b", "main", true)
	return s
}

// put stores an object that is some texts, each laid over those before.
func put[T any, P interface {
	*T
	cache.Object
}](s *scene, texts ...string) P {
	object := P(new(T))
	for _, text := range texts {
		if err := yaml.Unmarshal([]byte("{"+text+"}"), object); err != nil {
			s.t.Fatal(err)
		}
	}
	return plantest.Put(s.World, object)
}

func (s *scene) node(name, engine string, ready bool) {
	status := map[bool]string{true: "True", false: "Unknown"}[ready]
	put[corev1.Node](s, fmt.Sprintf("metadata: {name: %s, labels: {wherry.dev/engine: %s}}, status: {conditions: [{type: Ready, status: '%s'}]}", name, engine, status))
}

func (s *scene) class(name, more string) *storagev1.StorageClass {
	return put[storagev1.StorageClass](s, "provisioner: docker.wherry.dev, metadata: {name: "+name+"}", more)
}

func (s *scene) claim(name string, more ...string) *corev1.PersistentVolumeClaim {
	return put[corev1.PersistentVolumeClaim](s, append([]string{"metadata: {namespace: default, finalizers: [kubernetes.io/pvc-protection], name: " + name +
		"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}"}, more...)...)
}

func (s *scene) volume(name string, more ...string) *corev1.PersistentVolume {
	return put[corev1.PersistentVolume](s, append([]string{"metadata: {finalizers: [kubernetes.io/pv-protection], name: " + name +
		"}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Retain}, status: {phase: Pending}"}, more...)...)
}

func (s *scene) pod(name, node, source string) *corev1.Pod {
	return put[corev1.Pod](s, fmt.Sprintf("metadata: {namespace: default, name: %s}, spec: {nodeName: %q, volumes: [{name: v, %s}]}", name, node, source))
}

func (s *scene) delete(object cache.Object) {
	s.Delete(cache.RefOf(object), metav1.DeletePropagationBackground)
}

// runErrand does what an agent would, if the volume has an errand for a node that is up.
func (s *scene) runErrand(volume *corev1.PersistentVolume) bool {
	errand := dockervolume.ErrandOf(volume)
	if node, _ := cache.Nodes.Get(s.State, "", errand.Node); !hasAgent(node) {
		return false
	}
	if s.disks[dockervolume.Handle(volume)] = volume.Spec.StorageClassName; errand.Remove {
		delete(s.disks, dockervolume.Handle(volume))
	}
	plantest.Put(s.World, dockervolume.Done(volume))
	return true
}

// settle has the agents take part.
func (s *scene) settle() {
	s.t.Helper()
	for busy := true; busy; {
		s.Settle()
		busy = false
		for _, volume := range cache.PersistentVolumes.All(s.State) {
			busy = s.runErrand(volume) || busy
		}
	}
}

// expect settles, and compares lines such as "claim data Bound disk" and "volume disk Bound data".
// Provisioned volumes are called new.
func (s *scene) expect(want ...string) {
	s.t.Helper()
	s.settle()
	var got []string
	add := func(words ...string) {
		for i, word := range words {
			if strings.HasPrefix(word, "pvc-uid-") {
				words[i] = "new"
			}
		}
		got = append(got, strings.TrimSpace(strings.Join(words, " ")))
	}
	for _, claim := range cache.PersistentVolumeClaims.All(s.State) {
		add("claim", claim.Name, string(claim.Status.Phase), claim.Spec.VolumeName)
	}
	for _, volume := range cache.PersistentVolumes.All(s.State) {
		var claim string
		if !isFree(volume) {
			claim = volume.Spec.ClaimRef.Name
		}
		add("volume", volume.Name, string(volume.Status.Phase), claim)
	}
	plantest.Expect(s.t, "the objects", got, want...)
}

func (s *scene) expectEvent(beginning string) {
	s.t.Helper()
	events := s.Events()
	for _, event := range events {
		if strings.HasPrefix(event, beginning) {
			return
		}
	}
	s.t.Fatalf("no Event begins with %q: %q", beginning, events)
}

func (s *scene) expectDisks(n int) {
	s.t.Helper()
	if len(s.disks) != n {
		s.t.Fatalf("the Docker volumes are %v, want %d", s.disks, n)
	}
}
