package podspec

import (
	"net"
	"path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// This file checks the volumes that live on an outside storage system.

func validateDisk(at check.Field, idField, id string, partition int32) {
	at.Child(idField).Present(id)
	check.Between(at.Child("partition"), &partition, 0, 255)
}

func validateGitRepo(at check.Field, s *corev1.GitRepoVolumeSource) {
	at.Child("repository").Present(s.Repository)
	at.Child("directory").Format(s.Directory, descending)
}

func validateNFS(at check.Field, s *corev1.NFSVolumeSource) {
	at.Child("server").Present(s.Server)
	at.Child("path").Present(s.Path)
	if !path.IsAbs(s.Path) {
		at.Child("path").Invalid(s.Path, "must be an absolute path")
	}
}

// iscsiName matches the three forms of RFC 3720 and RFC 3980, as loosely as Kubernetes does.
var iscsiName = regexp.MustCompile(`^(iqn\.\d{4}-\d{2}\.[[:alnum:].-]+:[^,;*&$|\s]+|eui.[[:alnum:]]{16}|naa.[[:alnum:]]{32})$`)

func isISCSIName(name string) []string {
	if iscsiName.MatchString(name) {
		return nil
	}
	return []string{"must be an iqn, eui or naa name, such as iqn.2001-04.com.example:disk"}
}

func validateISCSI(at check.Field, s *corev1.ISCSIVolumeSource) {
	at.Child("targetPortal").Present(s.TargetPortal)
	at.Child("iqn").Needs(s.IQN, isISCSIName)
	check.Between(at.Child("lun"), &s.Lun, 0, 255)
	if (s.DiscoveryCHAPAuth || s.SessionCHAPAuth) && s.SecretRef == nil {
		at.Child("secretRef").Required("CHAP needs a secret")
	}
	if s.InitiatorName != nil {
		at.Child("initiatorname").Format(*s.InitiatorName, isISCSIName)
	}
}

func validateGlusterfs(at check.Field, s *corev1.GlusterfsVolumeSource) {
	at.Child("endpoints").Present(s.EndpointsName)
	at.Child("path").Present(s.Path)
}

func validateFlocker(at check.Field, s *corev1.FlockerVolumeSource) {
	if s.DatasetName == "" && s.DatasetUUID == "" {
		at.Required("needs datasetName or datasetUUID")
	}
	if s.DatasetName != "" && s.DatasetUUID != "" {
		at.Invalid("resource", "datasetName and datasetUUID exclude each other")
	}
	if strings.Contains(s.DatasetName, "/") {
		at.Child("datasetName").Invalid(s.DatasetName, "must not contain '/'")
	}
}

func validateRBD(at check.Field, s *corev1.RBDVolumeSource) {
	at.Child("monitors").NotEmpty(len(s.CephMonitors))
	at.Child("image").Present(s.RBDImage)
}

func validateCinder(at check.Field, s *corev1.CinderVolumeSource) {
	at.Child("volumeID").Present(s.VolumeID)
	validateSecretRef(at, s.SecretRef)
}

func validateCephFS(at check.Field, s *corev1.CephFSVolumeSource) {
	at.Child("monitors").NotEmpty(len(s.Monitors))
}

func validateQuobyte(at check.Field, s *corev1.QuobyteVolumeSource) {
	at.Child("volume").Present(s.Volume)
	if !at.Child("registry").Present(s.Registry) {
		return
	}
	if len(s.Tenant) > 64 {
		at.Child("tenant").Required("must be a UUID, or a name of 64 characters at most")
		return
	}
	for address := range strings.SplitSeq(s.Registry, ",") {
		if _, _, err := net.SplitHostPort(address); err != nil {
			at.Child("registry").Invalid(s.Registry, "must be HOST:PORT, or several with commas between")
		}
	}
}

func validateFibreChannel(at check.Field, s *corev1.FCVolumeSource) {
	if len(s.TargetWWNs) == 0 {
		if len(s.WWIDs) == 0 {
			at.Child("targetWWNs").Required("needs targetWWNs or wwids")
		}
		return
	}
	if len(s.WWIDs) > 0 {
		at.Child("targetWWNs").Invalid(s.TargetWWNs, "cannot be set together with wwids")
	}
	if s.Lun == nil {
		at.Child("lun").Required("targetWWNs need a lun")
	}
	check.Between(at.Child("lun"), s.Lun, 0, 255)
}

func validateFlexVolume(at check.Field, s *corev1.FlexVolumeSource) {
	at.Child("driver").Present(s.Driver)
	for key := range check.Sorted(s.Options) {
		domain, _, _ := strings.Cut(strings.ToLower(key), "/")
		if strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io") {
			at.Child("options").Key(key).Invalid(key, "the domains kubernetes.io and k8s.io are reserved")
		}
	}
}

func validateAzureFile(at check.Field, s *corev1.AzureFileVolumeSource) {
	at.Child("secretName").Present(s.SecretName)
	at.Child("shareName").Present(s.ShareName)
}

func validateAzureDisk(at check.Field, s *corev1.AzureDiskVolumeSource) {
	at.Child("diskName").Present(s.DiskName)
	at.Child("diskURI").Present(s.DataDiskURI)
	check.OneOf(at.Child("cachingMode"), s.CachingMode,
		corev1.AzureDataDiskCachingNone, corev1.AzureDataDiskCachingReadOnly, corev1.AzureDataDiskCachingReadWrite)
	check.OneOf(at.Child("kind"), s.Kind, corev1.AzureDedicatedBlobDisk, corev1.AzureManagedDisk, corev1.AzureSharedBlobDisk)
	prefix := "https://"
	if ptr.Deref(s.Kind, "") == corev1.AzureManagedDisk {
		prefix = "/subscriptions/"
	}
	if !strings.HasPrefix(s.DataDiskURI, prefix) {
		check.OneOf(at.Child("diskURI"), &s.DataDiskURI, prefix+"...")
	}
}

func validateStorageOS(at check.Field, s *corev1.StorageOSVolumeSource) {
	at.Child("volumeName").Needs(s.VolumeName, validation.IsDNS1123Label)
	at.Child("volumeNamespace").Optional(s.VolumeNamespace, validation.IsDNS1123Label)
	validateSecretRef(at, s.SecretRef)
}

func validateScaleIO(at check.Field, s *corev1.ScaleIOVolumeSource) {
	at.Child("gateway").Present(s.Gateway)
	at.Child("system").Present(s.System)
	at.Child("volumeName").Present(s.VolumeName)
}

func validateCSI(at check.Field, s *corev1.CSIVolumeSource) {
	at.Child("driver").DriverName(s.Driver)
	if ref := s.NodePublishSecretRef; ref != nil {
		at.Child("nodePublishSecretRef", "name").Needs(ref.Name, validation.IsDNS1123Subdomain)
	}
}

func validateSecretRef(at check.Field, ref *corev1.LocalObjectReference) {
	if ref != nil {
		at.Child("secretRef", "name").Present(ref.Name)
	}
}

func validateAWSDisk(at check.Field, s *corev1.AWSElasticBlockStoreVolumeSource) {
	validateDisk(at, "volumeID", s.VolumeID, s.Partition)
}

func validateVsphere(at check.Field, s *corev1.VsphereVirtualDiskVolumeSource) {
	at.Child("volumePath").Present(s.VolumePath)
}

func validatePhoton(at check.Field, s *corev1.PhotonPersistentDiskVolumeSource) {
	at.Child("pdID").Present(s.PdID)
}

func validatePortworx(at check.Field, s *corev1.PortworxVolumeSource) {
	at.Child("volumeID").Present(s.VolumeID)
}
