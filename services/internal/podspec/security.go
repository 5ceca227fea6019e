package podspec

import (
	"math"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

func securityOf(c *corev1.Container) corev1.SecurityContext {
	return ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
}

func podSecurityOf(spec *corev1.PodSpec) corev1.PodSecurityContext {
	return ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
}

func validatePodSecurity(at check.Field, spec *corev1.PodSpec) {
	if spec.HostPID && ptr.Deref(spec.ShareProcessNamespace, false) {
		at.Child("shareProcessNamespace").Invalid(true, "cannot be set together with hostPID")
	}
	if !ptr.Deref(spec.HostUsers, true) {
		const reason = "cannot be used when hostUsers is false"
		at.Forbid(reason, map[string]bool{"hostNetwork": spec.HostNetwork, "HostPID": spec.HostPID, "HostIPC": spec.HostIPC})
		for place, c := range containers(spec) {
			if len(c.VolumeDevices) > 0 {
				place.in(at).Child("volumeDevices").Forbidden(reason)
			}
		}
	}
	validateHostProcess(at, spec)

	at, security := at.Child("securityContext"), podSecurityOf(spec)
	validateID(at.Child("fsGroup"), security.FSGroup)
	validateID(at.Child("runAsUser"), security.RunAsUser)
	validateID(at.Child("runAsGroup"), security.RunAsGroup)
	for i, group := range security.SupplementalGroups {
		validateID(at.Child("supplementalGroups").Index(i), &group)
	}
	validateSysctls(at.Child("sysctls"), spec)
	check.OneOf(at.Child("fsGroupChangePolicy"), security.FSGroupChangePolicy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	check.OneOf(at.Child("supplementalGroupsPolicy"), security.SupplementalGroupsPolicy,
		corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict)
	check.OneOf(at.Child("seLinuxChangePolicy"), security.SELinuxChangePolicy,
		corev1.SELinuxChangePolicyMountOption, corev1.SELinuxChangePolicyRecursive)
	validateSeccomp(at.Child("seccompProfile"), security.SeccompProfile)
	validateAppArmor(at.Child("appArmorProfile"), security.AppArmorProfile)
	validateWindowsOptions(at.Child("windowsOptions"), security.WindowsOptions)
}

func (s scope) validateContainerSecurity(at check.Field, security *corev1.SecurityContext) {
	validateID(at.Child("runAsUser"), security.RunAsUser)
	validateID(at.Child("runAsGroup"), security.RunAsGroup)
	check.OneOf(at.Child("procMount"), security.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
	if ptr.Deref(security.ProcMount, "") == corev1.UnmaskedProcMount && ptr.Deref(s.spec.HostUsers, true) {
		at.Child("procMount").Invalid(*security.ProcMount, "needs hostUsers to be false")
	}
	if !ptr.Deref(security.AllowPrivilegeEscalation, true) {
		if ptr.Deref(security.Privileged, false) {
			at.Invalid(security, "a privileged container cannot turn allowPrivilegeEscalation off")
		}
		if security.Capabilities != nil && slices.Contains(security.Capabilities.Add, "CAP_SYS_ADMIN") {
			at.Invalid(security, "a container with CAP_SYS_ADMIN cannot turn allowPrivilegeEscalation off")
		}
	}
	validateSeccomp(at.Child("seccompProfile"), security.SeccompProfile)
	validateAppArmor(at.Child("appArmorProfile"), security.AppArmorProfile)
	validateWindowsOptions(at.Child("windowsOptions"), security.WindowsOptions)
}

func validateID(at check.Field, id *int64) { check.Between(at, id, 0, math.MaxInt32) }

const maxSysctlLength = 253

var (
	sysctlName    = regexp.MustCompile(`^[a-z0-9]([a-z0-9_-]*[a-z0-9])?([./][a-z0-9]([a-z0-9_-]*[a-z0-9])?)*$`)
	networkSysctl = regexp.MustCompile(`^net[./]`)
	ipcSysctl     = regexp.MustCompile(`^(kernel[./](sem|shmall|shmmax|shmmni|shm_rmid_forced|msgmax|msgmnb|msgmni|shm|msg)$|fs[./]mqueue[./])`)
)

func validateSysctls(at check.Field, spec *corev1.PodSpec) {
	names := check.Unique[string]{}
	for i, sysctl := range podSecurityOf(spec).Sysctls {
		at := at.Index(i).Child("name")
		switch {
		case !at.Present(sysctl.Name):
		case len(sysctl.Name) > maxSysctlLength || !sysctlName.MatchString(sysctl.Name):
			at.Invalid(sysctl.Name, "must be the name of a kernel setting, such as net.core.somaxconn")
		default:
			names.Add(at, sysctl.Name)
		}
		if spec.HostNetwork && networkSysctl.MatchString(sysctl.Name) || spec.HostIPC && ipcSysctl.MatchString(sysctl.Name) {
			at.Invalid(sysctl.Name, "would change the host, whose namespace the pod shares")
		}
	}
}
