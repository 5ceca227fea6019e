package volume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
)

// waitsForPod reports whether the scheduler chooses for the claims of a class, which may be nil.
func waitsForPod(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// askForVolume is for a claim that no volume fits. Its class is nil if there is no such object.
func askForVolume(s *cache.State, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) []client.Write {
	name, next := claims.ClassOf(claim), claim.DeepCopy()
	if claims.WantsDefaultClass(claim) {
		if usual := claims.DefaultClass(cache.StorageClasses.All(s)); usual != nil {
			next.Spec.StorageClassName = &usual.Name
			return rewriteClaim(claim, next)
		}
	}
	switch {
	case name == "":
		return once(s, binder.Normal(claim, "FailedBinding", "no persistent volumes available for this claim and no storage class is set"))
	case class == nil:
		return once(s, binder.Warning(claim, "ProvisioningFailed", "storageclass.storage.k8s.io %q not found", name))
	case waitsForPod(class) && !metav1.HasAnnotation(claim.ObjectMeta, claims.SelectedNode):
		return once(s, awaitPod(s, claim))
	case strings.HasPrefix(class.Provisioner, "kubernetes.io/"):
		return once(s, binder.Warning(claim, "ProvisioningFailed", "no volume plugin matched name: %s", class.Provisioner))
	}
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, claims.Provisioner, class.Provisioner)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, claims.BetaProvisioner, class.Provisioner)
	var writes []client.Write
	if class.Provisioner == dockervolume.Driver {
		writes = provision(s, next, class)
	} else {
		writes = once(s, binder.Normal(claim, "ExternalProvisioning",
			"Waiting for a volume to be created by the external provisioner '%s', or by hand. If none comes, check that the provisioner is running.", class.Provisioner))
	}
	return append(rewriteClaim(claim, next), writes...)
}

func awaitPod(s *cache.State, claim *corev1.PersistentVolumeClaim) client.Write {
	for _, pod := range claims.Users(s, cache.RefOf(claim)) {
		if pod.Spec.NodeName == "" {
			return binder.Normal(claim, "WaitForPodScheduled", "waiting for pod %s to be scheduled", pod.Name)
		}
	}
	return binder.Normal(claim, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
}

// provision makes a PersistentVolume that has the errand of creating its Docker volume. It may
// change claim, which is a copy.
func provision(s *cache.State, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) []client.Write {
	name := "pvc-" + string(claim.UID)
	failed := func(why string) []client.Write {
		return once(s, provisioner.Warning(claim, "ProvisioningFailed", "failed to provision volume with StorageClass %q: %s", class.Name, why))
	}
	if why := unprovidable(claim, class); why != "" {
		return failed(why)
	}
	if earlier, ok := cache.PersistentVolumes.Get(s, "", name); ok {
		if earlier.DeletionTimestamp != nil {
			return nil
		}
		return failed(fmt.Sprintf("volume %s exists, and no longer fits the claim", name))
	}
	selected, hasSelected := claim.Annotations[claims.SelectedNode]
	node, found := cache.Nodes.Get(s, "", selected)
	switch {
	case !hasSelected:
		nodes := cache.Nodes.All(s)
		i := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return hasAgent(node) && allows(class, node) })
		if i < 0 {
			return failed("no node that the class allows is ready")
		}
		node = nodes[i]
	case !found:
		// This tells the scheduler to choose again.
		delete(claim.Annotations, claims.SelectedNode)
		return nil
	case node.Labels[dockervolume.EngineLabel] == "":
		return failed(fmt.Sprintf("node %s has no label %s, which its agent should have set", selected, dockervolume.EngineLabel))
	}
	return []client.Write{
		client.Create(newVolume(name, claim, class, node)),
		provisioner.Normal(claim, "Provisioning", "Node %s is creating a Docker volume for the claim", node.Name),
	}
}

// unprovidable says what a claim asks for that a new Docker volume is not.
func unprovidable(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) string {
	switch spec := claim.Spec; {
	case ptr.Deref(spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return "a Docker volume cannot have the volumeMode Block"
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return "a Docker volume cannot be filled from a dataSource"
	case spec.Selector != nil:
		return "a claim with a selector needs a volume that exists"
	case ptr.Deref(spec.VolumeAttributesClassName, "") != "":
		return "a Docker volume takes no volumeAttributesClassName"
	case len(class.Parameters) > 0 || len(class.MountOptions) > 0:
		return dockervolume.Driver + " takes no parameters and no mountOptions"
	}
	return ""
}

func allows(class *storagev1.StorageClass, node *corev1.Node) bool {
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
			value, has := node.Labels[r.Key]
			return !has || !slices.Contains(r.Values, value)
		})
	})
}

func newVolume(name string, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, node *corev1.Node) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Finalizers: []string{dockervolume.Finalizer},
			Annotations: map[string]string{claims.ProvisionedBy: dockervolume.Driver, dockervolume.CreateOn: node.Name},
		},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: dockervolume.Driver, VolumeHandle: name}},
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			ClaimRef:                      referenceTo(claim),
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: cmp.Or(ptr.Deref(class.ReclaimPolicy, ""), corev1.PersistentVolumeReclaimDelete),
			// Every node of the engine can mount it, so its pod can move among them, and to no other.
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: dockervolume.EngineLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[dockervolume.EngineLabel]}},
				},
			}}}},
		},
	}
}
