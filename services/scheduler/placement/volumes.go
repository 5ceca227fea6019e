package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
)

const (
	volumeMissing   = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
	volumeElsewhere = "node(s) didn't match PersistentVolume's node affinity"
	volumeLacking   = "node(s) didn't find available persistent volumes to bind"
	otherZone       = "node(s) had no available volume zone"
)

// storage is a pod's claims, and the volumes that those not yet bound could have.
type storage struct {
	*Cluster
	bound, unbound []*corev1.PersistentVolumeClaim
	volumes        []*corev1.PersistentVolume
}

func (c *Cluster) storageOf(pod *Pod) storage {
	s := storage{Cluster: c}
	used, _ := c.claimsOf(pod)
	for _, claim := range used {
		if isBound(claim) {
			s.bound = append(s.bound, claim)
		} else {
			s.unbound = append(s.unbound, claim)
		}
	}
	if len(s.unbound) > 0 {
		for _, stored := range cache.PersistentVolumes.All(c.state) {
			s.volumes = append(s.volumes, current[*corev1.PersistentVolume](c, cache.RefOf(stored)))
		}
	}
	// The smallest choose first, so that none takes the volume that a larger one needs.
	slices.SortStableFunc(s.unbound, func(a, b *corev1.PersistentVolumeClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return s
}

func (s storage) volumeOf(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return current[*corev1.PersistentVolume](s.Cluster, cache.PersistentVolumes.Ref("", claim.Spec.VolumeName))
}

// supply finds each unbound claim a volume, or a provisioner, on a node. It returns the claims and
// volumes that must change for that, or false if it cannot be done.
func (s storage) supply(n *node) (changed []cache.Object, ok bool) {
	left := s.volumes
	for _, claim := range s.unbound {
		if selected, ok := claim.Annotations[claims.SelectedNode]; ok {
			if selected != n.Name {
				return nil, false
			}
			continue
		}
		if match, _ := claims.Choose(claim, left, n.Node); match != nil {
			left = slices.DeleteFunc(slices.Clone(left), func(v *corev1.PersistentVolume) bool { return v == match })
			if match.Spec.ClaimRef == nil || match.Spec.ClaimRef.UID == "" {
				changed = append(changed, promise(match, claim))
			}
			continue
		}
		promised := slices.ContainsFunc(s.volumes, func(v *corev1.PersistentVolume) bool { return claims.Promised(v, claim) })
		if promised || !provisions(s.delayingClass(claim), n) {
			return nil, false
		}
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, claims.SelectedNode, n.Name)
		changed = append(changed, claim)
	}
	return changed, true
}

func promise(v *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	if v = v.DeepCopy(); v.Spec.ClaimRef == nil {
		metav1.SetMetaDataAnnotation(&v.ObjectMeta, claims.BoundByController, "yes")
	}
	v.Spec.ClaimRef = &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.ResourceVersion,
	}
	return v
}

func provisions(class *storagev1.StorageClass, n *node) bool {
	allows := func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(e corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(e.Values, n.Labels[e.Key])
		})
	}
	return class.Provisioner != claims.NoProvisioner && (len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, allows))
}

func volumeBinding(pod *Pod, c *Cluster) func(*node) []string {
	s := c.storageOf(pod)
	return func(n *node) (reasons []string) {
		for _, claim := range s.bound {
			if v := s.volumeOf(claim); v == nil {
				reasons = []string{volumeMissing}
			} else if !claims.Reachable(v, n.Node) {
				reasons = []string{volumeElsewhere}
			}
		}
		_, supplied := s.supply(n)
		return append(reasons, unless(supplied, volumeLacking)...)
	}
}

// zoneLabels maps each label that says where a volume is to its present name.
var zoneLabels = map[string]string{
	corev1.LabelTopologyZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion: corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

// volumeZones lets a node that is in no zone use any volume, as in a cluster that has only one.
func volumeZones(pod *Pod, c *Cluster) func(*node) []string {
	s := c.storageOf(pod)
	return func(n *node) []string {
		zoned, matches := false, true
		for label, present := range zoneLabels {
			own, ok := n.Labels[label]
			if zoned = zoned || ok; !ok {
				own = n.Labels[present]
			}
			for _, claim := range s.bound {
				if zones, ok := s.volumeOf(claim).Labels[label]; ok && !slices.Contains(strings.Split(zones, "__"), own) {
					matches = false
				}
			}
		}
		return unless(!zoned || matches, otherZone)
	}
}

// ChooseVolumes settles a pod's unbound claims for the node that Choose has returned. It returns the
// claims and volumes to write, and whether there is nothing to wait for.
func (c *Cluster) ChooseVolumes(pod *Pod, node string) (changed []cache.Object, bound bool) {
	s := c.storageOf(pod)
	i, _ := c.find(node)
	changed, _ = s.supply(c.nodes[i])
	for _, object := range changed {
		c.chosen[cache.RefOf(object)] = object
	}
	return changed, len(s.unbound) == 0
}
