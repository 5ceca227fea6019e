package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/node-agent/recipe"
)

const (
	groupsFile   = 0o660
	groupsFolder = 0o770 | fs.ModeSetgid
)

// handOver lets a pod write to a volume. It does so once, because the pod may then set modes of its
// own, as a database does.
func (s Store) handOver(pod *corev1.Pod, name, dir string, isDockers bool) error {
	marks := s.Disk.Join(string(pod.UID), "handed-over")
	if _, err := os.Stat(marks.Join(name).Here); err == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if isDockers {
		if err := openIfNew(root); err != nil {
			return err
		}
	}
	if group := recipe.FSGroup(pod); group != nil {
		always := ptr.Deref(pod.Spec.SecurityContext.FSGroupChangePolicy, "") != corev1.FSGroupChangeOnRootMismatch
		if err := giveToGroup(root, int(*group), always); err != nil {
			return fmt.Errorf("applying the fsGroup: %w", err)
		}
	}
	return errors.Join(os.MkdirAll(marks.Here, 0o700), os.WriteFile(marks.Join(name).Here, nil, 0o600))
}

// openIfNew lets any user write to a volume that is still as the engine made it.
func openIfNew(root *os.Root) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	info, err := dir.Stat()
	if names, _ := dir.Readdirnames(1); err != nil || len(names) > 0 || info.Mode().Perm() != 0o755 {
		return err
	}
	return dir.Chmod(0o777)
}

// giveToGroup does the top folder last, so that its group shows the whole walk to have been made.
func giveToGroup(root *os.Root, group int, always bool) error {
	top, info, err := openBeneath(root, ".")
	if err != nil {
		return err
	}
	defer top.Close()
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && !always && int(stat.Gid) == group && info.Mode()&groupsFolder == groupsFolder {
		return nil
	}
	return give(top, group)
}

// give works on open files and never on paths, because another pod may be at work in the volume
// and put a link in a file's place.
func give(file *os.File, group int) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	added := fs.FileMode(groupsFile)
	if info.IsDir() {
		if err := giveContents(file, group); err != nil {
			return err
		}
		added = groupsFolder
	}
	if err := unix.Fchownat(int(file.Fd()), "", -1, group, unix.AT_EMPTY_PATH); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return os.Chmod(byDescriptor(file), info.Mode()|added)
}

func giveContents(folder *os.File, group int) error {
	entries, err := os.ReadDir(byDescriptor(folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		fd, err := unix.Openat(int(folder.Fd()), entry.Name(), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			file := os.NewFile(uintptr(fd), entry.Name())
			err = errors.Join(give(file, group), file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
