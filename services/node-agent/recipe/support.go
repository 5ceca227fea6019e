package recipe

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// safeSysctls are those that cannot affect another pod, and that Kubernetes allows by default.
var safeSysctls = []string{
	"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
	"net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time",
	"net.ipv4.tcp_notsent_lowat", "net.ipv4.tcp_rmem", "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
}

type findings []string

func (f *findings) when(asked bool, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); asked && !slices.Contains(*f, text) {
		*f = append(*f, text)
	}
}

// Refusal says why a pod is not started, if it asks for what no node can give. It would be wrong
// or unsafe without.
func Refusal(pod *corev1.Pod) string {
	var refused findings
	spec := &pod.Spec
	refused.when(!ptr.Deref(spec.HostUsers, true), "hostUsers: false")
	refused.when(spec.RuntimeClassName != nil, "runtimeClassName")
	refused.when(len(spec.ResourceClaims) > 0, "resourceClaims")
	refused.when(spec.OS != nil && spec.OS.Name != corev1.Linux, "an os other than linux")
	for _, name := range slices.Sorted(maps.Keys(Sysctls(pod))) {
		refused.when(!slices.Contains(safeSysctls, name), "the sysctl %s", name)
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		refused.when(budgetOf(pod, name).tooSmall(), "a limit on the pod's %s that leaves one of its containers none", name)
	}
	for _, volume := range spec.Volumes {
		reviewVolume(volume, &refused)
	}
	// What an ephemeral container asks for must not keep the pod's own from starting.
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		refused.when(len(c.VolumeDevices) > 0, "volumeDevices (container %q)", c.Name)
	}
	if len(refused) == 0 {
		return ""
	}
	return "Wherry does not support " + strings.Join(refused, ", ") + "; remove that from the pod to run it"
}

func reviewVolume(volume corev1.Volume, refused *findings) {
	_, written := projection(volume)
	if dir := volume.EmptyDir; dir != nil {
		refused.when(dir.Medium != "" && dir.Medium != corev1.StorageMediumMemory, "the medium %s (volume %q)", dir.Medium, volume.Name)
	} else if !written && volume.Image == nil && volume.HostPath == nil && volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
		refused.when(true, "%s (volume %q)", kindOf(volume.VolumeSource), volume.Name)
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
