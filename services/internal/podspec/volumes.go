package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/internal/check"
)

// validateVolumes returns the valid volumes, which are those that a container can mount.
func validateVolumes(at check.Field, volumes []corev1.Volume, podName string) map[string]corev1.VolumeSource {
	ownClaims := map[string]bool{}
	for _, volume := range volumes {
		if volume.Ephemeral != nil && podName != "" {
			ownClaims[podName+"-"+volume.Name] = true
		}
	}
	valid := map[string]corev1.VolumeSource{}
	for i, volume := range volumes {
		at := at.Index(i)
		if at.Passes(func() {
			validateVolumeSource(at, &volume.VolumeSource)
			at.Child("name").Needs(volume.Name, validation.IsDNS1123Label)
			if _, taken := valid[volume.Name]; taken {
				at.Child("name").Duplicate(volume.Name)
			}
			if volume.Ephemeral != nil && podName != "" && volume.Name != "" {
				at.Child("name").DNSSubdomain(podName + "-" + volume.Name)
			}
		}) {
			valid[volume.Name] = volume.VolumeSource
		}
		if s := volume.PersistentVolumeClaim; s != nil && ownClaims[s.ClaimName] {
			at.Child("persistentVolumeClaim", "claimName").Invalid(s.ClaimName, "is the claim of one of the pod's ephemeral volumes")
		}
	}
	return valid
}

// validateVolumeSource keeps Kubernetes' order and spelling, which decide the path of a fault.
func validateVolumeSource(at check.Field, v *corev1.VolumeSource) {
	source := &choice{at: at}
	option(source, "emptyDir", v.EmptyDir, validateEmptyDir)
	option(source, "hostPath", v.HostPath, validateHostPath)
	option(source, "gitRepo", v.GitRepo, validateGitRepo)
	option(source, "gcePersistentDisk", v.GCEPersistentDisk, func(_ check.Field, s *corev1.GCEPersistentDiskVolumeSource) {
		validateDisk(at.Child("persistentDisk"), "pdName", s.PDName, s.Partition)
	})
	option(source, "awsElasticBlockStore", v.AWSElasticBlockStore, validateAWSDisk)
	option(source, "secret", v.Secret, func(at check.Field, s *corev1.SecretVolumeSource) {
		at.Child("secretName").Present(s.SecretName)
		validateMode(at.Child("defaultMode"), s.DefaultMode)
		validateKeyFiles(at.Child("items"), s.Items)
	})
	option(source, "nfs", v.NFS, validateNFS)
	option(source, "iscsi", v.ISCSI, validateISCSI)
	option(source, "glusterfs", v.Glusterfs, validateGlusterfs)
	option(source, "flocker", v.Flocker, validateFlocker)
	option(source, "persistentVolumeClaim", v.PersistentVolumeClaim, func(at check.Field, s *corev1.PersistentVolumeClaimVolumeSource) {
		at.Child("claimName").Present(s.ClaimName)
	})
	option(source, "rbd", v.RBD, validateRBD)
	option(source, "cinder", v.Cinder, validateCinder)
	option(source, source.cephName(), v.CephFS, validateCephFS)
	option(source, "quobyte", v.Quobyte, validateQuobyte)
	if v.DownwardAPI != nil && source.chosen != "" {
		at.Child("downwarAPI").Forbidden("cannot be set together with " + source.chosen)
	} else {
		option(source, "downwardAPI", v.DownwardAPI, validateDownwardVolume)
	}
	option(source, "fc", v.FC, validateFibreChannel)
	option(source, "flexVolume", v.FlexVolume, validateFlexVolume)
	option(source, "configMap", v.ConfigMap, func(at check.Field, s *corev1.ConfigMapVolumeSource) {
		at.Child("name").Present(s.Name)
		validateMode(at.Child("defaultMode"), s.DefaultMode)
		validateKeyFiles(at.Child("items"), s.Items)
	})
	option(source, "azureFile", v.AzureFile, validateAzureFile)
	option(source, "vsphereVolume", v.VsphereVolume, validateVsphere)
	option(source, "photonPersistentDisk", v.PhotonPersistentDisk, validatePhoton)
	option(source, "portworxVolume", v.PortworxVolume, validatePortworx)
	option(source, "azureDisk", v.AzureDisk, validateAzureDisk)
	option(source, "storageos", v.StorageOS, validateStorageOS)
	option(source, "projected", v.Projected, validateProjected)
	option(source, "scaleIO", v.ScaleIO, validateScaleIO)
	option(source, "csi", v.CSI, validateCSI)
	option(source, "ephemeral", v.Ephemeral, validateEphemeralVolume)
	option(source, "image", v.Image, func(at check.Field, s *corev1.ImageVolumeSource) {
		at.Child("reference").Present(s.Reference)
		validatePullPolicy(at.Child("pullPolicy"), s.PullPolicy)
	})
}

func validateEmptyDir(at check.Field, s *corev1.EmptyDirVolumeSource) {
	if s.SizeLimit != nil && s.SizeLimit.Sign() < 0 {
		at.Child("sizeLimit").Forbidden("must not be negative")
	}
}

func validateHostPath(at check.Field, s *corev1.HostPathVolumeSource) {
	if !at.Child("path").Present(s.Path) {
		return
	}
	at.Child("path").Format(s.Path, noParentSteps)
	check.OneOf(at.Child("type"), s.Type, corev1.HostPathUnset, corev1.HostPathBlockDev, corev1.HostPathCharDev,
		corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket)
}

func validateDownwardVolume(at check.Field, s *corev1.DownwardAPIVolumeSource) {
	validateMode(at.Child("defaultMode"), s.DefaultMode)
	for _, file := range s.Items {
		validateDownwardFile(at, file)
	}
}

func validateKeyFiles(at check.Field, items []corev1.KeyToPath) {
	for i, item := range items {
		at := at.Index(i)
		at.Child("key").Present(item.Key)
		at.Child("path").Needs(item.Path, fileInVolume)
		validateMode(at.Child("mode"), item.Mode)
	}
}

func validateMode(at check.Field, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		at.Invalid(*mode, "must be between 0 and 0777 in octal, which is 511 in JSON")
	}
}
