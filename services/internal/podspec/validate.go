package podspec

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// ValidateTemplate checks the template of a workload's pods.
func ValidateTemplate(at check.Field, template *corev1.PodTemplateSpec) {
	at.Child("labels").Labels(template.Labels)
	at.Child("annotations").Annotations(template.Annotations)
	ValidateAnnotations(at.Child("annotations"), template.Annotations, &template.Spec)
	validateSpec(at.Child("spec"), &template.Spec, "")
	validateSeccompAgrees(at.Child("spec"), template.Annotations, &template.Spec)
	validateAppArmorAgrees(at.Child("spec"), template.Annotations, &template.Spec)
	if len(template.Spec.EphemeralContainers) > 0 {
		at.Child("spec", ephemeralList).Forbidden("can only be added to a running pod")
	}
}

// ValidateNew checks a pod that is being created.
func ValidateNew(at check.Field, pod *corev1.Pod) {
	validatePod(at, pod)
	at = at.Child("spec")
	if len(pod.Spec.EphemeralContainers) > 0 {
		at.Child(ephemeralList).Forbidden("can only be added to a running pod")
	}
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		at.Child("nodeName").Forbidden("cannot be set while the pod has scheduling gates")
	}
	validateSeccompAgrees(at, pod.Annotations, &pod.Spec)
	validateAppArmorAgrees(at, pod.Annotations, &pod.Spec)
}

func validatePod(at check.Field, pod *corev1.Pod) {
	ValidateAnnotations(at.Child("metadata", "annotations"), pod.Annotations, &pod.Spec)
	at = at.Child("spec")
	validateSpec(at, &pod.Spec, pod.Name)
	// A template may leave these for admission to settle.
	for place, c := range declaredContainers(&pod.Spec) {
		if c.Image != strings.TrimSpace(c.Image) {
			place.in(at).Child("image").Invalid(c.Image, "must not begin or end with white space")
		}
	}
	validateVolumesInPod(at.Child("volumes"), &pod.Spec)
}

// validateSpec checks what pods and templates share. podName is empty for a template.
func validateSpec(at check.Field, spec *corev1.PodSpec, podName string) {
	volumes := validateVolumes(at.Child("volumes"), spec.Volumes, podName)
	claims := validateResourceClaims(at.Child("resourceClaims"), spec.ResourceClaims)
	scope{spec, volumes, claims}.validateContainers(at)
	validatePodResources(at, spec, claims)
	validatePodSecurity(at, spec)
	validateNetwork(at, spec)
	validateScheduling(at, spec)
	validateOS(at, spec)

	check.RequiredOneOf(at.Child("restartPolicy"), &spec.RestartPolicy,
		corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	check.Between(at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	at.Child("serviceAccountName").Optional(spec.ServiceAccountName, validation.IsDNS1123Subdomain)
	if spec.RuntimeClassName != nil {
		at.Child("runtimeClassName").DNSSubdomain(*spec.RuntimeClassName)
	}
	for i, gate := range spec.ReadinessGates {
		at.Child("readinessGates").Index(i).Child("conditionType").QualifiedName(string(gate.ConditionType))
	}
	ValidateOverhead(at.Child("overhead"), spec.Overhead)
}

// validateResourceClaims returns the names that containers can refer to.
func validateResourceClaims(at check.Field, claims []corev1.PodResourceClaim) map[string]bool {
	names := check.Unique[string]{}
	for i, claim := range claims {
		at := at.Index(i)
		if at.Child("name").Present(claim.Name) && names.Add(at.Child("name"), claim.Name) {
			at.Child("name").DNSLabel(claim.Name)
		}
		if (claim.ResourceClaimName == nil) == (claim.ResourceClaimTemplateName == nil) {
			at.Invalid(claim, "needs exactly one of resourceClaimName and resourceClaimTemplateName")
		}
		if name := claim.ResourceClaimName; name != nil {
			at.Child("resourceClaimName").DNSSubdomain(*name)
		}
		if name := claim.ResourceClaimTemplateName; name != nil {
			at.Child("resourceClaimTemplateName").DNSSubdomain(*name)
		}
	}
	return names
}
