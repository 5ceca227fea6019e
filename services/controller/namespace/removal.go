// Package namespace gives each namespace what its pods expect to find there, and empties one
// that is being deleted.
package namespace

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

// batch is the most objects that one plan deletes. Their changes bring the next plan.
const batch = 200

// Terminating reports whether a namespace is being deleted, and so takes no new objects.
func Terminating(s *cache.State, name string) bool {
	namespace, ok := cache.Namespaces.Get(s, "", name)
	return ok && namespace.DeletionTimestamp != nil
}

// Removal deletes the contents of a terminating namespace, and then lets it go.
var Removal = reconcile.Controller{
	Name: "namespace",
	Keys: func(s *cache.State, c cache.Change) []cache.Ref {
		name := c.Namespace
		if c.Resource == cache.Namespaces.Resource {
			name = c.Name
		}
		if !Terminating(s, name) {
			return nil
		}
		return []cache.Ref{cache.Namespaces.Ref("", name)}
	},
	Plan: remove,
}

func remove(s *cache.State, key cache.Ref, now time.Time) (plan reconcile.Plan) {
	namespace, ok := cache.Namespaces.Get(s, "", key.Name)
	if !ok || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return plan
	}
	next := namespace.DeepCopy()
	contents := s.Contents(key.Name)
	// Pods go first, so that they keep their Secrets and Services while they shut down.
	podsLeft := slices.ContainsFunc(contents, isPod)
	for _, ref := range contents {
		if object := s.Get(ref); object.GetDeletionTimestamp() == nil && isPod(ref) == podsLeft && len(plan.Steps) < batch {
			options := metav1.NewPreconditionDeleteOptions(string(object.GetUID()))
			options.PropagationPolicy = new(metav1.DeletePropagationBackground)
			plan.Steps = append(plan.Steps, reconcile.Step{
				Writes:  []client.Write{client.Delete(ref, *options)},
				Refused: func(refusal error) []client.Write { return reportRefusal(namespace, refusal, now) },
			})
		}
	}
	if len(plan.Steps) > 0 {
		return plan
	}
	// One that was never held up goes without a report.
	if len(contents) > 0 || len(next.Status.Conditions) > 0 {
		reportContents(s, next, contents, now)
	}
	if !equality.Semantic.DeepEqual(namespace.Status, next.Status) {
		plan.Do(client.UpdateStatus(next))
	} else if len(contents) == 0 {
		next.Spec.Finalizers = slices.DeleteFunc(next.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
		plan.Do(client.Update(next).On("finalize"))
	}
	return plan
}

func isPod(ref cache.Ref) bool { return ref.Resource == cache.Pods.Resource }
