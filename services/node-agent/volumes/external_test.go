package volumes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// sandbox returns one that has the folder of the volume v.
func sandbox(t *testing.T) (root Sandbox, loan string) {
	root = Sandbox{root: t.TempDir()}
	loan = root.loan("v")
	must(t, os.MkdirAll(loan, 0o755))
	must(t, os.Chmod(loan, 0o755))
	return root, loan
}

func modeOf(t *testing.T, name string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(name)
	must(t, err)
	return info.Mode() &^ fs.ModeDir
}

func TestAHostPathHasToBeOfItsType(t *testing.T) {
	root, loan := sandbox(t)
	must(t, os.Mkdir(filepath.Join(loan, "folder"), 0o755))
	for _, c := range []struct {
		kind        corev1.HostPathType
		path, fault string
	}{
		{corev1.HostPathUnset, "/a", ""},
		{corev1.HostPathDirectory, "/a", ""},
		{corev1.HostPathFile, "/a", "hostPath type check failed: /a is not a file"},
		{corev1.HostPathSocket, "/a", "is not a socket file"},
		{corev1.HostPathFileOrCreate, "/a/new", ""},
		{corev1.HostPathFileOrCreate, "/a/folder", "is not a file"},
	} {
		_, err := Store{}.Open(&corev1.Pod{}, Shelf{"v": {recipe.External{Path: c.path, Type: c.kind}, c.path}}, root)
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s as %q: got %v, want %q", c.path, c.kind, err, c.fault)
		}
	}
	if _, err := os.Stat(filepath.Join(loan, "new")); err != nil || modeOf(t, loan) != 0o755 {
		t.Errorf("FileOrCreate made no file (%v), or a host path's mode has changed", err)
	}
}

func TestAVolumeIsHandedToEachPodOnce(t *testing.T) {
	root, loan := sandbox(t)
	store, outside := Store{Disk: Folder{t.TempDir(), "/disk"}}, filepath.Join(t.TempDir(), "outside")
	open := func(uid types.UID, security corev1.PodSecurityContext, readOnly bool) {
		t.Helper()
		pod := &corev1.Pod{Spec: corev1.PodSpec{SecurityContext: &security}}
		pod.UID = uid
		_, err := store.Open(pod, Shelf{"v": {recipe.External{Handle: "h", Owned: true, ReadOnly: readOnly}, "/docker/h"}}, root)
		must(t, err)
	}
	if open("plain", corev1.PodSecurityContext{}, false); modeOf(t, loan) != 0o777 {
		t.Fatal("only root can write to a new volume")
	}
	file := filepath.Join(loan, "deep", "not UTF-8 \xff")
	must(t, os.Mkdir(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(outside, nil, 0o600))
	must(t, os.Symlink(outside, filepath.Join(loan, "link")))
	must(t, os.WriteFile(file, nil, 0o600))
	group := corev1.PodSecurityContext{FSGroup: new(int64(os.Getgid()))}
	lazy := corev1.PodSecurityContext{FSGroup: group.FSGroup, FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)}
	for _, c := range []struct {
		pod      types.UID
		security corev1.PodSecurityContext
		readOnly bool
		want     fs.FileMode
	}{
		{"reader", group, true, 0o600}, {"first", lazy, false, 0o660}, {"first", group, false, 0o600}, {"second", lazy, false, 0o600}, {"third", group, false, 0o660},
	} {
		must(t, os.Chmod(file, 0o600))
		if open(c.pod, c.security, c.readOnly); modeOf(t, file) != c.want {
			t.Errorf("after the pod %s, a file has the mode %v, want %v", c.pod, modeOf(t, file), c.want)
		}
	}
	if modeOf(t, filepath.Dir(file)) != groupsFolder || modeOf(t, outside) != 0o600 {
		t.Errorf("a folder has the mode %v, and the target of a link %v", modeOf(t, filepath.Dir(file)), modeOf(t, outside))
	}
}

func TestAnExternalVolumeIsMountedFromTheHostAndOutlivesItsPod(t *testing.T) {
	root, loan := sandbox(t)
	store, pod := Store{Disk: Folder{t.TempDir(), "/disk"}, Memory: Folder{t.TempDir(), "/memory"}}, &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v"}}}}
	pod.UID = "uid"
	opened, err := store.Open(pod, Shelf{"v": {recipe.External{Handle: "h", ReadOnly: true}, "/docker/h"}}, root)
	must(t, err)
	mounts, err := store.Mounts(pod, corev1.Container{VolumeMounts: []corev1.VolumeMount{{Name: "v", MountPath: "/data"}}}, engine.Life{Name: "app"}, nil, opened)
	if must(t, err); mounts[0] != (engine.Mount{Source: "/docker/h", Target: "/data", ReadOnly: true}) {
		t.Errorf("mounts: %+v", mounts)
	}
	must(t, os.MkdirAll(filepath.Join(loan, "a/b"), 0o755))
	must(t, store.Remove(pod.UID))
	_, err = os.Stat(filepath.Join(loan, "a/b"))
	must(t, err)
}

func TestASandboxWithoutAFolderOfMountsIsTooOldForASubPath(t *testing.T) {
	root, _ := sandbox(t)
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Volumes:    []corev1.Volume{{Name: "v"}},
		Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v", SubPath: "a"}}}},
	}}
	if _, err := (Store{}).Open(pod, nil, root); !errors.Is(err, ErrOldSandbox) {
		t.Errorf("got %v", err)
	}
	must(t, os.Mkdir(root.loan(mountsLoan), 0o700))
	_, err := Store{}.Open(pod, nil, root)
	must(t, err)
}
