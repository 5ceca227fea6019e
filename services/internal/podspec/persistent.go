package podspec

import (
	"cmp"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// This file checks a PersistentVolume's spec, most of whose sources a pod can also name directly.

// DefaultPersistent fills in what the source of a PersistentVolume leaves out.
func DefaultPersistent(spec *corev1.PersistentVolumeSpec) {
	RoundUp(spec.Capacity)
	if spec.HostPath != nil {
		fillPointer(&spec.HostPath.Type, corev1.HostPathUnset)
	}
	defaultStorageSystem(&corev1.VolumeSource{AzureDisk: spec.AzureDisk})
	if s := spec.ISCSI; s != nil {
		fill(&s.ISCSIInterface, "default")
	}
	if s := spec.RBD; s != nil {
		fill(&s.RBDPool, "rbd")
		fill(&s.RadosUser, "admin")
		fill(&s.Keyring, "/etc/ceph/keyring")
	}
	if s := spec.ScaleIO; s != nil {
		fill(&s.StorageMode, "ThinProvisioned")
		fill(&s.FSType, "xfs")
	}
}

// ValidatePersistent checks the spec of the PersistentVolume that has this name.
func ValidatePersistent(at check.Field, spec *corev1.PersistentVolumeSpec, name string) {
	validatePersistentSpec(at, spec, name)
	capacity := at.Child("capacity")
	capacity.NotEmpty(len(spec.Capacity))
	if _, found := spec.Capacity[corev1.ResourceStorage]; !found || len(spec.Capacity) > 1 {
		capacity.Add(field.NotSupported(capacity.Path(), spec.Capacity, []corev1.ResourceName{corev1.ResourceStorage}))
	}
	for name, amount := range check.Sorted(spec.Capacity) {
		capacity.Key(string(name)).PositiveQuantity(&amount)
	}
	policy := at.Child("persistentVolumeReclaimPolicy")
	check.OneOf(policy, &spec.PersistentVolumeReclaimPolicy,
		corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRecycle, corev1.PersistentVolumeReclaimRetain)
	if spec.HostPath != nil && path.Clean(spec.HostPath.Path) == "/" && spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		policy.Forbidden("recycling would erase the host's root directory")
	}
	switch affinity := spec.NodeAffinity; {
	case affinity == nil:
	case affinity.Required == nil:
		at.Child("nodeAffinity", "required").Required("")
	default:
		ValidateNodeSelector(at.Child("nodeAffinity", "required"), affinity.Required)
	}
	if class := spec.VolumeAttributesClassName; class != nil {
		at.Child("volumeAttributesClassName").Needs(*class, validation.IsDNS1123Subdomain)
		if spec.CSI == nil {
			at.Child("csi").Required("only a CSI volume can have a volumeAttributesClassName")
		}
	}
	at.Child("storageClassName").Optional(spec.StorageClassName, validation.IsDNS1123Subdomain)
	check.OneOf(at.Child("volumeMode"), spec.VolumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
}

// ValidateAttached checks the spec of a volume that exists only within a VolumeAttachment.
func ValidateAttached(at check.Field, spec *corev1.PersistentVolumeSpec) {
	validatePersistentSpec(at, spec, "")
	if spec.CSI == nil {
		at.Child("csi").Required("")
	}
	at.Forbid("has no meaning in an inline volume", map[string]bool{
		"claimRef":                      spec.ClaimRef != nil,
		"capacity":                      len(spec.Capacity) > 0,
		"nodeAffinity":                  spec.NodeAffinity != nil,
		"storageClassName":              spec.StorageClassName != "",
		"persistentVolumeReclaimPolicy": cmp.Or(spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain) != corev1.PersistentVolumeReclaimRetain,
		"volumeMode":                    ptr.Deref(spec.VolumeMode, corev1.PersistentVolumeFilesystem) != corev1.PersistentVolumeFilesystem,
	})
}

func validatePersistentSpec(at check.Field, spec *corev1.PersistentVolumeSpec, name string) {
	ValidateAccessModes(at.Child("accessModes"), spec.AccessModes)
	validatePersistentSource(at, spec)
	if s := spec.ISCSI; s != nil && s.InitiatorName != nil && len(name+":"+s.TargetPortal) > 64 {
		at.Child("iscsi", "targetportal").Invalid(s.TargetPortal, "may have 63 characters at most, together with the volume's name")
	}
}

func validatePersistentSource(at check.Field, v *corev1.PersistentVolumeSpec) {
	c := &choice{at: at}
	option(c, "hostPath", v.HostPath, validateHostPath)
	option(c, "gcePersistentDisk", v.GCEPersistentDisk, func(_ check.Field, s *corev1.GCEPersistentDiskVolumeSource) {
		validateDisk(at.Child("persistentDisk"), "pdName", s.PDName, s.Partition)
	})
	option(c, "awsElasticBlockStore", v.AWSElasticBlockStore, validateAWSDisk)
	option(c, "glusterfs", v.Glusterfs, func(at check.Field, s *corev1.GlusterfsPersistentVolumeSource) {
		validateGlusterfs(at, &corev1.GlusterfsVolumeSource{EndpointsName: s.EndpointsName, Path: s.Path})
		if s.EndpointsNamespace != nil {
			at.Child("endpointsNamespace").DNSLabel(*s.EndpointsNamespace)
		}
	})
	option(c, "flocker", v.Flocker, validateFlocker)
	option(c, "nfs", v.NFS, validateNFS)
	option(c, "rbd", v.RBD, func(at check.Field, s *corev1.RBDPersistentVolumeSource) {
		validateRBD(at, &corev1.RBDVolumeSource{CephMonitors: s.CephMonitors, RBDImage: s.RBDImage})
	})
	option(c, "quobyte", v.Quobyte, validateQuobyte)
	option(c, c.cephName(), v.CephFS, func(at check.Field, s *corev1.CephFSPersistentVolumeSource) {
		at.Child("monitors").NotEmpty(len(s.Monitors))
	})
	option(c, "iscsi", v.ISCSI, validatePersistentISCSI)
	option(c, "cinder", v.Cinder, func(at check.Field, s *corev1.CinderPersistentVolumeSource) {
		at.Child("volumeID").Present(s.VolumeID)
		if ref := s.SecretRef; ref != nil {
			at.Child("secretRef", "name").Present(ref.Name)
			at.Child("secretRef", "namespace").Present(ref.Namespace)
		}
	})
	option(c, "fc", v.FC, validateFibreChannel)
	if s := v.FlexVolume; s != nil { // Kubernetes lets this one follow another source.
		c.chosen = "flexVolume"
		validateFlexVolume(at.Child(c.chosen), &corev1.FlexVolumeSource{Driver: s.Driver, Options: s.Options})
	}
	option(c, "azureFile", v.AzureFile, func(at check.Field, s *corev1.AzureFilePersistentVolumeSource) {
		validateAzureFile(at, &corev1.AzureFileVolumeSource{SecretName: s.SecretName, ShareName: s.ShareName})
		if s.SecretNamespace != nil {
			at.Child("secretNamespace").Present(*s.SecretNamespace)
		}
	})
	option(c, "vsphereVolume", v.VsphereVolume, validateVsphere)
	option(c, "photonPersistentDisk", v.PhotonPersistentDisk, validatePhoton)
	option(c, "portworxVolume", v.PortworxVolume, validatePortworx)
	option(c, "azureDisk", v.AzureDisk, validateAzureDisk)
	option(c, "scaleIO", v.ScaleIO, func(at check.Field, s *corev1.ScaleIOPersistentVolumeSource) {
		validateScaleIO(at, &corev1.ScaleIOVolumeSource{Gateway: s.Gateway, System: s.System, VolumeName: s.VolumeName})
	})
	option(c, "local", v.Local, func(local check.Field, s *corev1.LocalVolumeSource) {
		local.Child("path").Needs(s.Path, noParentSteps)
		if v.NodeAffinity == nil {
			at.Child("nodeAffinity").Required("a local volume must say which node it is on")
		}
	})
	option(c, "storageos", v.StorageOS, func(at check.Field, s *corev1.StorageOSPersistentVolumeSource) {
		validateStorageOS(at, &corev1.StorageOSVolumeSource{VolumeName: s.VolumeName, VolumeNamespace: s.VolumeNamespace})
		if ref := s.SecretRef; ref != nil {
			at.Child("secretRef", "name").Present(ref.Name)
			at.Child("secretRef", "namespace").Present(ref.Namespace)
		}
	})
	option(c, "csi", v.CSI, validatePersistentCSI)
	if c.chosen == "" {
		at.Required("must specify a volume type")
	}
}

func validatePersistentISCSI(at check.Field, s *corev1.ISCSIPersistentVolumeSource) {
	inPod := &corev1.ISCSIVolumeSource{
		TargetPortal: s.TargetPortal, IQN: s.IQN, Lun: s.Lun, InitiatorName: s.InitiatorName,
		DiscoveryCHAPAuth: s.DiscoveryCHAPAuth, SessionCHAPAuth: s.SessionCHAPAuth,
	}
	if s.SecretRef != nil {
		inPod.SecretRef = &corev1.LocalObjectReference{Name: s.SecretRef.Name}
	}
	validateISCSI(at, inPod)
	validateSecretRef(at, inPod.SecretRef)
}

func validatePersistentCSI(at check.Field, s *corev1.CSIPersistentVolumeSource) {
	at.Child("driver").DriverName(s.Driver)
	at.Child("volumeHandle").Present(s.VolumeHandle)
	for name, ref := range present(map[string]*corev1.SecretReference{
		"controllerPublishSecretRef": s.ControllerPublishSecretRef,
		"controllerExpandSecretRef":  s.ControllerExpandSecretRef,
		"nodePublishSecretRef":       s.NodePublishSecretRef,
		"nodeExpandSecretRef":        s.NodeExpandSecretRef,
	}) {
		at.Child(name, "name").Needs(ref.Name, validation.IsDNS1123Subdomain)
		at.Child(name, "namespace").Needs(ref.Namespace, validation.IsDNS1123Label)
	}
}
