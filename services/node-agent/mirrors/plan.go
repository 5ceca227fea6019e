package mirrors

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/mirror"
)

var mirrorPods = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) []string {
	if mirror.Is(pod) {
		return []string{""}
	}
	return nil
})

// plan returns the independent writes that bring a node's mirrors a step nearer to what it runs. The
// status of a static pod's is left to its worker.
func plan(s *cache.State, node *corev1.Node, running []*corev1.Pod, now time.Time) (writes []client.Write) {
	originals := map[cache.Ref]*corev1.Pod{}
	for _, pod := range running {
		if ref := cache.RefOf(pod); originals[ref] == nil {
			if originals[ref] = pod; !isMirror(s.Get(ref)) {
				writes = append(writes, client.Create(mirrorOf(pod, node, now)))
			}
		}
	}
	for _, stored := range mirrorPods.Lookup(s, "") {
		switch original := originals[cache.RefOf(stored)]; {
		case stored.DeletionTimestamp != nil && ptr.Deref(stored.DeletionGracePeriodSeconds, 0) == 0:
			// Only finalizers hold it.
		case stored.DeletionTimestamp != nil || original == nil || !mirrors(stored, original, node):
			options := metav1.NewPreconditionDeleteOptions(string(stored.UID))
			options.GracePeriodSeconds = new(int64)
			writes = append(writes, client.Delete(cache.RefOf(stored), *options).Because(s.Stamp(cache.RefOf(stored))))
		case mirror.OfService(stored) && !equality.Semantic.DeepEqual(stored.Status, original.Status):
			updated := *stored
			updated.Status = original.Status
			writes = append(writes, client.UpdateStatus(&updated))
		}
	}
	return writes
}

func isMirror(object cache.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	return isPod && mirror.Is(pod)
}

func mirrors(stored, original *corev1.Pod, node *corev1.Node) bool {
	return string(mirror.RunsAs(stored)) == original.Annotations[mirror.HashAnnotation] &&
		stored.Annotations[mirror.SourceAnnotation] == original.Annotations[mirror.SourceAnnotation] && metav1.IsControlledBy(stored, node)
}

func mirrorOf(original *corev1.Pod, node *corev1.Node, now time.Time) *corev1.Pod {
	copied := original.DeepCopy()
	pod := &corev1.Pod{Spec: copied.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: copied.Namespace, Name: copied.Name, Labels: copied.Labels, Annotations: copied.Annotations,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}},
	}}
	pod.Annotations[corev1.MirrorPodAnnotationKey] = pod.Annotations[mirror.HashAnnotation]
	pod.Annotations[mirror.SeenAnnotation] = now.UTC().Format(time.RFC3339Nano)
	return pod
}
