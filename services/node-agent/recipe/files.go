package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// File is one file of a volume.
type File struct {
	Data []byte
	Mode fs.FileMode
	// Owner is root's 0 unless the file is for one user alone.
	Owner int64
}

// Files is a volume's content, by path.
type Files map[string]File

// projection sees every volume whose content the agent writes as a projected one.
func projection(volume corev1.Volume) (corev1.ProjectedVolumeSource, bool) {
	one := func(mode *int32, source corev1.VolumeProjection) (corev1.ProjectedVolumeSource, bool) {
		return corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}, true
	}
	switch {
	case volume.Projected != nil:
		return *volume.Projected, true
	case volume.ConfigMap != nil:
		v := volume.ConfigMap
		return one(v.DefaultMode, corev1.VolumeProjection{
			ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: v.LocalObjectReference, Items: v.Items, Optional: v.Optional},
		})
	case volume.Secret != nil:
		v := volume.Secret
		return one(v.DefaultMode, corev1.VolumeProjection{
			Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: v.SecretName}, Items: v.Items, Optional: v.Optional},
		})
	case volume.DownwardAPI != nil:
		v := volume.DownwardAPI
		return one(v.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.Items}})
	}
	return corev1.ProjectedVolumeSource{}, false
}

// Written reports whether the agent writes a volume's content, which containers may then only read.
func Written(volume corev1.Volume) bool {
	_, written := projection(volume)
	return written
}

// InMemory reports whether a volume must stay off the disk.
func InMemory(volume corev1.Volume) bool {
	projected, _ := projection(volume)
	return volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumMemory ||
		slices.ContainsFunc(projected.Sources, func(s corev1.VolumeProjection) bool {
			return s.Secret != nil || s.ServiceAccountToken != nil || s.PodCertificate != nil
		})
}

// TokenFile is where a pod wants a token of its ServiceAccount, or a certificate.
type TokenFile struct{ Volume, Path string }

// ErrNoToken says that a volume cannot be written until the gateway has issued its token.
var ErrNoToken = errors.New("the token has not been issued yet")

// TokenFiles returns all of a pod's.
func TokenFiles(pod *corev1.Pod) (files []TokenFile) {
	for _, volume := range pod.Spec.Volumes {
		projected, _ := projection(volume)
		for _, source := range projected.Sources {
			if token := source.ServiceAccountToken; token != nil {
				files = append(files, TokenFile{volume.Name, token.Path})
			}
		}
	}
	return files
}

// Content returns the files of a Written volume.
func Content(pod *corev1.Pod, volume corev1.Volume, sources Sources) (Files, error) {
	projected, _ := projection(volume)
	c := content{Files{}, ptr.Deref(projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)}
	for _, source := range projected.Sources {
		var data map[string][]byte
		var err error
		switch {
		case source.ConfigMap != nil:
			if data, err = sources.configMap(source.ConfigMap.Name, source.ConfigMap.Optional, true); err == nil {
				err = c.addKeys(data, source.ConfigMap.Items, source.ConfigMap.Optional, "configmap references non-existent config key")
			}
		case source.Secret != nil:
			if data, err = sources.secret(source.Secret.Name, source.Secret.Optional); err == nil {
				err = c.addKeys(data, source.Secret.Items, source.Secret.Optional, "references non-existent secret key")
			}
		case source.DownwardAPI != nil:
			err = c.addFields(pod, source.DownwardAPI.Items, sources.Allocatable)
		case source.ServiceAccountToken != nil:
			file := TokenFile{volume.Name, source.ServiceAccountToken.Path}
			if c.addPrivate(pod, file.Path, sources.Tokens[file]); sources.Tokens[file] == "" {
				err = ErrNoToken
			}
		case source.PodCertificate != nil:
			err = c.addCertificate(pod, source.PodCertificate, sources.Tokens[certificateFile(volume, source.PodCertificate)])
		case source.ClusterTrustBundle != nil:
			err = c.addTrust(source.ClusterTrustBundle, sources.TrustBundles)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.files, nil
}

type content struct {
	files       Files
	defaultMode int32
}

func (c content) add(name string, data []byte, mode *int32) {
	c.files[path.Clean(name)] = File{Data: data, Mode: fs.FileMode(ptr.Deref(mode, c.defaultMode)).Perm()}
}

// addPrivate keeps a credential from other users, where the pod says who its containers are.
func (c content) addPrivate(pod *corev1.Pod, name, text string) {
	if user := soleUser(pod); user != nil || FSGroup(pod) != nil {
		c.files[path.Clean(name)] = File{Data: []byte(text), Mode: 0o600, Owner: ptr.Deref(user, 0)}
	} else {
		c.add(name, []byte(text), nil)
	}
}

func (c content) addKeys(data map[string][]byte, items []corev1.KeyToPath, optional *bool, complaint string) error {
	if len(items) == 0 {
		for key, value := range data {
			c.add(key, value, nil)
		}
	}
	for _, item := range items {
		if value, ok := data[item.Key]; ok {
			c.add(item.Path, value, item.Mode)
		} else if !ptr.Deref(optional, false) {
			return fmt.Errorf("%s: %s", complaint, item.Key)
		}
	}
	return nil
}

func (c content) addFields(pod *corev1.Pod, items []corev1.DownwardAPIVolumeFile, allocatable corev1.ResourceList) (err error) {
	for _, item := range items {
		var value string
		if item.FieldRef != nil {
			value, err = podField(pod, item.FieldRef.FieldPath)
		} else if item.ResourceFieldRef != nil {
			value, err = resourceField(pod, "", item.ResourceFieldRef, allocatable)
		}
		if err != nil {
			return err
		}
		c.add(item.Path, []byte(value), item.Mode)
	}
	return nil
}
