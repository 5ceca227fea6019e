package volumes

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAnImageVolumeIsFilledWholeAndOnce(t *testing.T) {
	disk := t.TempDir()
	store, volume := Store{Disk: Folder{disk, disk}}, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}
	writing := func(name string, then func() error) func(string) error {
		return func(folder string) error {
			return errors.Join(os.WriteFile(filepath.Join(folder, name), nil, 0o600), os.Symlink("/", filepath.Join(folder, "out")), then())
		}
	}
	broken := errors.New("the engine has gone")
	if err := store.Fill(pod, volume, "a", writing("half", func() error { return broken })); !errors.Is(err, broken) {
		t.Fatalf("a copy that broke off: %v", err)
	}
	must(t, store.Fill(pod, volume, "a", writing("slow", func() error {
		return store.Fill(pod, volume, "b", writing("quick", func() error { return nil }))
	})))
	must(t, store.Fill(pod, volume, "c", func(string) error { return broken }))

	folder := store.folder(pod, volume)
	for sub, wanted := range map[string]bool{"quick": true, "half": false, "slow": false, "out/etc": false} {
		if _, err := inImage(folder, sub); (err == nil) != wanted {
			t.Errorf("the subPath %s: %v", sub, err)
		}
	}
	if entries, _ := os.ReadDir(filepath.Dir(folder.Here)); len(entries) != 1 {
		t.Errorf("drafts are left: %v", entries)
	}
}
