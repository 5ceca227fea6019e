package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

const maxLinks = 8

// openBeneath opens what a path in a volume leads to, without reading it, and fails if a link leads
// out. Whatever the pod then does to the path, the file stays the one that was checked.
func openBeneath(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	for range maxLinks {
		file, err := root.OpenFile(name, unix.O_PATH, 0)
		if err != nil {
			return nil, nil, err
		}
		info, err := file.Stat()
		if err == nil && info.Mode().Type() != fs.ModeSymlink {
			return file, info, nil
		}
		// O_PATH has opened the link itself.
		target := make([]byte, unix.PathMax)
		length := 0
		if err == nil {
			length, err = unix.Readlinkat(int(file.Fd()), "", target)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, nil, err
		}
		folder, _ := path.Split(name)
		if name = string(target[:length]); !path.IsAbs(name) {
			name = folder + name
		}
	}
	return nil, nil, unix.ELOOP
}

// byDescriptor is a path to an open file that no link can divert.
func byDescriptor(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// openSubPath makes a subPath that is missing a folder like its volume's.
func openSubPath(dir, sub string) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	sub = path.Clean(sub)
	file, _, err := openBeneath(root, sub)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	volume, err := root.Stat(".")
	if err != nil {
		return nil, err
	}
	if err := root.MkdirAll(sub, 0o755); err != nil {
		return nil, err
	}
	file, made, err := openBeneath(root, sub)
	if err == nil && made.IsDir() {
		if err := os.Chmod(byDescriptor(file), volume.Mode()&(fs.ModePerm|fs.ModeSetgid|fs.ModeSticky)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, err
}
