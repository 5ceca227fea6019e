package node

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// registrationGrace lets a pod be created just before the node that it names. It also keeps a
// template that names a missing node from being created and deleted in a tight loop.
const registrationGrace = 40 * time.Second

// StrandedPods deletes the pods of nodes that do not exist. No agent will confirm that they have
// stopped, so they get no grace period.
var StrandedPods = reconcile.Controller{
	Name: "stranded-pods",
	Keys: func(s *cache.State, c cache.Change) (keys []cache.Ref) {
		if _, pod, _ := cache.Pods.Sides(c); pod != nil && missing(s, pod.Spec.NodeName) {
			return []cache.Ref{c.Ref}
		}
		if c.Resource == cache.Nodes.Resource && c.After == nil {
			for _, pod := range podsOn.Lookup(s, c.Name) {
				keys = append(keys, cache.RefOf(pod))
			}
		}
		return keys
	},
	Plan: func(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
		pod, ok := cache.Pods.Get(s, key.Namespace, key.Name)
		if !ok || !missing(s, pod.Spec.NodeName) {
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
		plan.Do(client.Delete(key, *options))
		return plan
	},
}

func missing(s *cache.State, node string) bool {
	return node != "" && s.Get(cache.Nodes.Ref("", node)) == nil
}
