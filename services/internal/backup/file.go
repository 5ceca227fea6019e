package backup

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A file is a zip archive whose comment, and so whose last bytes, is the seal: a SHA-256 of all before it.
const (
	sealPrefix = "wherry backup sha256:"
	sealBytes  = int64(len(sealPrefix) + 2*sha256.Size)

	// ObjectsEntry holds the stream of objects.
	ObjectsEntry = "objects.jsonl"
)

// Entry returns the name that a volume's archive has in a file.
func (v Volume) Entry() string { return "volumes/" + url.PathEscape(v.Handle) + ".tar" }

func sealOf(content io.ReaderAt, size int64) ([]byte, error) {
	digest := sha256.New()
	_, err := io.Copy(digest, io.NewSectionReader(content, 0, size-sealBytes))
	return fmt.Appendf(nil, "%s%x", sealPrefix, digest.Sum(nil)), err
}

// Write makes a file that only its owner can read, with the entries that fill adds. Whatever was at
// the path stays until the new file is whole, on disk, and has been read back.
func Write(path string, fill func(add func(entry string) (io.Writer, error)) error) (err error) {
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	archive := zip.NewWriter(draft)
	// A volume can be large, and the higher levels are several times slower.
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	err = fill(func(entry string) (io.Writer, error) {
		header := &zip.FileHeader{Name: entry, Method: zip.Deflate, Modified: time.Now()}
		header.SetMode(0o600)
		return archive.CreateHeader(header)
	})
	if err != nil {
		return err
	}
	if err := errors.Join(archive.SetComment(strings.Repeat(" ", int(sealBytes))), archive.Close(), seal(draft), draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	written, err := Open(draft.Name())
	if err != nil {
		return err
	}
	if err := errors.Join(written.Close(), os.Rename(draft.Name(), path)); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // Not every system can.
		_ = folder.Close()
	}
	return nil
}

func seal(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	mark, err := sealOf(file, size)
	if err == nil {
		_, err = file.WriteAt(mark, size-sealBytes)
	}
	return err
}

// File is a backup that has been found whole.
type File struct {
	Header
	// WithVolumes says that it has the contents of all the header's volumes. Otherwise it has none.
	WithVolumes bool
	io.Closer
	*zip.Reader
}

// Open reads all of a file, and refuses it if any part is missing, altered or unsafe to unpack.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	opened := &File{Closer: file}
	if err := opened.check(file); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s cannot be restored: %w", path, err)
	}
	return opened, nil
}

func (f *File) check(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size, found := info.Size(), make([]byte, sealBytes)
	if _, err := file.ReadAt(found, size-sealBytes); err != nil || !bytes.HasPrefix(found, []byte(sealPrefix)) {
		return errors.New("it is truncated, or is not a Wherry backup")
	}
	if want, err := sealOf(file, size); err != nil {
		return err
	} else if !bytes.Equal(found, want) {
		return errors.New("it has been altered or damaged, for its checksum does not match")
	}
	if f.Reader, err = zip.NewReader(file, size); err != nil {
		return err
	}
	err = f.read(ObjectsEntry, func(r io.Reader) (err error) {
		f.Header, err = ReadObjects(r, func(Record) error { return nil })
		return err
	})
	f.WithVolumes = len(f.File) > 1 || len(f.Volumes) == 0
	for i := 0; err == nil && f.WithVolumes && i < len(f.Volumes); i++ {
		err = f.read(f.Volumes[i].Entry(), func(r io.Reader) error { return CopyVolume(io.Discard, r) })
	}
	return err
}

func (f *File) read(entry string, use func(io.Reader) error) error {
	content, err := f.Open(entry)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := use(content); err != nil {
		return fmt.Errorf("%s: %w", entry, err)
	}
	return nil
}
