package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Warnings returns what is deprecated, or likely a mistake, in a valid pod or template. prefix is
// the template's path and a dot.
func Warnings(prefix string, template *corev1.PodTemplateSpec) []string {
	var warnings []string
	warn := func(path, format string, values ...any) {
		warnings = append(warnings, prefix+path+": "+fmt.Sprintf(format, values...))
	}
	spec := &template.Spec
	for key := range check.Sorted(spec.NodeSelector) {
		if successor, found := renamedLabels[key]; found {
			warn("spec.nodeSelector["+key+"]", "is deprecated; use %q", successor)
		}
	}
	for key := range check.Sorted(template.Annotations) {
		switch {
		case key == corev1.SeccompPodAnnotationKey, strings.HasPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix):
			warn("metadata.annotations["+key+"]", "has no effect; use the field seccompProfile")
		case strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix):
			warn("metadata.annotations["+key+"]", "is deprecated; use the field appArmorProfile")
		}
	}
	for i, secret := range spec.ImagePullSecrets {
		if secret.Name == "" {
			warn(fmt.Sprintf("spec.imagePullSecrets[%d].name", i), "is empty")
		}
	}
	if ptr.Deref(spec.TerminationGracePeriodSeconds, 0) < 0 {
		warn("spec.terminationGracePeriodSeconds", "is negative, and counts as 1")
	}
	for place, c := range declaredContainers(spec) {
		for path, warning := range check.Sorted(containerWarnings(c)) {
			warn(fmt.Sprintf("spec.%s[%d].%s", place.list, place.index, path), "%s", warning)
		}
	}
	return warnings
}

var renamedLabels = map[string]string{
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	"node-role.kubernetes.io/master":    "node-role.kubernetes.io/control-plane",
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
}

// containerWarnings returns a warning by the path of its field.
func containerWarnings(c *corev1.Container) map[string]string {
	warnings := map[string]string{}
	for list, amounts := range map[string]corev1.ResourceList{"limits": c.Resources.Limits, "requests": c.Resources.Requests} {
		for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			if amount := amounts[name]; amount.MilliValue()%1000 != 0 {
				warnings[fmt.Sprintf("resources.%s[%s]", list, name)] = amount.String() + " is not a whole number of bytes; m means thousandths, and Mi mebibytes"
			}
		}
	}
	defined := map[string]bool{}
	for i, variable := range c.Env {
		if defined[variable.Name] && !strings.Contains(variable.Value, "$("+variable.Name+")") {
			warnings[fmt.Sprintf("env[%d]", i)] = fmt.Sprintf("hides an earlier definition of %q", variable.Name)
		}
		defined[variable.Name] = true
	}
	for i, port := range c.Ports {
		if slices.ContainsFunc(c.Ports[:i], func(earlier corev1.ContainerPort) bool {
			return earlier.ContainerPort == port.ContainerPort && earlier.Protocol == port.Protocol
		}) {
			warnings[fmt.Sprintf("ports[%d]", i)] = "repeats an earlier port, and a patch cannot tell the two apart"
		}
	}
	return warnings
}
