package protection

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
)

func TestADeletedClaimOutlastsThePodThatHoldsIt(t *testing.T) {
	var s cache.State
	key := cache.Ref{Resource: claims, Namespace: "shop", Name: "data"}
	claim := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data", Finalizers: []string{finalizers[claims]}}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, Spec: corev1.PodSpec{NodeName: "one", Volumes: []corev1.Volume{
		{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
	}}}
	released := func() bool { return len(plan(&s, key, time.Time{}).Steps) > 0 }

	if s.Set(key, claim, cache.Stamp{}); released() {
		t.Fatal("a claim that is not being deleted lost its finalizer")
	}
	claim.DeletionTimestamp = &metav1.Time{}
	if s.Set(cache.RefOf(pod), pod, cache.Stamp{}); released() {
		t.Fatal("a claim in use lost its finalizer")
	}
	if gone := s.Set(cache.RefOf(pod), nil, cache.Stamp{}); !slices.Contains(keys(&s, gone), key) || !released() {
		t.Fatal("the claim did not follow its pod")
	}
}
