package volume

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"wherry.dev/wherry/services/controller/events"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

const ephemeralSource = events.Source("ephemeral_volume")

// Ephemeral gives a pod a claim for each of its ephemeral volumes. The pod owns them, so they are
// collected with it.
var Ephemeral = reconcile.Controller{Name: "ephemeral-volumes", Keys: ephemeralKeys, Plan: planEphemeral}

func ephemeralKeys(s *cache.State, c cache.Change) []cache.Ref {
	if before, after, ok := cache.Pods.Sides(c); ok && len(claims.Of(after)) > 0 && (before == nil || before.UID != after.UID) {
		return []cache.Ref{c.Ref}
	}
	if c.Resource == cache.PersistentVolumeClaims.Resource {
		return refsOf(claims.Users(s, c.Ref))
	}
	return nil
}

func planEphemeral(s *cache.State, key cache.Ref, _ time.Time) (plan reconcile.Plan) {
	pod, ok := cache.Pods.Get(s, key.Namespace, key.Name)
	if !ok || pod.DeletionTimestamp != nil {
		return plan
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral == nil {
			continue
		}
		complain := func(err error) client.Write {
			return ephemeralSource.Warning(pod, "FailedBinding", "ephemeral volume %s: %v", volume.Name, err)
		}
		name, template := ephemeral.VolumeClaimName(pod, &volume), volume.Ephemeral.VolumeClaimTemplate
		if claim, ok := cache.PersistentVolumeClaims.Get(s, pod.Namespace, name); ok {
			if err := ephemeral.VolumeIsForPod(pod, claim); err != nil {
				plan.Do(once(s, complain(err))...)
			}
			continue
		}
		plan.Steps = append(plan.Steps, reconcile.Step{
			Writes: []client.Write{client.Create(&corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: pod.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations,
				OwnerReferences: []metav1.OwnerReference{ownership.Reference(pod)},
			}})},
			Refused: func(err error) []client.Write { return []client.Write{complain(err)} },
		})
	}
	return plan
}
