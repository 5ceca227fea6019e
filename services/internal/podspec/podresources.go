package podspec

import (
	"strings"

	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"wherry.dev/wherry/services/internal/check"
)

// This file is about spec.resources, the budget that a pod's containers share.

func hasPodResources(spec *corev1.PodSpec) bool {
	return spec.Resources != nil && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0
}

func containerRequests(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

func containerLimits(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.AggregateContainerLimits(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

func only(list corev1.ResourceList, wanted func(corev1.ResourceName) bool) corev1.ResourceList {
	list = maps.Clone(list)
	maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool { return !wanted(name) })
	return list
}

// completePodResources derives what a pod's budget leaves out from what its containers ask for.
func completePodResources(spec *corev1.PodSpec) {
	if !hasPodResources(spec) {
		return
	}
	r := spec.Resources
	FillResources(&r.Limits, only(containerLimits(spec), func(name corev1.ResourceName) bool {
		_, requested := r.Requests[name]
		return IsHugePages(name) && !requested
	}))
	if len(r.Limits) > 0 {
		FillResources(&r.Requests, only(containerRequests(spec), isCPUOrMemory))
		FillResources(&r.Requests, only(r.Limits, resourcehelper.IsSupportedPodLevelResource))
	}
}

func validatePodResources(at check.Field, spec *corev1.PodSpec, declared map[string]bool) {
	r, budget := spec.Resources, at.Child("resources")
	if r == nil {
		return
	}
	if isOS(spec, corev1.Windows) {
		budget.Forbidden("cannot be set for a Windows pod")
		return
	}
	if r.Claims != nil {
		budget.Child("claims").Forbidden("can only be set for a container")
		scope{claims: declared}.validateClaimUses(budget.Child("claims"), r.Claims)
	}
	validateRequirements(budget, *r, func(at check.Field, name corev1.ResourceName) {
		standard := isCPUOrMemory(name) || name == corev1.ResourceEphemeralStorage || name == corev1.ResourceStorage
		switch {
		case !at.Passes(func() { at.QualifiedName(string(name)) }), IsHugePages(name):
		case !standard && !strings.Contains(string(name), "/"):
			at.Invalid(name, "must be cpu, memory or hugepages-SIZE")
		default:
			check.OneOf(at, &name, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceHugePagesPrefix)
		}
	})
	validateCovers(budget.Child("requests"), r.Requests, containerRequests(spec))
	validateCovers(budget.Child("limits"), r.Limits, only(containerLimits(spec), IsHugePages))
	for i, c := range spec.Containers {
		for name, limit := range check.Sorted(c.Resources.Limits) {
			if podLimit, found := r.Limits[name]; found && limit.Cmp(podLimit) > 0 {
				budget.Child(mainList).Index(i).Key(string(name)).Child("limits").Invalid(limit.String(), "must not pass the pod's limit of "+podLimit.String())
			}
		}
	}
}

func validateCovers(at check.Field, pod, containers corev1.ResourceList) {
	for name, sum := range check.Sorted(containers) {
		if amount, found := pod[name]; found && sum.Cmp(amount) > 0 {
			at.Key(string(name)).Invalid(amount.String(), "must cover the containers' total of "+sum.String())
		}
	}
}

// QOSClass returns how firmly a pod holds its processor time and memory.
func QOSClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	var budgets []corev1.ResourceRequirements
	if hasPodResources(spec) {
		budgets = append(budgets, *spec.Resources)
	} else {
		for _, c := range declaredContainers(spec) {
			budgets = append(budgets, c.Resources)
		}
	}
	asks, guaranteed := false, true
	for _, budget := range budgets {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := budget.Requests[name], budget.Limits[name]
			asks = asks || request.Sign() > 0 || limit.Sign() > 0
			guaranteed = guaranteed && limit.Sign() > 0 && request.Cmp(limit) == 0
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}
