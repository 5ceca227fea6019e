package protection

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/reconcile/plantest"
)

func protected(ref cache.Ref) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Finalizers: []string{finalizers[ref.Resource]}}
}

func podWith(node string, source corev1.VolumeSource) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: plantest.Meta("db"), Spec: corev1.PodSpec{NodeName: node, Volumes: []corev1.Volume{{Name: "data", VolumeSource: source}}}}
}

func TestADeletedObjectOutlastsWhatUsesIt(t *testing.T) {
	claim, volume := cache.PersistentVolumeClaims.Ref("default", "db-data"), cache.PersistentVolumes.Ref("", "disk")
	class := cache.Ref{Resource: attributesClasses, Name: "fast"}
	named := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
	for _, c := range []struct {
		name string
		key  cache.Ref
		// use stores the object and its user, and returns what ends the use, or nil if it is none.
		use func(*plantest.World) (end func())
	}{
		{"a claim and a pod that has finished", claim, func(w *plantest.World) func() {
			plantest.Put(w, &corev1.PersistentVolumeClaim{ObjectMeta: protected(claim)})
			pod := plantest.Put(w, podWith("one", named))
			w.Exit(pod, 0)
			return func() { w.Remove(cache.RefOf(pod)) }
		}},
		{"a claim and a pod without a node", claim, func(w *plantest.World) func() {
			plantest.Put(w, &corev1.PersistentVolumeClaim{ObjectMeta: protected(claim)})
			plantest.Put(w, podWith("", named))
			return nil
		}},
		{"an ephemeral claim and a pod that waits for it", claim, func(w *plantest.World) func() {
			pod := plantest.Put(w, podWith("one", corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}))
			meta := protected(claim)
			meta.OwnerReferences = []metav1.OwnerReference{ownership.Reference(pod)}
			plantest.Put(w, &corev1.PersistentVolumeClaim{ObjectMeta: meta})
			w.Delete(cache.RefOf(pod), metav1.DeletePropagationForeground)
			return func() { w.Exit(pod, 0) }
		}},
		{"a volume that is bound", volume, func(w *plantest.World) func() {
			bound := plantest.Put(w, &corev1.PersistentVolume{ObjectMeta: protected(volume), Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}})
			return func() {
				plantest.Edit(w, bound, func(v *corev1.PersistentVolume) { v.Status.Phase = corev1.VolumeReleased })
			}
		}},
		{"a class of attributes and a claim", class, func(w *plantest.World) func() {
			plantest.PutAs(w, attributesClasses, &metav1.PartialObjectMetadata{ObjectMeta: protected(class)})
			plantest.Put(w, &corev1.PersistentVolumeClaim{ObjectMeta: protected(claim), Spec: corev1.PersistentVolumeClaimSpec{VolumeAttributesClassName: &class.Name}})
			return func() { w.Remove(claim) }
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := plantest.New(t, Controller)
			end := c.use(w)
			if w.Settle(); len(w.Writes()) > 0 {
				t.Fatal("an object that is not being deleted lost its finalizer")
			}
			w.Delete(c.key, metav1.DeletePropagationBackground)
			if w.Settle(); end != nil {
				if w.State.Get(c.key) == nil {
					t.Fatal("it went while in use")
				}
				end()
			}
			if w.Settle(); w.State.Get(c.key) != nil {
				t.Fatal("it stayed, and nothing uses it")
			}
		})
	}
}
