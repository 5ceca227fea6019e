// Package mirror knows the pods that only show what a node runs for other reasons: a static pod from
// its folder, or one of Wherry's own services. Nothing is ever started or stopped for such a pod.
package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The annotations that Kubernetes has beside corev1.MirrorPodAnnotationKey.
const (
	HashAnnotation   = "kubernetes.io/config.hash"
	SeenAnnotation   = "kubernetes.io/config.seen"
	SourceAnnotation = "kubernetes.io/config.source"
)

// The values of SourceAnnotation.
const (
	FromFile    = "file"
	FromService = "wherry"
)

// Is reports whether a pod is a mirror.
func Is(pod *corev1.Pod) bool {
	_, is := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return is
}

// OfService reports whether a pod is the mirror of one of Wherry's services.
func OfService(pod *corev1.Pod) bool {
	return Is(pod) && pod.Namespace == metav1.NamespaceSystem && pod.Annotations[SourceAnnotation] == FromService
}

// RunsAs returns the UID by which a node knows a pod's containers. Anybody can write a mirror's, so
// it counts only together with the pod's namespace and name.
func RunsAs(pod *corev1.Pod) types.UID {
	if uid, is := pod.Annotations[corev1.MirrorPodAnnotationKey]; is {
		return types.UID(uid)
	}
	return pod.UID
}

// staticUIDBytes gives a UID of 32 digits. With no dash, it is never one of the gateway's.
const staticUIDBytes = 16

// StaticUID returns the UID of the static pod that a document defines on a node.
func StaticUID(node string, document []byte) types.UID {
	sum := sha256.Sum256(append([]byte(node+"\n"), document...))
	return types.UID(hex.EncodeToString(sum[:staticUIDBytes]))
}

// IsStatic reports whether a UID is from StaticUID.
func IsStatic(uid types.UID) bool {
	decoded, err := hex.DecodeString(string(uid))
	return err == nil && len(decoded) == staticUIDBytes
}

// RefersToObjects reports whether a pod would bring other objects, and so Secrets, to its node. It
// knows the volumes that name none, so that a new sort counts as one that does.
func RefersToObjects(spec *corev1.PodSpec) bool {
	return spec.ServiceAccountName != "" || len(spec.ImagePullSecrets) > 0 || len(spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
			return v.EmptyDir == nil && v.HostPath == nil && v.DownwardAPI == nil && v.Image == nil
		}) ||
		slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
			return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool {
				return e.ValueFrom != nil && (e.ValueFrom.SecretKeyRef != nil || e.ValueFrom.ConfigMapKeyRef != nil)
			})
		})
}
