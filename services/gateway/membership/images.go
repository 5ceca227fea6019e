package membership

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/internal/join"
)

// image is one of the Dockerfile's, with only the programs that a node runs. The same programs
// make the same image, so a host that has it keeps its containers.
type image struct {
	tag string
	// contents has folders, which end in a slash, and programs.
	contents, entrypoint []string
}

var guestImages = []image{
	{join.GuestImage, []string{"usr/", "usr/local/", "usr/local/bin/", "usr/local/bin/node-agent", "usr/local/bin/proxy"}, nil},
	{join.GuestAnchorImage, []string{"anchor"}, []string{"/anchor"}},
}

// Images returns what writes the archive for `docker load`. So a guest needs no registry, and runs the server's version.
func (m *Members) Images(ctx context.Context, user auth.User) (write func(io.Writer) error, err error) {
	if _, _, err := m.invited(ctx, user); err != nil {
		return nil, err
	}
	return func(to io.Writer) error { return writeImages(to, m.Public.Programs) }, nil
}

type manifestEntry struct {
	Config           string
	RepoTags, Layers []string
}

func writeImages(to io.Writer, programs string) error {
	archive := tar.NewWriter(to)
	var manifest []manifestEntry
	for _, i := range guestImages {
		entry, err := i.write(archive, programs)
		if err != nil {
			return fmt.Errorf("making the image %s: %w", i.tag, err)
		}
		manifest = append(manifest, entry)
	}
	// This comes last, so that the engine takes nothing from an archive that was cut short.
	listing, err := json.Marshal(manifest)
	if err == nil {
		err = addFile(archive, "manifest.json", listing)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func (i image) write(archive *tar.Writer, programs string) (entry manifestEntry, err error) {
	// The layer is made twice, because its size goes before it and it is too large to keep.
	digest, size := sha256.New(), new(counter)
	if err := i.writeLayer(io.MultiWriter(digest, size), programs); err != nil {
		return entry, err
	}
	layer := fmt.Sprintf("%x.tar", digest.Sum(nil))
	if err := archive.WriteHeader(&tar.Header{Name: layer, Mode: 0o644, Size: int64(*size)}); err != nil {
		return entry, err
	}
	if err := i.writeLayer(archive, programs); err != nil {
		return entry, err
	}
	entrypoint, err := json.Marshal(i.entrypoint)
	if err != nil {
		return entry, err
	}
	config := fmt.Appendf(nil,
		`{"os":"linux","architecture":%q,"created":"1970-01-01T00:00:00Z","config":{"Env":["PATH=/usr/local/bin"],"Entrypoint":%s},"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
		runtime.GOARCH, entrypoint, digest.Sum(nil))
	entry = manifestEntry{join.Digest(config) + ".json", []string{i.tag}, []string{layer}}
	return entry, addFile(archive, entry.Config, config)
}

func (i image) writeLayer(to io.Writer, programs string) (err error) {
	layer := tar.NewWriter(to)
	for _, name := range i.contents {
		if strings.HasSuffix(name, "/") {
			err = layer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755})
		} else {
			err = addProgram(layer, name, filepath.Join(programs, path.Base(name)))
		}
		if err != nil {
			return err
		}
	}
	return layer.Close()
}

func addProgram(layer *tar.Writer, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = layer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: info.Size()})
	}
	if err == nil {
		_, err = io.Copy(layer, file)
	}
	return err
}

func addFile(archive *tar.Writer, name string, content []byte) error {
	err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
	if err == nil {
		_, err = archive.Write(content)
	}
	return err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
