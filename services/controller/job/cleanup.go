package job

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Release takes the tracking finalizer off the pods that no Job is going to count.
var Release = reconcile.Controller{
	Name: "job-release",
	Keys: func(s *cache.State, c cache.Change) (keys []cache.Ref) {
		if _, pod, _ := cache.Pods.Sides(c); pod != nil && abandoned(s, pod) {
			return []cache.Ref{c.Ref}
		}
		if before, after, _ := cache.Jobs.Sides(c); before != nil && (after == nil || after.UID != before.UID || Ending(after) != nil) {
			for _, pod := range cache.Pods.OwnedBy(s, before.UID) {
				if tracked(pod) {
					keys = append(keys, cache.RefOf(pod))
				}
			}
		}
		return keys
	},
	Plan: func(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
		if pod, ok := cache.Pods.Get(s, key.Namespace, key.Name); ok && abandoned(s, pod) {
			plan.Do(release(pod))
		}
		return plan
	},
}

func abandoned(s *cache.State, pod *corev1.Pod) bool {
	if !tracked(pod) {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return true
	}
	// Another kind of owner that uses the finalizer looks after it too.
	if owner.Kind != "Job" || owner.APIVersion != batchv1.SchemeGroupVersion.String() {
		return false
	}
	job, ok := cache.Jobs.Get(s, pod.Namespace, owner.Name)
	return !ok || job.UID != owner.UID || managedHere(job) && Ending(job) != nil
}

// Expiry deletes a Job, with its pods, ttlSecondsAfterFinished after it has finished.
var Expiry = reconcile.Controller{
	Name: "job-expiry",
	Keys: func(_ *cache.State, c cache.Change) []cache.Ref {
		if _, job, _ := cache.Jobs.Sides(c); job != nil && job.Spec.TTLSecondsAfterFinished != nil {
			return []cache.Ref{c.Ref}
		}
		return nil
	},
	Plan: func(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
		job, ok := cache.Jobs.Get(s, key.Namespace, key.Name)
		if !ok || job.Spec.TTLSecondsAfterFinished == nil || Ending(job) == nil || job.DeletionTimestamp != nil {
			return plan
		}
		if left := Ending(job).LastTransitionTime.Add(time.Duration(*job.Spec.TTLSecondsAfterFinished) * time.Second).Sub(now); left > 0 {
			plan.LookAgainIn(left)
			return plan
		}
		// The resourceVersion saves a Job that has just been given longer.
		options := metav1.NewRVDeletionPrecondition(job.ResourceVersion)
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
		plan.Do(client.Delete(key, *options))
		return plan
	},
}
