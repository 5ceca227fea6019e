package usage

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	podresources "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

func podAmounts(pod *corev1.Pod) corev1.ResourceList {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	// A pod that is being made smaller counts for its old size until its node has acted.
	options := podresources.PodResourcesOptions{UseStatusResources: true}
	amounts := corev1.ResourceList{corev1.ResourcePods: count(1)}
	for name, amount := range podresources.PodRequests(pod, options) {
		amounts[corev1.DefaultResourceRequestsPrefix+name] = amount
		if !strings.Contains(string(name), "/") {
			amounts[name] = amount
		}
	}
	for name, amount := range podresources.PodLimits(pod, options) {
		amounts["limits."+name] = amount
	}
	return amounts
}

// podLapses keeps a pod on a node that is gone from holding its share for ever.
func podLapses(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
}

func podScopes(pod *corev1.Pod) map[corev1.ResourceQuotaScope]membership {
	terminating, bestEffort := pod.Spec.ActiveDeadlineSeconds != nil, pod.Status.QOSClass == corev1.PodQOSBestEffort
	return map[corev1.ResourceQuotaScope]membership{
		corev1.ResourceQuotaScopeTerminating:               {in: terminating},
		corev1.ResourceQuotaScopeNotTerminating:            {in: !terminating},
		corev1.ResourceQuotaScopeBestEffort:                {in: bestEffort},
		corev1.ResourceQuotaScopeNotBestEffort:             {in: !bestEffort},
		corev1.ResourceQuotaScopeCrossNamespacePodAffinity: {in: looksAcrossNamespaces(pod)},
		corev1.ResourceQuotaScopePriorityClass:             ofClasses(pod.Spec.PriorityClassName),
	}
}

func looksAcrossNamespaces(pod *corev1.Pod) bool {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	toward, away := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	terms := slices.Concat(toward.RequiredDuringSchedulingIgnoredDuringExecution, away.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range slices.Concat(toward.PreferredDuringSchedulingIgnoredDuringExecution, away.PreferredDuringSchedulingIgnoredDuringExecution) {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}
