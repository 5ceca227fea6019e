package kinds

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/dockervolume"
)

// gap is a kind, or a field of one, that Wherry stores and does not act on.
type gap struct {
	kind string
	// field is empty where the gap is the whole kind.
	field  string
	effect string
	// used reports whether an object has the field. It is nil where the gap is the whole kind.
	used func(Object) bool
}

// The effects that several gaps share.
const (
	noDevices     = "No devices are allocated."
	noFlowControl = "Requests are not queued by priority."
	notStarted    = "The pod is not started."
)

// gaps is all that has no effect. docs/compatibility.md has the same table, and a test compares them.
var gaps = slices.Concat(
	wholeKinds("A pod that names it is not started.", "RuntimeClass"),
	wholeKinds("Services get their addresses from one fixed range, which the ServiceCIDR kubernetes shows.", "IPAddress", "ServiceCIDR"),
	wholeKinds("No node runs a CSI driver.", "VolumeAttributesClass", "CSINode", "CSIStorageCapacity"),
	wholeKinds(noDevices, "DeviceClass", "DeviceTaintRule", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"),
	wholeKinds(noFlowControl, "FlowSchema", "PriorityLevelConfiguration"),
	wholeKinds("No object is written again.", "StorageVersionMigration"),
	[]gap{
		inService("loadBalancerIP", "The ports open on the host's address.", func(s *corev1.ServiceSpec) bool { return s.LoadBalancerIP != "" }),
		inService("loadBalancerSourceRanges", "They are not enforced, so the ports open only on a loopback address.", func(s *corev1.ServiceSpec) bool {
			return len(s.LoadBalancerSourceRanges) > 0
		}),
		inService("ports[].protocol", "SCTP is not carried.", func(s *corev1.ServiceSpec) bool {
			return slices.ContainsFunc(s.Ports, func(p corev1.ServicePort) bool { return p.Protocol == corev1.ProtocolSCTP })
		}),
		inPersistent("", "With a source other than hostPath, local and a Docker volume, a pod that uses it is not started.", func(v *corev1.PersistentVolume) bool {
			return v.Spec.HostPath == nil && v.Spec.Local == nil && dockervolume.Handle(v) == ""
		}),
		inPersistent(".volumeMode", "With Block, a pod that uses it is not started.", func(v *corev1.PersistentVolume) bool {
			return is(v.Spec.VolumeMode, corev1.PersistentVolumeBlock)
		}),
		inPersistent(".mountOptions", "It is mounted without them.", func(v *corev1.PersistentVolume) bool { return len(v.Spec.MountOptions) > 0 }),
	},
	podGaps,
)

func wholeKinds(effect string, kinds ...string) []gap {
	var whole []gap
	for _, kind := range kinds {
		whole = append(whole, gap{kind: kind, effect: effect})
	}
	return whole
}

func inService(field, effect string, used func(*corev1.ServiceSpec) bool) gap {
	return gap{"Service", "spec." + field, effect, func(o Object) bool { return used(&o.(*corev1.Service).Spec) }}
}

func inPersistent(field, effect string, used func(*corev1.PersistentVolume) bool) gap {
	return gap{"PersistentVolume", "spec" + field, effect, func(o Object) bool { return used(o.(*corev1.PersistentVolume)) }}
}

func is[V comparable](field *V, value V) bool { return field != nil && *field == value }

// gapWarnings returns a warning for each gap that an object of a kind meets.
func gapWarnings(kind string, object Object) []string {
	var warnings []string
	for _, g := range gaps {
		switch {
		case g.kind != kind:
		case g.used == nil:
			warnings = append(warnings, fmt.Sprintf("Wherry stores this %s and does not act on it. %s", kind, g.effect))
		case g.used(object):
			warnings = append(warnings, fmt.Sprintf("%s: Wherry does not support this. %s", g.field, g.effect))
		}
	}
	template, path := templateOf(object)
	if template == nil {
		return warnings
	}
	for _, warning := range gapWarnings("Pod", &corev1.Pod{Spec: template.Spec}) {
		warnings = append(warnings, path+warning)
	}
	return warnings
}

// templateOf returns a workload's pod template and the path to it, or nil.
func templateOf(object Object) (*corev1.PodTemplateSpec, string) {
	const path = "spec.template."
	switch workload := object.(type) {
	case *appsv1.Deployment:
		return &workload.Spec.Template, path
	case *appsv1.ReplicaSet:
		return &workload.Spec.Template, path
	case *appsv1.StatefulSet:
		return &workload.Spec.Template, path
	case *appsv1.DaemonSet:
		return &workload.Spec.Template, path
	case *corev1.ReplicationController:
		return workload.Spec.Template, path
	case *batchv1.Job:
		return &workload.Spec.Template, path
	case *batchv1.CronJob:
		return &workload.Spec.JobTemplate.Spec.Template, "spec.jobTemplate." + path
	}
	return nil, ""
}
