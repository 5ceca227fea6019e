package podspec

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// DefaultStatus makes podIP and the first of podIPs agree. The older field wins.
func DefaultStatus(status *corev1.PodStatus) {
	if status.PodIP == "" && len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	}
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
}

// PrepareStatus keeps of a write to a pod's status what such a write may change.
func PrepareStatus(pod, old *corev1.Pod) {
	pod.Spec, pod.OwnerReferences = old.Spec, old.OwnerReferences
	status := &pod.Status
	fill(&status.QOSClass, old.Status.QOSClass)
	// A client that does not know these fields must not clear them.
	fill(&status.ObservedGeneration, old.Status.ObservedGeneration)
	for i, condition := range status.Conditions {
		for _, was := range old.Status.Conditions {
			if was.Type == condition.Type {
				fill(&status.Conditions[i].ObservedGeneration, was.ObservedGeneration)
			}
		}
	}
	status.NodeAllocatableResourceClaimStatuses = nil // Gate: DRANodeAllocatableResources.
	for _, container := range slices.Concat(status.ContainerStatuses, status.InitContainerStatuses, status.EphemeralContainerStatuses) {
		for i := range container.VolumeMounts {
			container.VolumeMounts[i].VolumeStatus = nil // Gate: ImageVolumeWithDigest.
		}
	}
	status.VolumeHealth = nil // Gate: CSIVolumeHealth.
}

// ValidateStatus checks a write to a pod's status.
func ValidateStatus(at check.Field, pod, old *corev1.Pod) {
	ValidateAnnotations(at.Child("metadata", "annotations"), pod.Annotations, &pod.Spec)
	validateAnnotationUpdate(at.Child("metadata", "annotations"), pod.Annotations, old.Annotations)
	at, status := at.Child("status"), &pod.Status
	check.NotNegative(at.Child("observedGeneration"), &status.ObservedGeneration)
	at.Child("qosClass").Immutable(status.QOSClass, old.Status.QOSClass)
	for i, condition := range status.Conditions {
		at := at.Child("conditions").Index(i)
		at.Child("Type").QualifiedName(string(condition.Type))
		check.NotNegative(at.Child("observedGeneration"), &condition.ObservedGeneration)
	}
	if node := status.NominatedNodeName; node != old.Status.NominatedNodeName {
		at.Child("nominatedNodeName").Optional(node, validation.IsDNS1123Subdomain)
		if node != "" && old.Spec.NodeName != "" {
			at.Child("nominatedNodeName").Forbidden("the pod already has a node")
		}
	}
	validateAddresses(at, status)
	validateClaimStatuses(at.Child("resourceClaimStatuses"), pod)
	if claim := status.ExtendedResourceClaimStatus; claim != nil {
		validateExtendedClaim(at.Child("extendedResourceClaimStatus"), claim, &pod.Spec)
	}
	validateHealth(at.Child("containerStatuses"), status.ContainerStatuses, pod.Spec.Containers)
	validateHealth(at.Child("initContainerStatuses"), status.InitContainerStatuses, pod.Spec.InitContainers)
	validateHealth(at.Child("ephemeralContainerStatuses"), status.EphemeralContainerStatuses, nil)
	validateUsers(at.Child("containerStatuses"), status.ContainerStatuses, &pod.Spec)
	validateUsers(at.Child("initContainerStatuses"), status.InitContainerStatuses, &pod.Spec)
	validateUsers(at.Child("ephemeralContainerStatuses"), status.EphemeralContainerStatuses, &pod.Spec)
	validateRestarts(at, pod, old)
}

func validateUsers(at check.Field, statuses []corev1.ContainerStatus, spec *corev1.PodSpec) {
	for i, status := range statuses {
		if status.User == nil || status.User.Linux == nil {
			continue
		}
		at, user := at.Index(i).Child("user", "linux"), status.User.Linux
		if isOS(spec, corev1.Windows) {
			at.Forbidden("cannot be set for a Windows pod")
			continue
		}
		check.Between(at.Child("uid"), &user.UID, 0, math.MaxUint32)
		check.Between(at.Child("gid"), &user.GID, 0, math.MaxInt32)
		for j, group := range user.SupplementalGroups {
			check.Between(at.Child("supplementalGroups").Index(j), &group, 0, math.MaxInt32)
		}
	}
}

func validateAddresses(at check.Field, status *corev1.PodStatus) {
	var podIPs, hostIPs []string
	for _, address := range status.PodIPs {
		podIPs = append(podIPs, address.IP)
	}
	for _, address := range status.HostIPs {
		hostIPs = append(hostIPs, address.IP)
	}
	if len(podIPs) > 0 && status.PodIP == "" {
		at.Child("podIPs").Invalid(podIPs, "must begin with podIP")
	}
	if len(hostIPs) > 0 && hostIPs[0] != status.HostIP {
		at.Child("hostIPs").Index(0).Child("ip").Invalid(hostIPs[0], "must equal hostIP")
	}
	for name, addresses := range check.Sorted(map[string][]string{"podIPs": podIPs, "hostIPs": hostIPs}) {
		valid := true
		for i, address := range addresses {
			valid = at.Child(name).Index(i).IP(address) && valid
		}
		if valid {
			at.Child(name).OnePerFamily(addresses)
		}
	}
}

// validateRestarts refuses to bring back a container that has ended for good.
func validateRestarts(at check.Field, pod, old *corev1.Pod) {
	for place, c := range containers(&old.Spec) {
		name, statuses, before := "containerStatuses", pod.Status.ContainerStatuses, old.Status.ContainerStatuses
		switch place.list {
		case initList:
			name, statuses, before = "initContainerStatuses", pod.Status.InitContainerStatuses, old.Status.InitContainerStatuses
		case ephemeralList:
			name, statuses, before = "ephemeralContainerStatuses", pod.Status.EphemeralContainerStatuses, old.Status.EphemeralContainerStatuses
		}
		named := func(status corev1.ContainerStatus) bool { return status.Name == c.Name }
		now, was := slices.IndexFunc(statuses, named), slices.IndexFunc(before, named)
		if now < 0 || was < 0 || before[was].State.Terminated == nil || statuses[now].State.Terminated != nil {
			continue
		}
		if place.list == ephemeralList || !mayRestart(&old.Spec, c, before[was].State.Terminated.ExitCode) {
			at.Child(name).Index(now).Child("state").Forbidden("the container has ended, and its restart policy keeps it so")
		}
	}
}

func mayRestart(spec *corev1.PodSpec, c *corev1.Container, exitCode int32) bool {
	for _, other := range containers(spec) {
		for _, rule := range other.RestartPolicyRules {
			if rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers {
				return true
			}
		}
	}
	for _, rule := range c.RestartPolicyRules {
		if codes := rule.ExitCodes; codes != nil &&
			slices.Contains(codes.Values, exitCode) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	policy := spec.RestartPolicy
	if c.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*c.RestartPolicy)
	}
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && exitCode != 0
}
