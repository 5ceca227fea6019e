package events

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// Expiry deletes an Event once it has not happened for lifetime.
func Expiry(lifetime time.Duration) reconcile.Controller {
	return reconcile.Controller{
		Name: "event-expiry",
		Keys: func(_ *cache.State, c cache.Change) []cache.Ref {
			if _, event, _ := cache.Events.Sides(c); event != nil {
				return []cache.Ref{c.Ref}
			}
			return nil
		},
		Plan: func(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
			event, ok := cache.Events.Get(s, key.Namespace, key.Name)
			if !ok || event.DeletionTimestamp != nil {
				return plan
			}
			if left := lastSeen(event).Add(lifetime).Sub(now); left > 0 {
				plan.LookAgainIn(left)
			} else {
				plan.Do(client.Delete(key, *metav1.NewRVDeletionPrecondition(event.ResourceVersion)))
			}
			return plan
		},
	}
}

func lastSeen(event *corev1.Event) time.Time {
	times := []time.Time{event.CreationTimestamp.Time, event.LastTimestamp.Time, event.EventTime.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
