// Package volumes keeps the files that the agent gives to pods, in one folder on disk and one in
// memory for each, and makes their claims and host paths fit to be mounted.
package volumes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// Folder is a path as the agent sees it, and as the engine does.
type Folder struct {
	Here, OnHost string
}

// Join returns a path inside the folder.
func (f Folder) Join(parts ...string) Folder {
	rest := filepath.Join(parts...)
	return Folder{filepath.Join(f.Here, rest), filepath.Join(f.OnHost, rest)}
}

// Store holds the files of a node's pods.
type Store struct {
	Disk, Memory Folder
}

func (s Store) folder(pod *corev1.Pod, volume corev1.Volume) Folder {
	if sized(volume) {
		return s.mountsFolder(pod.UID).Join(sizedEntry(volume.Name))
	}
	root := s.Disk
	if recipe.InMemory(volume) {
		root = s.Memory
	}
	return root.Join(string(pod.UID), "volumes", volume.Name)
}

// Sync gives each of a pod's volumes its current content, and returns the failures. A volume that
// fails keeps what it had.
func (s Store) Sync(pod *corev1.Pod, sources recipe.Sources) []error {
	var failures []error
	for _, volume := range pod.Spec.Volumes {
		if err := s.sync(pod, volume, sources); err != nil {
			failures = append(failures, &MountError{volume.Name, err})
		}
	}
	return failures
}

func (s Store) sync(pod *corev1.Pod, volume corev1.Volume, sources recipe.Sources) error {
	if external, ok := sources.External[volume.Name]; ok {
		if external.Problem != "" {
			return errors.New(external.Problem)
		}
		return nil
	}
	if volume.Image != nil {
		return nil
	}
	dir, group := s.folder(pod, volume).Here, recipe.FSGroup(pod)
	if err := makeVolume(dir, group); err != nil || !recipe.Written(volume) {
		return err
	}
	files, err := recipe.Content(pod, volume, sources)
	if err != nil {
		return err
	}
	return project(dir, files, group)
}

// makeVolume leaves a folder that exists alone, because its pod may have changed the mode.
func makeVolume(dir string, group *int64) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if group == nil {
		return os.Chmod(dir, 0o777)
	}
	return errors.Join(os.Chown(dir, -1, int(*group)), os.Chmod(dir, 0o777|fs.ModeSetgid))
}

// Pods returns the pods that have files.
func (s Store) Pods() []types.UID {
	var uids []types.UID
	for _, root := range []Folder{s.Disk, s.Memory} {
		entries, _ := os.ReadDir(root.Here) // There is no folder before the first pod.
		for _, entry := range entries {
			uids = append(uids, types.UID(entry.Name()))
		}
	}
	return uids
}

// Remove deletes all of a pod's files.
func (s Store) Remove(uid types.UID) error { return s.remove(uid, ".") }

// RemoveVolumes deletes the volumes of a pod that has ended, and keeps its termination messages.
func (s Store) RemoveVolumes(uid types.UID) error { return s.remove(uid, "volumes") }

// remove deletes all that a pod has in memory, and a part of what it has on disk.
func (s Store) remove(uid types.UID, onDisk string) error {
	// The name may come from a container's label.
	name := string(uid)
	if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		return nil
	}
	if err := s.unmount(uid, ""); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.Memory.Join(name).Here), os.RemoveAll(s.Disk.Join(name, onDisk).Here))
}

// runFolder holds the files of one run of a container. A pod's last two runs are kept, so three
// folders take turns.
func (s Store) runFolder(uid types.UID, life engine.Life) Folder {
	return s.Disk.Join(string(uid), "containers", life.Name, strconv.Itoa(int(life.Attempt%3)))
}
