package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/hostports"
)

type (
	podSpec      = corev1.PodSpec
	container    = corev1.Container
	volumeSource = corev1.VolumeSource
)

// podGaps is the part of gaps that is about pods, and so about their templates.
var podGaps = []gap{
	inPod("hostNetwork", notStarted, func(s *podSpec) bool { return s.HostNetwork }),
	inPod("hostPID", notStarted, func(s *podSpec) bool { return s.HostPID }),
	inPod("hostIPC", notStarted, func(s *podSpec) bool { return s.HostIPC }),
	inPod("hostUsers", notStarted, func(s *podSpec) bool { return is(s.HostUsers, false) }),
	inPod("runtimeClassName", notStarted, func(s *podSpec) bool { return s.RuntimeClassName != nil }),
	inPod("resourceClaims", notStarted, func(s *podSpec) bool { return len(s.ResourceClaims) > 0 }),
	inPod("os", "Only a Linux pod is started.", func(s *podSpec) bool { return s.OS != nil && s.OS.Name != corev1.Linux }),
	inPod("ephemeralContainers", runsWithout, func(s *podSpec) bool { return len(s.EphemeralContainers) > 0 }),
	inPod("resources.limits", runsWithout, func(s *podSpec) bool { return s.Resources != nil && len(s.Resources.Limits) > 0 }),
	inPod("securityContext.supplementalGroupsPolicy", "The image's groups are kept.", func(s *podSpec) bool {
		return s.SecurityContext != nil && is(s.SecurityContext.SupplementalGroupsPolicy, corev1.SupplementalGroupsPolicyStrict)
	}),
	inSecurity("seLinuxOptions", runsWithout, func(s corev1.SecurityContext) bool {
		return s.SELinuxOptions != nil && *s.SELinuxOptions != corev1.SELinuxOptions{}
	}),
	inSecurity("seccompProfile.localhostProfile", notStarted, func(s corev1.SecurityContext) bool {
		return s.SeccompProfile != nil && s.SeccompProfile.Type == corev1.SeccompProfileTypeLocalhost
	}),
	inSecurity("appArmorProfile.localhostProfile", notStarted, func(s corev1.SecurityContext) bool {
		return s.AppArmorProfile != nil && s.AppArmorProfile.Type == corev1.AppArmorProfileTypeLocalhost
	}),
	inSecurity("procMount", runsWithout, func(s corev1.SecurityContext) bool { return is(s.ProcMount, corev1.UnmaskedProcMount) }),

	inContainer("ports[].hostIP", "With an address other than 0.0.0.0, the hostPort is not opened.", func(c container) bool {
		return slices.ContainsFunc(c.Ports, hostports.Narrowed)
	}),
	inContainer("resources.limits", "Only those of cpu and memory are enforced.", func(c container) bool {
		_, cpu := c.Resources.Limits[corev1.ResourceCPU]
		_, memory := c.Resources.Limits[corev1.ResourceMemory]
		return len(c.Resources.Limits) > check.Count(cpu, memory)
	}),
	inContainer("resizePolicy", "A running container is not resized.", func(c container) bool { return len(c.ResizePolicy) > 0 }),
	inContainer("restartPolicyRules[].action", "With RestartAllContainers, the pod is not started.", func(c container) bool {
		return slices.ContainsFunc(c.RestartPolicyRules, func(r corev1.ContainerRestartRule) bool {
			return r.Action != corev1.ContainerRestartRuleActionRestart
		})
	}),
	inContainer("env[].valueFrom.fileKeyRef", "The container is not started.", func(c container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.FileKeyRef != nil })
	}),
	inContainer("volumeDevices", notStarted, func(c container) bool { return len(c.VolumeDevices) > 0 }),
	inContainer("volumeMounts[].mountPropagation", runsWithout, func(c container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.MountPropagation != nil && *m.MountPropagation != corev1.MountPropagationNone
		})
	}),

	inVolume("", "With a source other than emptyDir, configMap, secret, downwardAPI, projected, hostPath, persistentVolumeClaim and ephemeral, the pod is not started.", func(v volumeSource) bool {
		return v.EmptyDir == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.Projected == nil &&
			v.HostPath == nil && v.PersistentVolumeClaim == nil && v.Ephemeral == nil
	}),
	inVolume(".emptyDir.medium", "With a medium other than Memory, the pod is not started.", func(v volumeSource) bool {
		return v.EmptyDir != nil && v.EmptyDir.Medium != "" && v.EmptyDir.Medium != corev1.StorageMediumMemory
	}),
	inVolume(".emptyDir.sizeLimit", runsWithout, func(v volumeSource) bool {
		return v.EmptyDir != nil && v.EmptyDir.SizeLimit != nil && !v.EmptyDir.SizeLimit.IsZero()
	}),
	inProjection("clusterTrustBundle", notStarted, func(p corev1.VolumeProjection) bool { return p.ClusterTrustBundle != nil }),
	inProjection("podCertificate", notStarted, func(p corev1.VolumeProjection) bool { return p.PodCertificate != nil }),
}

func inPod(field, effect string, used func(*podSpec) bool) gap {
	return gap{"Pod", "spec." + field, effect, func(o Object) bool { return used(&o.(*corev1.Pod).Spec) }}
}

func inContainer(field, effect string, used func(container) bool) gap {
	return inPod("containers[]."+field, effect, func(s *podSpec) bool {
		return slices.ContainsFunc(s.Containers, used) || slices.ContainsFunc(s.InitContainers, used)
	})
}

// inSecurity also looks at what the containers inherit from their pod.
func inSecurity(field, effect string, used func(corev1.SecurityContext) bool) gap {
	own := inContainer("securityContext."+field, effect, func(c container) bool { return c.SecurityContext != nil && used(*c.SecurityContext) })
	return gap{own.kind, own.field, effect, func(o Object) bool {
		pod := o.(*corev1.Pod).Spec.SecurityContext
		return own.used(o) || pod != nil && used(corev1.SecurityContext{
			SELinuxOptions: pod.SELinuxOptions, SeccompProfile: pod.SeccompProfile, AppArmorProfile: pod.AppArmorProfile,
		})
	}}
}

func inVolume(field, effect string, used func(volumeSource) bool) gap {
	return inPod("volumes[]"+field, effect, func(s *podSpec) bool {
		return slices.ContainsFunc(s.Volumes, func(v corev1.Volume) bool { return used(v.VolumeSource) })
	})
}

func inProjection(field, effect string, used func(corev1.VolumeProjection) bool) gap {
	return inVolume(".projected.sources[]."+field, effect, func(v volumeSource) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, used)
	})
}
