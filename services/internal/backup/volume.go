package backup

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// VolumeRoot is the first entry of a volume's archive, which has all the others below it.
const VolumeRoot = "volume"

// CopyVolume copies a volume's tar archive, less any devices. It refuses one whose unpacking could
// write outside the volume. A symbolic link may point anywhere, because nothing is written through one.
func CopyVolume(to io.Writer, from io.Reader) error {
	reader, writer := tar.NewReader(from), tar.NewWriter(to)
	folders, devices := map[string]bool{}, map[string]bool{}
	inside := func(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "?")) && folders[path.Dir(name)] }
	for {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) && folders[VolumeRoot] {
			return writer.Close()
		}
		if err != nil {
			return fmt.Errorf("reading the volume's archive: %w", err)
		}
		name, kind := strings.TrimSuffix(entry.Name, "/"), entry.Typeflag
		switch {
		case name == VolumeRoot && kind == tar.TypeDir:
		case !inside(name):
			return fmt.Errorf("the volume's archive has %q, which is not in one of its folders", entry.Name)
		case folders[name]:
			return fmt.Errorf("the volume's archive replaces the folder %q", entry.Name)
		case kind == tar.TypeLink && !inside(entry.Linkname):
			return fmt.Errorf("the volume's archive links %q to %q, which is not in one of its folders", entry.Name, entry.Linkname)
		case kind == tar.TypeChar, kind == tar.TypeBlock, kind == tar.TypeLink && devices[entry.Linkname]:
			devices[name] = true
			continue
		}
		if kind == tar.TypeDir {
			folders[name] = true
		}
		if err := writer.WriteHeader(entry); err != nil {
			return fmt.Errorf("copying %q: %w", entry.Name, err)
		}
		if _, err := io.Copy(writer, reader); err != nil {
			return fmt.Errorf("copying %q: %w", entry.Name, err)
		}
	}
}
