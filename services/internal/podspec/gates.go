package podspec

import corev1 "k8s.io/api/core/v1"

// DropGated clears the fields whose feature gates are off by default in Kubernetes 1.37.
func DropGated(spec *corev1.PodSpec) {
	spec.SchedulingGroup = nil    // GenericWorkload
	spec.EvictionResponders = nil // EvictionRequestAPI
	for _, c := range containers(spec) {
		dropGatedInContainer(c)
	}
	for _, volume := range spec.Volumes {
		if s := volume.EmptyDir; s != nil {
			s.Mode = nil // EmptyDirVolumeMode
		}
		dropFileOwners(volume.VolumeSource) // AtomicWriteVolumeUserFields
	}
}

func dropGatedInContainer(c *corev1.Container) {
	for i := range c.VolumeMounts {
		c.VolumeMounts[i].BindMountOptions = nil // VolumeBindMountOptions
	}
	for _, probe := range probes(c) {
		if probe.HTTPGet != nil {
			probe.HTTPGet.Protocol = nil // H2CContainerProbe
		}
		if probe.GRPC != nil {
			probe.GRPC.Mode = nil // GRPCContainerProbeTLS
		}
	}
	for _, hook := range hooks(c) {
		if hook.HTTPGet != nil {
			hook.HTTPGet.Protocol = nil // H2CContainerProbe
		}
	}
	if c.Lifecycle != nil && c.Lifecycle.StopSignal != nil { // ContainerStopSignals
		c.Lifecycle.StopSignal = nil
		if *c.Lifecycle == (corev1.Lifecycle{}) {
			c.Lifecycle = nil
		}
	}
}

func dropFileOwners(v corev1.VolumeSource) {
	if s := v.Secret; s != nil {
		s.DefaultUser = nil
		dropKeyOwners(s.Items)
	}
	if s := v.ConfigMap; s != nil {
		s.DefaultUser = nil
		dropKeyOwners(s.Items)
	}
	if s := v.DownwardAPI; s != nil {
		s.DefaultUser = nil
		dropDownwardOwners(s.Items)
	}
	if s := v.Projected; s != nil {
		s.DefaultUser = nil
		for _, source := range s.Sources {
			dropProjectionOwners(source)
		}
	}
}

func dropProjectionOwners(p corev1.VolumeProjection) {
	if s := p.Secret; s != nil {
		dropKeyOwners(s.Items)
	}
	if s := p.ConfigMap; s != nil {
		dropKeyOwners(s.Items)
	}
	if s := p.DownwardAPI; s != nil {
		dropDownwardOwners(s.Items)
	}
	if s := p.ServiceAccountToken; s != nil {
		s.User = nil
	}
	if s := p.ClusterTrustBundle; s != nil {
		s.User = nil
	}
	if s := p.PodCertificate; s != nil {
		s.User = nil
	}
}

func dropKeyOwners(items []corev1.KeyToPath) {
	for i := range items {
		items[i].User = nil
	}
}

func dropDownwardOwners(items []corev1.DownwardAPIVolumeFile) {
	for i := range items {
		items[i].User = nil
	}
}
