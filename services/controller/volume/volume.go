// Package volume binds claims to PersistentVolumes, has Docker volumes made for them and removed
// after them, and keeps the claims and attachments that pods call for. docs/volumes.md describes it.
package volume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
)

const (
	binder      = events.Source("persistentvolume-controller")
	provisioner = events.Source(dockervolume.Driver)
)

// once returns an Event unless it is on record. It is for a state that lasts, which would otherwise
// be counted again at each look.
func once(s *cache.State, event client.Write) []client.Write {
	if s.Get(event.Ref) != nil {
		return nil
	}
	return []client.Write{event}
}

// rewriteVolume returns the writes that turn a volume into next.
func rewriteVolume(volume, next *corev1.PersistentVolume) (writes []client.Write) {
	if differ(volume.ObjectMeta, next.ObjectMeta) || differ(volume.Spec, next.Spec) {
		writes = append(writes, client.Update(next))
	}
	if differ(volume.Status, next.Status) {
		writes = append(writes, client.UpdateStatus(next))
	}
	return writes
}

func rewriteClaim(claim, next *corev1.PersistentVolumeClaim) (writes []client.Write) {
	if differ(claim.ObjectMeta, next.ObjectMeta) || differ(claim.Spec, next.Spec) {
		writes = append(writes, client.Update(next))
	}
	if differ(claim.Status, next.Status) {
		writes = append(writes, client.UpdateStatus(next))
	}
	return writes
}

func differ[T any](a, b T) bool { return !equality.Semantic.DeepEqual(a, b) }

func setPhase(volume *corev1.PersistentVolume, phase corev1.PersistentVolumePhase, message string) {
	volume.Status.Phase, volume.Status.Message = phase, message
}

// hasAgent reports whether a node, which may be nil, can run an errand now.
func hasAgent(node *corev1.Node) bool {
	return node != nil && node.Labels[dockervolume.EngineLabel] != "" && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// agentsChanged reports whether a change alters who can run an errand.
func agentsChanged(c cache.Change) bool {
	before, after, ok := cache.Nodes.Sides(c)
	return ok && (before == nil || after == nil || hasAgent(before) != hasAgent(after) || differ(before.Labels, after.Labels))
}

// agentFor returns the node to send on a volume's errand: the one that has it, unless that cannot
// run it and another can.
func agentFor(s *cache.State, volume *corev1.PersistentVolume, current string) string {
	able := func(node *corev1.Node) bool {
		return hasAgent(node) && claims.Reachable(volume, node)
	}
	if node, _ := cache.Nodes.Get(s, "", current); !able(node) {
		for _, node := range cache.Nodes.All(s) {
			if able(node) {
				return node.Name
			}
		}
	}
	return current
}

func refsOf[T cache.Object](objects []T) (refs []cache.Ref) {
	for _, object := range objects {
		refs = append(refs, cache.RefOf(object))
	}
	return refs
}
