package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	corev1 "k8s.io/api/core/v1"
)

// Fill gives an image volume its files, unless it has them: all of a pod's containers see the same
// ones for as long as it lives. unpack writes them to an empty folder of the engine's host, which
// takes the volume's place only when it is whole.
func (s Store) Fill(pod *corev1.Pod, volume corev1.Volume, container string, unpack func(folder string) error) error {
	whole := s.folder(pod, volume).Here
	if _, err := os.Stat(whole); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Containers start at the same time, and no volume's name has a dot.
	draft := s.folder(pod, volume).Join("..", volume.Name+"."+container)
	err := errors.Join(os.RemoveAll(draft.Here), os.MkdirAll(draft.Here, 0o700), os.Chmod(draft.Here, 0o755))
	if err == nil {
		err = unpack(draft.OnHost)
	}
	if err == nil {
		if err = os.Rename(draft.Here, whole); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return errors.Join(err, os.RemoveAll(draft.Here))
}

// inImage returns the source of a mount of an image volume. Its subPath is never made, since the
// image is all that the volume holds.
func inImage(volume Folder, sub string) (Folder, error) {
	root, err := os.OpenRoot(volume.Here)
	if err != nil {
		return volume, err
	}
	defer root.Close()
	if _, err := root.Stat(sub); err != nil {
		return volume, fmt.Errorf("subPath %q: %w", sub, errors.Unwrap(err))
	}
	return volume.Join(sub), nil
}
