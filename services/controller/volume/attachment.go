package volume

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/internal/reconcile"
)

const (
	attacher  = events.Source("attachdetach-controller")
	managedBy = "wherry.dev/managed-by"
)

// Attaching keeps a VolumeAttachment for each node on which a pod uses a CSI volume. Its keys are
// volumes.
var Attaching = reconcile.Controller{Name: "volume-attaching", Keys: attachmentKeys, Plan: planAttachments}

func attachmentKeys(s *cache.State, c cache.Change) (keys []cache.Ref) {
	add := func(name string) {
		if name != "" {
			keys = append(keys, cache.PersistentVolumes.Ref("", name))
		}
	}
	switch latest := c.Latest().(type) {
	case *corev1.PersistentVolume:
		add(latest.Name)
	case *storagev1.VolumeAttachment:
		add(ptr.Deref(latest.Spec.Source.PersistentVolumeName, ""))
	case *storagev1.CSIDriver:
		return refsOf(volumesByDriver.Lookup(s, latest.Name))
	}
	for _, claim := range sides(cache.PersistentVolumeClaims, c) {
		add(claim.Spec.VolumeName)
	}
	for _, pod := range sides(cache.Pods, c) {
		for _, ref := range claims.Of(pod) {
			if claim, ok := cache.PersistentVolumeClaims.Get(s, ref.Namespace, ref.Name); ok {
				add(claim.Spec.VolumeName)
			}
		}
	}
	return keys
}

func planAttachments(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	volume, _ := cache.PersistentVolumes.Get(s, "", key.Name)
	users := needAttached(s, volume)
	// One that is being detached still counts, until its driver has let it go.
	var nodes []string
	for _, attachment := range attachmentsByVolume.Lookup(s, key.Name) {
		nodes = append(nodes, attachment.Spec.NodeName)
		used := slices.ContainsFunc(users, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == attachment.Spec.NodeName })
		if !used && attachment.DeletionTimestamp == nil {
			plan.Do(ownership.Delete(attachment))
		}
	}
	for _, pod := range users {
		switch attachment := newAttachment(volume, pod.Spec.NodeName); {
		case slices.Contains(nodes, pod.Spec.NodeName), s.Get(cache.RefOf(attachment)) != nil:
		case len(nodes) > 0 && !slices.Contains(volume.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(volume.Spec.AccessModes, corev1.ReadOnlyMany):
			plan.Do(once(s, attacher.Warning(pod, "FailedAttachVolume", "Multi-Attach error for volume %q: it can be on one node at a time, and is on %s", volume.Name, nodes[0]))...)
		default:
			nodes = append(nodes, pod.Spec.NodeName)
			plan.Do(client.Create(attachment))
		}
	}
	return plan
}

// needAttached returns the pods on whose nodes a volume, which may be nil, has to be attached.
func needAttached(s *cache.State, volume *corev1.PersistentVolume) []*corev1.Pod {
	ref, held := claims.Holding(volume)
	if !held || volume.Spec.CSI == nil || dockervolume.Handle(volume) != "" {
		return nil
	}
	if driver, ok := cache.CSIDrivers.Get(s, "", volume.Spec.CSI.Driver); ok && !ptr.Deref(driver.Spec.AttachRequired, true) {
		return nil
	}
	claim, ok := cache.PersistentVolumeClaims.Get(s, ref.Namespace, ref.Name)
	if !ok || claim.UID != volume.Spec.ClaimRef.UID || claim.Spec.VolumeName != volume.Name {
		return nil
	}
	return slices.DeleteFunc(claims.Users(s, ref), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" || pods.Finished(pod) })
}

// newAttachment has the name by which a node's CSI client looks it up.
func newAttachment(volume *corev1.PersistentVolume, node string) *storagev1.VolumeAttachment {
	source := volume.Spec.CSI
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprintf("csi-%x", sha256.Sum256([]byte(source.VolumeHandle+source.Driver+node))),
			Labels: map[string]string{managedBy: string(attacher)},
		},
		Spec: storagev1.VolumeAttachmentSpec{Attacher: source.Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume.Name}},
	}
}
