package volumes

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// linkedVolume has links that stay inside and links that lead to outside, which has a file.
func linkedVolume(t *testing.T) (dir, outside string) {
	dir, outside = filepath.Join(t.TempDir(), "v"), t.TempDir()
	must(t, makeVolume(dir, nil))
	must(t, os.WriteFile(filepath.Join(outside, "file"), []byte("outside"), 0o600))
	for link, target := range map[string]string{"absolute": outside, "up": "..", "inside": "made", "twice": "inside/deep/..", "loop": "loop"} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	return dir, outside
}

func leadsTo(t *testing.T, file *os.File, name string) bool {
	t.Helper()
	opened, err := file.Stat()
	must(t, err)
	named, err := os.Lstat(name)
	must(t, err)
	return os.SameFile(opened, named)
}

func TestSubPathStaysInItsVolume(t *testing.T) {
	dir, _ := linkedVolume(t)
	for _, c := range [][2]string{
		{"made/deep", "made/deep"}, {"inside/deep/", "made/deep"}, {"inside", "made"}, {"twice", "made"},
		{"absolute", ""}, {"absolute/file", ""}, {"up", ""}, {"up/new", ""}, {"../v2", ""}, {"loop", ""},
	} {
		file, err := openSubPath(dir, c[0])
		if (err == nil) != (c[1] != "") || err == nil && !leadsTo(t, file, filepath.Join(dir, c[1])) {
			t.Errorf("%s does not lead to %q (%v)", c[0], c[1], err)
		}
		if err == nil {
			must(t, file.Close())
		}
	}
	if mode := modeOf(t, filepath.Join(dir, "made/deep")); mode != 0o777 {
		t.Errorf("a container that is not root could not write to its subPath: %v", mode)
	}
}

func TestALinkInPlaceOfAnOpenedFolderDivertsNothing(t *testing.T) {
	dir, outside := linkedVolume(t)
	file, err := openSubPath(dir, "sub")
	must(t, err)
	defer file.Close()
	must(t, os.Rename(filepath.Join(dir, "sub"), filepath.Join(dir, "moved")))
	must(t, os.Symlink(outside, filepath.Join(dir, "sub")))
	must(t, give(file, os.Getgid()))
	if !leadsTo(t, file, filepath.Join(dir, "moved")) || modeOf(t, filepath.Join(outside, "file")) != 0o600 {
		t.Error("the link was followed")
	}
}

func TestOnlyAVolumesOwnSmallFilesAreRead(t *testing.T) {
	dir, _ := linkedVolume(t)
	must(t, os.WriteFile(filepath.Join(dir, "made"), []byte("text"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "large"), make([]byte, maxFile+1), 0o600))
	must(t, unix.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for name, want := range map[string]string{"made": "text", "inside": "text", "absolute/file": "", "pipe": "", "large": "", ".": ""} {
		if got, err := readBeneath(dir, name); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %.20q and %v", name, got, err)
		}
	}
}

func TestRemovingAPodNeverDescendsIntoAMount(t *testing.T) {
	store := Store{Disk: Folder{t.TempDir(), "/disk"}, Memory: Folder{t.TempDir(), "/memory"}}
	data := store.mountsFolder("uid").Join(pinsOf("app")+"0", "data").Here
	must(t, os.MkdirAll(data, 0o700))
	if err := store.Remove("uid"); err == nil {
		t.Error("a mount point that is not empty was taken for removed")
	}
	_, err := os.Stat(data)
	must(t, err)
}
