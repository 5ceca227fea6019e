package daemonset

import (
	"cmp"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// tolerant returns a template whose pods also run on a node that is cordoned or unwell.
func tolerant(stored corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template := stored.DeepCopy()
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			added := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			template.Spec.Tolerations = append(slices.DeleteFunc(template.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&added) }), added)
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if template.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return template
}

// fit is what a node's labels and taints mean for a daemon.
type fit int

const (
	barred fit = iota
	// tolerated lets a pod that is there stay.
	tolerated
	wanted
)

func fitOf(spec *corev1.PodSpec, affinity nodeaffinity.RequiredNodeAffinity, node *corev1.Node) fit {
	// A term that cannot be parsed matches nothing.
	if matches, _ := affinity.Match(node); !matches || cmp.Or(spec.NodeName, node.Name) != node.Name {
		return barred
	}
	result := wanted
	for _, taint := range node.Spec.Taints {
		switch {
		case scheduling.TolerationsTolerateTaint(logr.Discard(), spec.Tolerations, &taint, false):
		case taint.Effect == corev1.TaintEffectNoExecute:
			return barred
		case taint.Effect == corev1.TaintEffectNoSchedule:
			result = tolerated
		}
	}
	return result
}

// pin leaves the binding to the scheduler, which knows whether the node has room.
func pin(pod *corev1.Pod, node string) {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}
}

// nodeOf returns the node that a pod is on or is pinned to, or "".
func nodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}
