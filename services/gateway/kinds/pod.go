package kinds

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// Pod is a group of containers that run together on one node.
var Pod = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"),
	Plural:           "pods",
	ShortNames:       []string{"po"},
	Categories:       []string{"all"},
	Namespaced:       true,
	Unowned:          map[string]string{"status": "metadata.ownerReferences"},
	Subresources:     []string{"attach", "binding", "eviction", "exec", "log", "portforward", "proxy"},
	ReturnDeleted:    true,
	Columns:          podColumns,
}, rules[corev1.Pod]{
	list: &corev1.PodList{},
	defaults: func(p *corev1.Pod) {
		podspec.DefaultPod(&p.Spec)
		podspec.DefaultStatus(&p.Status)
	},
	prepare:  preparePod,
	validate: validatePod,
	warnings: func(p, old *corev1.Pod) []string {
		if old != nil {
			return nil // Little of a pod can change, so the sender could not act on them.
		}
		return append(podspec.Warnings("", &corev1.PodTemplateSpec{ObjectMeta: p.ObjectMeta, Spec: p.Spec}), hostNameWarnings(p)...)
	},
	parts: map[string]part[corev1.Pod]{
		"status":              {podspec.PrepareStatus, podspec.ValidateStatus},
		"ephemeralcontainers": {podspec.PrepareEphemeral, podspec.ValidateEphemeral},
		"resize":              {podspec.PrepareResize, podspec.ValidateResize},
	},
	changed:     func(p, old *corev1.Pod) bool { return !equality.Semantic.DeepEqual(p.Spec, old.Spec) },
	gracePeriod: podGracePeriod,
	fields:      podFields,
	cells:       podCells,
})

func preparePod(p, old *corev1.Pod) {
	podspec.DropGated(&p.Spec)
	if old != nil {
		// A client that does not know the pod's own resources must not clear them.
		p.Spec.Resources, p.Status = cmp.Or(p.Spec.Resources, old.Spec.Resources), old.Status
		return
	}
	podspec.PrepareNew(p)
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: podspec.QOSClass(&p.Spec)}
	if len(p.Spec.SchedulingGates) > 0 {
		p.Status.Conditions = []corev1.PodCondition{{
			Type:               corev1.PodScheduled,
			Status:             corev1.ConditionFalse,
			Reason:             corev1.PodReasonSchedulingGated,
			Message:            "Scheduling is blocked due to non-empty scheduling gates",
			LastTransitionTime: metav1.Now().Rfc3339Copy(),
		}}
	}
}

func validatePod(at check.Field, p, old *corev1.Pod) {
	if old == nil {
		podspec.ValidateNew(at, p)
	} else {
		podspec.ValidateUpdate(at, p, old)
	}
}

func podFinished(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func podGracePeriod(p *corev1.Pod, asked *int64) int64 {
	if p.Spec.NodeName == "" || podFinished(p) {
		return 0 // No container is left to stop.
	}
	seconds := ptr.Deref(asked, ptr.Deref(p.Spec.TerminationGracePeriodSeconds, 0))
	if seconds < 0 {
		return 1
	}
	return seconds
}

func podFields(p *corev1.Pod) fields.Set {
	return fields.Set{
		"spec.nodeName":            p.Spec.NodeName,
		"spec.restartPolicy":       string(p.Spec.RestartPolicy),
		"spec.schedulerName":       p.Spec.SchedulerName,
		"spec.serviceAccountName":  p.Spec.ServiceAccountName,
		"spec.hostNetwork":         strconv.FormatBool(p.Spec.HostNetwork),
		"status.phase":             string(p.Status.Phase),
		"status.podIP":             p.Status.PodIP,
		"status.nominatedNodeName": p.Status.NominatedNodeName,
		// Old clients use these two. Kubernetes accepts the second, and gives it no value.
		"spec.host":     p.Spec.NodeName,
		"status.podIPs": "",
	}
}
