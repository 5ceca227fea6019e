package volumes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wherry.dev/wherry/services/node-agent/recipe"
)

// current is the link through which every file of a volume is reached. Programs that reload their
// configuration watch for this name being replaced.
const current = "..data"

// project makes dir show files, changing them all in one step.
func project(dir string, files recipe.Files, group *int64) error {
	version := versionOf(files)
	if have, _ := os.Readlink(filepath.Join(dir, current)); have != version {
		if err := writeVersion(filepath.Join(dir, version), files, group); err != nil {
			return err
		}
		next := filepath.Join(dir, current+"_tmp")
		if err := errors.Join(os.RemoveAll(next), os.Symlink(version, next), os.Rename(next, filepath.Join(dir, current))); err != nil {
			return err
		}
	}
	keep := map[string]bool{current: true, version: true}
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		keep[top] = true
		if err := os.Symlink(filepath.Join(current, top), filepath.Join(dir, top)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// Anything else is where another volume is mounted.
		if ours := entry.Type() == fs.ModeSymlink || strings.HasPrefix(entry.Name(), ".."); ours && !keep[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// versionOf names a folder for its content, so that a restarted agent rewrites nothing.
func versionOf(files recipe.Files) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(hash, "%q %o %d ", name, files[name].Mode, len(files[name].Data))
		hash.Write(files[name].Data)
	}
	return fmt.Sprintf("..%x", hash.Sum(nil)[:12])
}

func writeVersion(dir string, files recipe.Files, group *int64) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, file := range files {
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, file.Data, 0o600); err != nil {
			return err
		}
		if file.Owner != 0 {
			if err := root.Chown(name, int(file.Owner), -1); err != nil {
				return err
			}
		}
		if group != nil {
			file.Mode |= 0o440
			if err := root.Chown(name, -1, int(*group)); err != nil {
				return err
			}
		}
		if err := root.Chmod(name, file.Mode); err != nil {
			return err
		}
	}
	return nil
}
