package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
)

// Health is what an object's own status says of it. The diagnosis finds more.
type Health string

const (
	Healthy Health = "healthy"
	// Pending is not ready, which may be only a matter of time.
	Pending Health = "pending"
	Failed  Health = "failed"
	// Idle is not meant to be running.
	Idle Health = "idle"
)

func (f family) describe(item *Item, object kinds.Object) {
	if template := kinds.TemplateOf(object); template != nil {
		item.Images = imagesOf(&template.Spec)
	}
	switch o := object.(type) {
	case *networkingv1.Ingress:
		item.Targets = backendsOf(o)
		item.Health, item.Summary = healthyIf(len(o.Status.LoadBalancer.Ingress) > 0), hostsOf(o)
	case *corev1.Service:
		var ready int
		item.Targets, ready = f.selected(o)
		item.Health, item.Summary = healthyIf(ready > 0 || len(o.Spec.Selector) == 0), portsOf(o)
	case *appsv1.Deployment:
		current := o.Status.ObservedGeneration >= o.Generation && o.Status.UpdatedReplicas == o.Status.Replicas
		item.Health, item.Summary = replicas(o.Status.ReadyReplicas, ptr.Deref(o.Spec.Replicas, 1), current)
	case *appsv1.StatefulSet:
		item.Health, item.Summary = replicas(o.Status.ReadyReplicas, ptr.Deref(o.Spec.Replicas, 1), o.Status.ObservedGeneration >= o.Generation)
	case *appsv1.DaemonSet:
		item.Health, item.Summary = replicas(o.Status.NumberReady, o.Status.DesiredNumberScheduled, o.Status.ObservedGeneration >= o.Generation)
	case *appsv1.ReplicaSet:
		item.Health, item.Summary = replicas(o.Status.ReadyReplicas, ptr.Deref(o.Spec.Replicas, 1), true)
	case *corev1.ReplicationController:
		item.Health, item.Summary = replicas(o.Status.ReadyReplicas, ptr.Deref(o.Spec.Replicas, 1), true)
	case *batchv1.Job:
		item.Health, item.Summary = progressOf(o)
	case *batchv1.CronJob:
		if item.Health, item.Summary = Healthy, o.Spec.Schedule; ptr.Deref(o.Spec.Suspend, false) {
			item.Health, item.Summary = Idle, "Suspended"
		}
	case *corev1.Pod:
		item.Health, item.Summary, item.Node, item.Images = podHealth(o), kinds.PodStatus(o), o.Spec.NodeName, imagesOf(&o.Spec)
		for _, c := range slices.Concat(o.Spec.Containers, o.Spec.InitContainers) {
			item.Containers = append(item.Containers, c.Name)
		}
		for _, status := range slices.Concat(o.Status.ContainerStatuses, o.Status.InitContainerStatuses) {
			item.Restarts += status.RestartCount
		}
	}
}

func healthyIf(ready bool) Health {
	if ready {
		return Healthy
	}
	return Pending
}

// replicas takes current to mean that no rollout is under way.
func replicas(ready, wanted int32, current bool) (Health, string) {
	if wanted == 0 && current {
		return Idle, "No replicas"
	}
	summary := fmt.Sprintf("%d/%d ready", ready, wanted)
	if !current {
		summary += ", rolling out"
	}
	return healthyIf(current && ready >= wanted), summary
}

func progressOf(job *batchv1.Job) (Health, string) {
	for _, condition := range job.Status.Conditions {
		health, ended := map[batchv1.JobConditionType]Health{batchv1.JobComplete: Idle, batchv1.JobSuspended: Idle, batchv1.JobFailed: Failed}[condition.Type]
		if ended && condition.Status == corev1.ConditionTrue {
			return health, string(condition.Type)
		}
	}
	return healthyIf(ptr.Deref(job.Status.Ready, 0) > 0), fmt.Sprintf("%d/%d done", job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1))
}

func podHealth(pod *corev1.Pod) Health {
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return Idle
	case corev1.PodFailed:
		return Failed
	}
	return healthyIf(slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}))
}

func imagesOf(spec *corev1.PodSpec) (images []string) {
	for _, c := range spec.Containers {
		images = append(images, c.Image)
	}
	return images
}

func hostsOf(ingress *networkingv1.Ingress) string {
	var hosts []string
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, cmp.Or(rule.Host, "*"))
	}
	return cmp.Or(strings.Join(slices.Compact(hosts), ", "), "*")
}

func portsOf(service *corev1.Service) string {
	words := []string{string(service.Spec.Type)}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		words[0] = "Headless"
	}
	for _, port := range service.Spec.Ports {
		words = append(words, fmt.Sprintf(":%d", port.Port))
	}
	return strings.Join(slices.Compact(words), " ")
}
