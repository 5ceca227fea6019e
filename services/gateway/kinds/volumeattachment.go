package kinds

import (
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/podspec"
)

// VolumeAttachment asks a driver to attach a volume to a node.
var VolumeAttachment = define(Kind{
	GroupVersionKind: storagev1.SchemeGroupVersion.WithKind("VolumeAttachment"),
	Plural:           "volumeattachments",
	StatusAlone:      true,
	ReturnDeleted:    true,
	VersionRequired:  true,
	Columns: columns{
		nameColumn,
		{Name: "Attacher", Type: "string", Format: "name", Description: "The driver that attaches the volume."},
		text("PV", "The volume."),
		text("Node", "The node."),
		boolean("Attached", "Whether the volume is attached."),
		ageColumn,
	},
}, rules[storagev1.VolumeAttachment]{
	list: &storagev1.VolumeAttachmentList{},
	defaults: func(a *storagev1.VolumeAttachment) {
		if spec := a.Spec.Source.InlineVolumeSpec; spec != nil {
			podspec.DefaultPersistent(spec)
		}
	},
	prepare: func(a, old *storagev1.VolumeAttachment) {
		a.Status = ptr.Deref(old, storagev1.VolumeAttachment{}).Status
	},
	validate: validateAttachment,
	parts: map[string]part[storagev1.VolumeAttachment]{
		"status": {func(a, old *storagev1.VolumeAttachment) { a.Spec = old.Spec }, func(at check.Field, a, _ *storagev1.VolumeAttachment) {
			if bytesIn(a.Status.AttachmentMetadata) > maxParametersBytes {
				at.Child("status", "attachmentMetadata").TooLong(maxParametersBytes)
			}
			validateVolumeError(at.Child("status", "attachError"), a.Status.AttachError)
			validateVolumeError(at.Child("status", "detachError"), a.Status.DetachError)
		}},
	},
	cells: func(a *storagev1.VolumeAttachment) []any {
		return []any{a.Name, a.Spec.Attacher, ptr.Deref(a.Spec.Source.PersistentVolumeName, ""), a.Spec.NodeName, a.Status.Attached, age(a)}
	},
})

func validateAttachment(at check.Field, a, old *storagev1.VolumeAttachment) {
	at, source := at.Child("spec"), a.Spec.Source
	at.Child("attacher").DriverName(a.Spec.Attacher)
	at.Child("nodeName").DNSSubdomain(a.Spec.NodeName)
	if old != nil {
		at.Immutable(a.Spec, old.Spec)
	}
	at, name := at.Child("source"), source.PersistentVolumeName
	switch inline := source.InlineVolumeSpec; {
	case name == nil && inline == nil:
		at.Required("needs persistentVolumeName or inlineVolumeSpec")
	case name != nil && inline != nil:
		at.Forbidden("persistentVolumeName and inlineVolumeSpec exclude each other")
	case inline != nil:
		podspec.ValidateAttached(at.Child("inlineVolumeSpec"), inline)
	default:
		at.Child("persistentVolumeName").Present(*name)
	}
	if name != nil {
		at.Child("persistentVolumeName").DNSSubdomain(*name)
	}
}

const maxVolumeError = 1024

func validateVolumeError(at check.Field, failure *storagev1.VolumeError) {
	if failure != nil {
		at.Child("message").Fits(failure.Message, maxVolumeError)
		check.NotNegative(at.Child("errorCode"), failure.ErrorCode)
	}
}
