package placement

import (
	"fmt"
	"slices"
)

// unsupported names a requirement of the pod that no filter can check, or returns "". Such a pod
// stays pending, because to ignore the requirement would put it where it must not run.
func unsupported(pod *Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			return fmt.Sprintf("volume %q needs a PersistentVolumeClaim, which Wherry does not support; use an emptyDir", volume.Name)
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return "Wherry does not support spec.resourceClaims; request an extended resource"
	}
	if slices.ContainsFunc(slices.Concat(pod.attracts, pod.repels), term.needsNamespaceLabels) {
		return "a pod affinity's namespaceSelector may only use the label kubernetes.io/metadata.name; list the namespaces"
	}
	return ""
}
