package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// This file checks what a pod's status says of its devices.

func validateClaimStatuses(at check.Field, pod *corev1.Pod) {
	names := check.Unique[string]{}
	for i, status := range pod.Status.ResourceClaimStatuses {
		at, claim := at.Index(i).Child("name"), at.Index(i).Child("resourceClaimName")
		if !slices.ContainsFunc(pod.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == status.Name }) {
			at.Invalid(status.Name, "must name one of spec.resourceClaims")
		}
		names.Add(at, status.Name)
		if status.ResourceClaimName != nil {
			claim.DNSSubdomain(*status.ResourceClaimName)
		}
	}
}

func validateExtendedClaim(at check.Field, claim *corev1.PodExtendedResourceClaimStatus, spec *corev1.PodSpec) {
	at.Child("resourceClaimName").Needs(claim.ResourceClaimName, validation.IsDNS1123Subdomain)
	at.Child("requestMappings").NotEmpty(len(claim.RequestMappings))
	declared, seen := slices.Concat(spec.InitContainers, spec.Containers), check.Unique[corev1.ContainerExtendedResourceRequest]{}
	for i, mapping := range claim.RequestMappings {
		at.Child("requestName").DNSLabel(mapping.RequestName)
		at := at.Child("requestMappings").Index(i)
		if j := slices.IndexFunc(declared, func(c corev1.Container) bool { return c.Name == mapping.ContainerName }); j < 0 {
			at.Child("containerName").Invalid(mapping.ContainerName, "must name one of the pod's containers")
		} else if _, asked := declared[j].Resources.Requests[corev1.ResourceName(mapping.ResourceName)]; !asked {
			at.Child("resourceName").Invalid(mapping.ResourceName, "must name a resource that the container requests")
		}
		seen.Add(at.Child("containerName"), mapping)
	}
}

func validateHealth(at check.Field, statuses []corev1.ContainerStatus, declared []corev1.Container) {
	for i, status := range statuses {
		own := slices.IndexFunc(declared, func(c corev1.Container) bool { return c.Name == status.Name })
		for j, allocated := range status.AllocatedResourcesStatus {
			at, ids := at.Index(i).Child("allocatedResourcesStatus").Index(j), check.Unique[corev1.ResourceID]{}
			if own >= 0 && !asksFor(declared[own].Resources, allocated.Name) {
				at.Child("name").Invalid(allocated.Name, "must name one of the container's requests or claims")
			}
			for k, device := range allocated.Resources {
				at := at.Child("resources").Index(k)
				check.OneOf(at.Child("health"), &device.Health, corev1.ResourceHealthStatusHealthy, corev1.ResourceHealthStatusUnhealthy, corev1.ResourceHealthStatusUnknown)
				ids.Add(at.Child("resourceID"), device.ResourceID)
				if device.Message != nil && at.Child("message").Present(*device.Message) {
					at.Child("message").Fits(*device.Message, corev1.ResourceHealthMessageMaxLength)
				}
			}
		}
	}
}

// asksFor takes the name of a resource, or "claim:NAME" with an optional "/REQUEST".
func asksFor(r corev1.ResourceRequirements, name corev1.ResourceName) bool {
	_, requested := r.Requests[name]
	return requested || slices.ContainsFunc(r.Claims, func(c corev1.ResourceClaim) bool {
		return string(name) == strings.TrimSuffix("claim:"+c.Name+"/"+c.Request, "/")
	})
}
