package statefulset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/controller/history"
	"wherry.dev/wherry/services/controller/ownership"
	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/reconcile"
)

func (r *roster) podName(ordinal int) string { return r.set.Name + "-" + strconv.Itoa(ordinal) }

func (r *roster) newPod(ordinal int) *corev1.Pod {
	revision, template := r.update, &r.set.Spec.Template
	if r.heldBack(ordinal) {
		if earlier := history.TemplateOf(r.current); earlier != nil {
			revision, template = r.current, earlier
		}
	}
	pod := pods.New(r.set, template)
	pod.GenerateName, pod.Name = r.set.Name+"-", r.podName(ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, r.set.Spec.ServiceName
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal), appsv1.StatefulSetRevisionLabel: revision.Name,
	})
	var claimed []corev1.Volume
	for _, claim := range r.claimTemplates() {
		claimed = append(claimed, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: r.claimName(claim, ordinal)},
		}})
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
	}
	pod.Spec.Volumes = append(claimed, pod.Spec.Volumes...)
	return pod
}

// create makes a pod and the claims that it lacks, all or none.
func (r *roster) create(ordinal int) {
	pod := r.newPod(ordinal)
	writes, obstacle := r.provide(ordinal)
	if r.state.Get(cache.RefOf(pod)) != nil {
		obstacle = fmt.Sprintf("a pod named %s exists and does not belong to this StatefulSet", pod.Name)
	}
	if obstacle != "" {
		r.obstacle = cmp.Or(r.obstacle, r.failure("Create", pod, obstacle))
		return
	}
	r.creating = true
	r.Plan.Steps = append(r.Plan.Steps, reconcile.Step{
		Writes: append(writes, client.Create(pod), source.Normal(r.set, "SuccessfulCreate", "Create Pod %s in StatefulSet %s successful", pod.Name, r.set.Name)),
		Refused: func(refusal error) []client.Write {
			return r.creationRefused(r.failure("Create", pod, refusal.Error()))
		},
	})
}

func (r *roster) delete(pod *corev1.Pod, told ...client.Write) {
	r.Plan.Steps = append(r.Plan.Steps, reconcile.Step{
		Writes: slices.Concat([]client.Write{ownership.Delete(pod)}, told, []client.Write{
			source.Normal(r.set, "SuccessfulDelete", "Delete Pod %s in StatefulSet %s successful", pod.Name, r.set.Name),
		}),
		Refused: func(refusal error) []client.Write {
			return []client.Write{source.Warning(r.set, "FailedDelete", "%s", r.failure("Delete", pod, refusal.Error()))}
		},
	})
}

func (r *roster) failure(verb string, pod *corev1.Pod, why string) string {
	return fmt.Sprintf("%s Pod %s in StatefulSet %s failed error: %s", verb, pod.Name, r.set.Name, why)
}
