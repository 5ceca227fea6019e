package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/progress"
)

const enforceLabel = "pod-security.kubernetes.io/enforce"

func (e *Evidence) insecurePods(workload Object, state progress.State, level, said string) Finding {
	if own, ok := find(e.Namespaces, workload.GetNamespace()); ok && own.Labels[enforceLabel] != level {
		return lifted
	}
	f := Finding{Reason: "PodSecurity", Outlook: Hopeless, Message: fmt.Sprintf("Its pods are refused, because the namespace enforces the Pod Security level %q.", level)}
	// These are about what a pod is for, and cannot be taken away on its author's behalf.
	if _, faults, _ := strings.Cut(said, "violates PodSecurity"); level != "restricted" || saysAny(faults, "host namespaces", "hostpath", "hostport", "hostprocess", "privileged (", "non-default", "forbidden", "procmount", "selinux", "volume types") {
		f.Fix = advise(fmt.Sprintf("Change those fields in %s. Or, if every pod in the namespace may have the run of its host, lift the restriction:", Ref(workload)),
			kubectl("", "label", "--overwrite", "namespace/"+workload.GetNamespace(), enforceLabel+"=privileged"))
		return f
	}
	user := ptr.Deref(ptr.Deref(state.Template.Spec.SecurityContext, corev1.PodSecurityContext{}).RunAsUser, 0)
	var steps []step
	for _, c := range containersOf(&corev1.Pod{Spec: state.Template.Spec}) {
		context := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
		context.AllowPrivilegeEscalation, context.RunAsNonRoot = new(false), new(true)
		context.Capabilities, context.SeccompProfile = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		if ptr.Deref(context.RunAsUser, user) == 0 {
			context.RunAsUser = new(int64(nobody))
		}
		steps = append(steps, set(c.path+"/securityContext", context))
	}
	f.Fix = e.edit(workload, "If the images can run without root and capabilities, say so", steps...)
	return f
}
