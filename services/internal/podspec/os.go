package podspec

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

func isOS(spec *corev1.PodSpec, name corev1.OSName) bool {
	return spec.OS != nil && spec.OS.Name == name
}

// validateOS refuses the fields that mean nothing on the system that a pod names.
func validateOS(at check.Field, spec *corev1.PodSpec) {
	switch {
	case spec.OS == nil:
	case !at.Child("os", "name").Present(string(spec.OS.Name)):
	case spec.OS.Name == corev1.Linux:
		const reason = "cannot be set for a Linux pod"
		if podSecurityOf(spec).WindowsOptions != nil {
			at.Child("securityContext", "windowsOptions").Forbidden(reason)
		}
		for place, c := range containers(spec) {
			if securityOf(c).WindowsOptions != nil {
				place.in(at).Child("securityContext", "windowsOptions").Forbidden(reason)
			}
		}
	case spec.OS.Name == corev1.Windows:
		forbidLinuxFields(at, spec)
	default:
		check.OneOf(at.Child("os"), &spec.OS.Name, corev1.Linux, corev1.Windows)
	}
}

func forbidLinuxFields(at check.Field, spec *corev1.PodSpec) {
	const reason = "cannot be set for a Windows pod"
	at.Forbid(reason, map[string]bool{
		"hostUsers":             spec.HostUsers != nil,
		"hostPID":               spec.HostPID,
		"hostIPC":               spec.HostIPC,
		"shareProcessNamespace": spec.ShareProcessNamespace != nil,
	})

	pod := podSecurityOf(spec)
	at.Child("securityContext").Forbid(reason, map[string]bool{
		"appArmorProfile":          pod.AppArmorProfile != nil,
		"seLinuxOptions":           pod.SELinuxOptions != nil,
		"seLinuxChangePolicy":      pod.SELinuxChangePolicy != nil,
		"seccompProfile":           pod.SeccompProfile != nil,
		"fsGroup":                  pod.FSGroup != nil,
		"fsGroupChangePolicy":      pod.FSGroupChangePolicy != nil,
		"sysctls":                  len(pod.Sysctls) > 0,
		"runAsUser":                pod.RunAsUser != nil,
		"runAsGroup":               pod.RunAsGroup != nil,
		"supplementalGroups":       pod.SupplementalGroups != nil,
		"supplementalGroupsPolicy": pod.SupplementalGroupsPolicy != nil,
	})

	for place, c := range containers(spec) {
		own := securityOf(c)
		place.in(at).Child("securityContext").Forbid(reason, map[string]bool{
			"appArmorProfile":          own.AppArmorProfile != nil,
			"seLinuxOptions":           own.SELinuxOptions != nil,
			"seccompProfile":           own.SeccompProfile != nil,
			"capabilities":             own.Capabilities != nil,
			"readOnlyRootFilesystem":   own.ReadOnlyRootFilesystem != nil,
			"privileged":               own.Privileged != nil,
			"allowPrivilegeEscalation": own.AllowPrivilegeEscalation != nil,
			"procMount":                own.ProcMount != nil,
			"runAsUser":                own.RunAsUser != nil,
			"runAsGroup":               own.RunAsGroup != nil,
		})

	}
}

const maxCredentialSpec = 64 << 10

func validateWindowsOptions(at check.Field, options *corev1.WindowsSecurityContextOptions) {
	if options == nil {
		return
	}
	if name := options.GMSACredentialSpecName; name != nil {
		at.Child("gmsaCredentialSpecName").DNSSubdomain(*name)
	}
	if spec := options.GMSACredentialSpec; spec != nil && (*spec == "" || len(*spec) > maxCredentialSpec) {
		at.Child("gmsaCredentialSpec").Invalid("", "must have between 1 byte and 64 KiB")
	}
	if name := options.RunAsUserName; name != nil && !isWindowsAccount(*name) {
		at.Child("runAsUserName").Invalid(*name, `must be a Windows account: USER or DOMAIN\USER`)
	}
}

var (
	windowsUser   = regexp.MustCompile(`^[^"/\\:;|=,+*?<>@\[\][:cntrl:]]{1,104}$`)
	netBIOSDomain = regexp.MustCompile(`^[^\\/:*?"<>|.[:cntrl:]][^\\/:*?"<>|[:cntrl:]]{0,14}$`)
	dnsDomain     = regexp.MustCompile(`(?i)^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)
)

func isWindowsAccount(name string) bool {
	if domain, user, found := strings.Cut(name, `\`); found {
		if len(domain) > 255 || !netBIOSDomain.MatchString(domain) && !dnsDomain.MatchString(domain) {
			return false
		}
		name = user
	}
	return windowsUser.MatchString(name) && strings.Trim(name, ". ") != ""
}

// validateHostProcess wants all of a Windows pod's containers to run on the host, or none.
func validateHostProcess(at check.Field, spec *corev1.PodSpec) {
	setting := func(options *corev1.WindowsSecurityContextOptions) *bool {
		return ptr.Deref(options, corev1.WindowsSecurityContextOptions{}).HostProcess
	}
	pod := setting(podSecurityOf(spec).WindowsOptions)
	var all, onHost int
	for place, c := range containers(spec) {
		own := setting(securityOf(c).WindowsOptions)
		if pod != nil && own != nil && *pod != *own {
			place.in(at).Child("securityContext", "windowsOptions", "hostProcess").Invalid(*own, "must agree with the pod's hostProcess")
		}
		all++
		onHost += check.Count(ptr.Deref(own, ptr.Deref(pod, false)))
	}
	if onHost > 0 && onHost < all {
		at.Invalid("", "either every container is a hostProcess or none is")
	}
	if onHost > 0 && !spec.HostNetwork {
		at.Child("hostNetwork").Invalid(false, "must be true for hostProcess containers")
	}
}
