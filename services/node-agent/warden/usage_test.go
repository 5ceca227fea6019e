package warden

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/volumes"
)

func TestAnImageVolumeCountsInAShortageAndAgainstNoLimit(t *testing.T) {
	const size = 1 << 20
	disk := t.TempDir()
	pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{}}}}}}
	p := &patrol{Warden: &Warden{Files: volumes.Store{Disk: volumes.Folder{Here: disk, OnHost: disk}}}, name: capacity.Disk}
	err := p.Files.Fill(pod, pod.Spec.Volumes[0], "app", func(folder string) error {
		return os.WriteFile(filepath.Join(folder, "file"), make([]byte, size), 0o600)
	})
	if weighed := p.weighOne(t.Context(), pod, true); err != nil || weighed.uses < size || weighed.disk() != 0 {
		t.Errorf("the pod uses %d bytes, and %d count against its limit (%v)", weighed.uses, weighed.disk(), err)
	}
}
