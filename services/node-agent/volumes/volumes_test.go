package volumes

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAVolumeShowsExactlyItsLatestFiles(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	names := []string{"a", "b", ".c", "d/e", "d/f/g"}
	for range 60 {
		files, tops := recipe.Files{}, map[string]bool{}
		for _, name := range names {
			if random.IntN(2) == 0 {
				files[name] = recipe.File{Data: []byte{byte(random.IntN(2))}, Mode: []fs.FileMode{0o400, 0o666}[random.IntN(2)]}
				tops[strings.Split(name, "/")[0]] = true
			}
		}
		must(t, project(dir, files, nil))
		for _, name := range names {
			want, wanted := files[name]
			data, _ := os.ReadFile(filepath.Join(dir, name))
			if info, err := os.Stat(filepath.Join(dir, name)); wanted != (err == nil) || wanted && (info.Mode() != want.Mode || string(data) != string(want.Data)) {
				t.Fatalf("%s holds %q (%v), want %v", name, data, err, want)
			}
		}
		if entries, _ := os.ReadDir(dir); len(entries) != len(tops)+2 {
			t.Fatalf("%v are there for %v", entries, files)
		}
	}
}

func TestSecretsStayInMemoryAndGoWithTheirPod(t *testing.T) {
	store := Store{Disk: Folder{t.TempDir(), "/disk"}, Memory: Folder{t.TempDir(), "/memory"}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{
		{Name: "keys", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}},
		{Name: "work", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}}}
	pod.UID = "uid"
	if failures := store.Sync(pod, recipe.Sources{}); len(failures) != 1 || failures[0].Error() != `MountVolume.SetUp failed for volume "keys" : secret "keys" not found` {
		t.Fatalf("without the Secret: %v", failures)
	}
	if failures := store.Sync(pod, recipe.Sources{Secrets: map[string]*corev1.Secret{"keys": {}}}); failures != nil {
		t.Fatal(failures)
	}
	c := corev1.Container{VolumeMounts: []corev1.VolumeMount{{Name: "keys", MountPath: "/keys/"}, {Name: "work", MountPath: "/keys/work"}}}
	opened, err := store.Open(pod, nil, Sandbox{})
	must(t, err)
	mounts, err := store.Mounts(pod, c, engine.Life{Name: "app"}, nil, opened)
	must(t, err)
	if mounts[0] != (engine.Mount{Source: "/memory/uid/volumes/keys", Target: "/keys", ReadOnly: true}) || mounts[1] != (engine.Mount{Source: "/disk/uid/volumes/work", Target: "/keys/work"}) {
		t.Errorf("mounts: %+v", mounts)
	}
	_, err = os.Stat(store.Memory.Join("uid/volumes/keys/work").Here)
	must(t, err)
	if must(t, store.Remove("")); len(store.Pods()) == 0 {
		t.Fatal("a pod without a UID took the others' files with it")
	}
	if must(t, store.Remove("uid")); len(store.Pods()) > 0 {
		t.Errorf("files are left: %v", store.Pods())
	}
}

func TestASubPathExprNeedsAValueForEachVariable(t *testing.T) {
	store := Store{Disk: Folder{t.TempDir(), "/disk"}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{}}}}}}
	if failures := store.Sync(pod, recipe.Sources{}); failures != nil {
		t.Fatal(failures)
	}
	env := recipe.Variables{"SET": "a", "EMPTY": "", "UP": ".."}
	for expr, valid := range map[string]bool{"all/$(SET)": true, "all/$(EMPTY)": false, "$(EMPTY)": false, "all/$(UNSET)": false, "all/$(UP)": false} {
		if _, err := store.bind(pod, corev1.VolumeMount{Name: "v", SubPathExpr: expr}, "", env, Opened{}); valid != (err == nil) {
			t.Errorf("%s: %v", expr, err)
		}
	}
}
