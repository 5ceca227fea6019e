package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/disruption"
	"wherry.dev/wherry/services/internal/reconcile"
)

// registrationGrace lets a pod be created just before the node that it names. It also keeps a
// template that names a missing node from being created and deleted in a tight loop.
const registrationGrace = 40 * time.Second

// StrandedPods deletes the pods of nodes that do not exist, and the terminating pods of one that
// has been declared out of service. No agent will confirm that they have stopped, so they get no
// grace period.
var StrandedPods = reconcile.Controller{
	Name: "stranded-pods",
	Keys: func(s *cache.State, c cache.Change) (keys []cache.Ref) {
		if _, pod, _ := cache.Pods.Sides(c); pod != nil && stranded(s, pod) {
			return []cache.Ref{c.Ref}
		}
		if c.Resource == cache.Nodes.Resource && (c.After == nil || outOfService(s, c.Name)) {
			for _, pod := range podsOn.Lookup(s, c.Name) {
				keys = append(keys, cache.RefOf(pod))
			}
		}
		return keys
	},
	Plan: func(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
		pod, ok := cache.Pods.Get(s, key.Namespace, key.Name)
		if !ok || !stranded(s, pod) {
			return plan
		}
		if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
			return plan // Only finalizers hold it.
		}
		if left := pod.CreationTimestamp.Add(registrationGrace).Sub(now); left > 0 && pod.DeletionTimestamp == nil {
			plan.LookAgainIn(left)
			return plan
		}
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		options.GracePeriodSeconds = new(int64)
		var writes []client.Write
		if !pods.Finished(pod) {
			failed := disruption.Mark(pod, "DeletionByPodGC", "PodGC: the node no longer exists, or is out of service", now)
			failed.Status.Phase = corev1.PodFailed
			writes = append(writes, client.UpdateStatus(failed))
		}
		plan.Do(append(writes, client.Delete(key, *options))...)
		return plan
	},
}

func stranded(s *cache.State, pod *corev1.Pod) bool {
	return missing(s, pod.Spec.NodeName) || pod.DeletionTimestamp != nil && outOfService(s, pod.Spec.NodeName)
}

func outOfService(s *cache.State, name string) bool {
	node, ok := cache.Nodes.Get(s, "", name)
	return ok && statusOf(node, corev1.NodeReady) != corev1.ConditionTrue &&
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func missing(s *cache.State, node string) bool {
	return node != "" && s.Get(cache.Nodes.Ref("", node)) == nil
}
