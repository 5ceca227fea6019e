package podspec

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

func (s scope) validateMounts(at check.Field, c *corev1.Container) {
	paths := map[string]bool{}
	for i, mount := range c.VolumeMounts {
		item := at.Index(i)
		item.Child("name").Present(mount.Name)
		if _, found := s.volumes[mount.Name]; !found {
			item.Child("name").NotFound(mount.Name)
		}
		item.Child("mountPath").Present(mount.MountPath)
		if paths[mount.MountPath] {
			item.Child("mountPath").Invalid(mount.MountPath, "must be unique")
		}
		paths[mount.MountPath] = true
		for _, device := range c.VolumeDevices {
			if device.Name == mount.Name {
				item.Child("name").Invalid(mount.Name, "is also in volumeDevices")
			}
			if device.DevicePath == mount.MountPath {
				item.Child("mountPath").Invalid(mount.MountPath, "is also in volumeDevices")
			}
		}
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			item.Child("subPathExpr").Invalid(mount.SubPathExpr, "cannot be set together with subPath")
		}
		// Kubernetes reports the rest without the mount's index.
		at.Child("subPath").Format(mount.SubPath, descending)
		at.Child("subPathExpr").Format(mount.SubPathExpr, descending)
		validatePropagation(at.Child("mountPropagation"), mount.MountPropagation, c)
		validateRecursiveReadOnly(at.Child("recursiveReadOnly"), mount)
	}
}

func validatePropagation(at check.Field, mode *corev1.MountPropagationMode, c *corev1.Container) {
	check.OneOf(at, mode, corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
	if ptr.Deref(mode, "") == corev1.MountPropagationBidirectional && !ptr.Deref(securityOf(c).Privileged, false) {
		at.Forbidden("only a privileged container can propagate mounts to its host")
	}
}

func validateRecursiveReadOnly(at check.Field, mount corev1.VolumeMount) {
	switch mode := ptr.Deref(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled); mode {
	case corev1.RecursiveReadOnlyEnabled, corev1.RecursiveReadOnlyIfPossible:
		if !mount.ReadOnly {
			at.Forbidden("needs readOnly to be true")
		}
		if ptr.Deref(mount.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone {
			at.Forbidden("needs mountPropagation to be None")
		}
	default:
		check.OneOf(at, &mode, corev1.RecursiveReadOnlyDisabled, corev1.RecursiveReadOnlyEnabled, corev1.RecursiveReadOnlyIfPossible)
	}
}

func (s scope) validateDevices(at check.Field, c *corev1.Container) {
	names, paths := map[string]bool{}, map[string]bool{}
	for i, device := range c.VolumeDevices {
		name, devicePath := at.Index(i).Child("name"), at.Index(i).Child("devicePath")
		name.Present(device.Name)
		if volume, found := s.volumes[device.Name]; !found {
			name.NotFound(device.Name)
		} else if volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
			name.Invalid(device.Name, "must name a persistentVolumeClaim or an ephemeral volume")
		}
		devicePath.Needs(device.DevicePath, noParentSteps)
		if names[device.Name] {
			name.Invalid(device.Name, "must be unique")
		}
		if paths[device.DevicePath] {
			devicePath.Invalid(device.DevicePath, "must be unique")
		}
		names[device.Name], paths[device.DevicePath] = true, true
		for _, mount := range c.VolumeMounts {
			if mount.Name == device.Name {
				name.Invalid(device.Name, "is also in volumeMounts")
			}
			if mount.MountPath == device.DevicePath {
				devicePath.Invalid(device.DevicePath, "is also in volumeMounts")
			}
		}
	}
}

func noParentSteps(name string) []string {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return []string{"must not contain '..'"}
	}
	return nil
}

// descending wants a path that cannot leave the directory that it starts in.
func descending(name string) []string {
	if path.IsAbs(name) {
		return append(noParentSteps(name), "must be a relative path")
	}
	return noParentSteps(name)
}

// fileInVolume also keeps clear of the names that a volume uses to swap its files atomically.
func fileInVolume(name string) []string {
	if strings.HasPrefix(name, "..") && !strings.HasPrefix(name, "../") {
		return append(descending(name), "must not start with '..'")
	}
	return descending(name)
}
