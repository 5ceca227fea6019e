package podspec

import corev1 "k8s.io/api/core/v1"

const defaultTokenSeconds = 60 * 60

func defaultVolume(v *corev1.VolumeSource) {
	if *v == (corev1.VolumeSource{}) {
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if s := v.HostPath; s != nil {
		fillPointer(&s.Type, corev1.HostPathUnset)
	}
	if s := v.Secret; s != nil {
		fillPointer(&s.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if s := v.ConfigMap; s != nil {
		fillPointer(&s.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if s := v.DownwardAPI; s != nil {
		fillPointer(&s.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		defaultDownwardFiles(s.Items)
	}
	if s := v.Projected; s != nil {
		defaultProjected(s)
	}
	if s := v.Image; s != nil {
		fill(&s.PullPolicy, pullPolicy(s.Reference))
	}
	if s := v.Ephemeral; s != nil && s.VolumeClaimTemplate != nil {
		DefaultClaimSpec(&s.VolumeClaimTemplate.Spec)
	}
	defaultStorageSystem(v)
}

// DefaultClaimSpec fills in what a claim to a volume leaves out.
func DefaultClaimSpec(claim *corev1.PersistentVolumeClaimSpec) {
	fillPointer(&claim.VolumeMode, corev1.PersistentVolumeFilesystem)
	RoundUp(claim.Resources.Limits, claim.Resources.Requests)
}

func defaultProjected(volume *corev1.ProjectedVolumeSource) {
	fillPointer(&volume.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
	for _, source := range volume.Sources {
		if s := source.DownwardAPI; s != nil {
			defaultDownwardFiles(s.Items)
		}
		if s := source.ServiceAccountToken; s != nil {
			fillPointer(&s.ExpirationSeconds, defaultTokenSeconds)
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

func defaultStorageSystem(v *corev1.VolumeSource) {
	if s := v.ISCSI; s != nil {
		fill(&s.ISCSIInterface, "default")
	}
	if s := v.RBD; s != nil {
		fill(&s.RBDPool, "rbd")
		fill(&s.RadosUser, "admin")
		fill(&s.Keyring, "/etc/ceph/keyring")
	}
	if s := v.AzureDisk; s != nil {
		fillPointer(&s.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		fillPointer(&s.Kind, corev1.AzureSharedBlobDisk)
		fillPointer(&s.FSType, "ext4")
		fillPointer(&s.ReadOnly, false)
	}
	if s := v.ScaleIO; s != nil {
		fill(&s.StorageMode, "ThinProvisioned")
		fill(&s.FSType, "xfs")
	}
}
