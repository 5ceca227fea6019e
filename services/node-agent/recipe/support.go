package recipe

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/hostports"
)

// safeSysctls are those that cannot affect another pod, and that Kubernetes allows by default.
var safeSysctls = []string{
	"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
	"net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time",
	"net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
}

// Gaps is what a pod asks for and a node cannot give.
type Gaps struct {
	// Refusal, if not empty, says why the pod is not started: it would be wrong or unsafe without.
	Refusal string
	// Warning, if not empty, says what the pod runs without.
	Warning string
}

type findings []string

func (f *findings) when(asked bool, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); asked && !slices.Contains(*f, text) {
		*f = append(*f, text)
	}
}

// Review finds a pod's gaps.
func Review(pod *corev1.Pod) Gaps {
	var refused, ignored findings
	spec := &pod.Spec
	refused.when(spec.HostNetwork, "hostNetwork")
	refused.when(spec.HostPID, "hostPID")
	refused.when(spec.HostIPC, "hostIPC")
	refused.when(!ptr.Deref(spec.HostUsers, true), "hostUsers: false")
	refused.when(spec.RuntimeClassName != nil, "runtimeClassName")
	refused.when(len(spec.ResourceClaims) > 0, "resourceClaims")
	refused.when(spec.OS != nil && spec.OS.Name != corev1.Linux, "an os other than linux")
	for _, name := range slices.Sorted(maps.Keys(Sysctls(pod))) {
		refused.when(!slices.Contains(safeSysctls, name), "the sysctl %s", name)
	}
	ignored.when(len(spec.EphemeralContainers) > 0, "ephemeralContainers")
	ignored.when(spec.Resources != nil && len(spec.Resources.Limits) > 0, "limits on the pod as a whole")
	ignored.when(ptr.Deref(podContext(pod).SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict, "supplementalGroupsPolicy: Strict")
	for _, volume := range spec.Volumes {
		reviewVolume(volume, &refused, &ignored)
	}
	for _, c := range Containers(pod) {
		reviewContainer(pod, c, &refused, &ignored)
	}
	var gaps Gaps
	if len(refused) > 0 {
		gaps.Refusal = "Wherry does not support " + strings.Join(refused, ", ") + "; remove that from the pod to run it"
	}
	if len(ignored) > 0 {
		gaps.Warning = "The pod runs without what Wherry does not support: " + strings.Join(ignored, ", ")
	}
	return gaps
}

func reviewVolume(volume corev1.Volume, refused, ignored *findings) {
	projected, written := projection(volume)
	if dir := volume.EmptyDir; dir != nil {
		refused.when(dir.Medium != "" && dir.Medium != corev1.StorageMediumMemory, "the medium %s (volume %q)", dir.Medium, volume.Name)
		ignored.when(dir.SizeLimit != nil && !dir.SizeLimit.IsZero(), "sizeLimit (volume %q)", volume.Name)
	} else if !written && volume.HostPath == nil && volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
		refused.when(true, "%s (volume %q)", kindOf(volume.VolumeSource), volume.Name)
	}
	for _, source := range projected.Sources {
		refused.when(source.ClusterTrustBundle != nil, "clusterTrustBundle (volume %q)", volume.Name)
		refused.when(source.PodCertificate != nil, "podCertificate (volume %q)", volume.Name)
	}
}

// kindOf returns the name that a manifest has for a volume's source.
func kindOf[S corev1.VolumeSource | corev1.PersistentVolumeSource](source S) string {
	var fields map[string]json.RawMessage
	if text, err := json.Marshal(source); err != nil || json.Unmarshal(text, &fields) != nil {
		return "its source"
	}
	return strings.Join(slices.Sorted(maps.Keys(fields)), " and ")
}

func reviewContainer(pod *corev1.Pod, c corev1.Container, refused, ignored *findings) {
	refuse := func(asked bool, what string) { refused.when(asked, "%s (container %q)", what, c.Name) }
	ignore := func(asked bool, what string) { ignored.when(asked, "%s (container %q)", what, c.Name) }
	security := contextOf(pod, c)
	refuse(security.SeccompProfile.Type == corev1.SeccompProfileTypeLocalhost, "a Localhost seccompProfile")
	refuse(security.AppArmorProfile.Type == corev1.AppArmorProfileTypeLocalhost, "a Localhost appArmorProfile")
	refuse(len(c.VolumeDevices) > 0, "volumeDevices")
	for _, rule := range c.RestartPolicyRules {
		refuse(rule.Action != corev1.ContainerRestartRuleActionRestart, "the restart action "+string(rule.Action))
	}
	ignore(ptr.Deref(security.SELinuxOptions, corev1.SELinuxOptions{}) != corev1.SELinuxOptions{}, "seLinuxOptions")
	ignore(ptr.Deref(security.ProcMount, "") == corev1.UnmaskedProcMount, "procMount: Unmasked")
	for _, port := range c.Ports {
		ignore(hostports.Narrowed(port), "a hostPort with a hostIP")
	}
	for _, mount := range c.VolumeMounts {
		ignore(ptr.Deref(mount.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone, "mountPropagation")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
		ignore(name != corev1.ResourceCPU && name != corev1.ResourceMemory, "a limit on "+string(name))
	}
}
