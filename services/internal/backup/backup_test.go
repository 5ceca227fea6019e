package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// archiveOf takes entries that read "folder/", "file", "symbolic -> target", "hard => target" or "device!".
func archiveOf(t *testing.T, entries ...string) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Typeflag: tar.TypeReg}
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if name, target, ok := strings.Cut(entry, " => "); ok {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		} else if strings.HasSuffix(entry, "/") {
			header.Typeflag = tar.TypeDir
		} else if strings.HasSuffix(entry, "!") {
			header.Typeflag = tar.TypeChar
		}
		must(t, writer.WriteHeader(header))
	}
	must(t, writer.Close())
	return archive.Bytes()
}

func TestNoArchiveLeadsOutsideItsVolume(t *testing.T) {
	for _, entries := range [][]string{
		{},
		{"volume -> /"},
		{"volume/", "etc/"},
		{"volume/", "/volume/file"},
		{"volume/", "volume/../file"},
		{"volume/", "volume/.."},
		{"volume/", "volume/link -> /etc", "volume/link/file"},
		{"volume/", "volume/a/", "volume/a -> /etc", "volume/a/file"},
		{"volume/", "volume -> /etc"},
		{"volume/", "volume/hard => etc/passwd"},
		{"volume/", "volume/link -> /etc", "volume/hard => volume/link/passwd"},
	} {
		if CopyVolume(io.Discard, bytes.NewReader(archiveOf(t, entries...))) == nil {
			t.Errorf("%q was accepted", entries)
		}
	}
	kept := []string{"volume/", "volume/a/", "volume/a/..file", "volume/\xff", "volume/link -> ../../etc", "volume/hard => volume/a/..file"}
	var copied bytes.Buffer
	must(t, CopyVolume(&copied, bytes.NewReader(archiveOf(t, append(kept, "volume/null!", "volume/same => volume/null!")...))))
	if !bytes.Equal(copied.Bytes(), archiveOf(t, kept...)) {
		t.Error("the copy is not the archive less its devices")
	}
}

func write(path string, volume []byte) error {
	data := Volume{Handle: "a/b"}
	return Write(path, func(add func(string) (io.Writer, error)) error {
		w, err := add(ObjectsEntry)
		if err = errors.Join(err, WriteObjects(w, Header{Volumes: []Volume{data}}, []Record{{"key", []byte("body")}})); err != nil {
			return err
		}
		if w, err = add(data.Entry()); err == nil {
			_, err = w.Write(volume)
		}
		return err
	})
}

func TestEveryTruncationAndEveryAlteredByteIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	must(t, write(path, archiveOf(t, "volume/")))
	file, err := Open(path)
	must(t, err)
	must(t, file.Close())
	if info, _ := os.Stat(path); !file.WithVolumes || file.Records != 1 || info.Mode().Perm() != 0o600 {
		t.Fatalf("got %+v with the mode %s", file, info.Mode())
	}
	whole, err := os.ReadFile(path)
	must(t, err)
	for i := range whole {
		altered := slices.Clone(whole)
		altered[i] ^= 1
		for _, content := range [][]byte{whole[:i], altered, append(slices.Clone(whole), whole[i])} {
			must(t, os.WriteFile(path, content, 0o600))
			if _, err := Open(path); err == nil {
				t.Fatalf("a file of %d bytes, spoilt at %d of %d, was accepted", len(content), i, len(whole))
			}
		}
	}
}

func TestAFailedBackupLeavesTheLastOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	must(t, os.WriteFile(path, []byte("last"), 0o600))
	if write(path, archiveOf(t, "volume/", "elsewhere")) == nil {
		t.Fatal("a backup that cannot be restored was written")
	}
	files, _ := os.ReadDir(filepath.Dir(path))
	if content, _ := os.ReadFile(path); string(content) != "last" || len(files) != 1 {
		t.Errorf("the folder has %v, and the file %q", files, content)
	}
}
