package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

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
	top, err := root.Stat(".")
	if err != nil {
		return err
	}
	if stat, ok := top.Sys().(*syscall.Stat_t); ok && !always && int(stat.Gid) == group && top.Mode()&groupsFolder == groupsFolder {
		return nil
	}
	if err := giveContents(root, ".", group); err != nil {
		return err
	}
	return give(root, ".", top.Mode(), group)
}

// giveContents does not use fs.WalkDir, which refuses a name that is not UTF-8.
func giveContents(root *os.Root, folder string, group int) error {
	dir, err := root.Open(folder)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	if err := errors.Join(err, dir.Close()); err != nil {
		return err
	}
	for _, name := range names {
		name = folder + "/" + name
		info, err := root.Lstat(name)
		if err == nil && info.IsDir() {
			err = giveContents(root, name, group)
		}
		if err == nil {
			err = give(root, name, info.Mode(), group)
		}
		// Another pod may be at work in the volume.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func give(root *os.Root, name string, mode fs.FileMode, group int) error {
	if err := root.Lchown(name, -1, group); err != nil || mode.Type() == fs.ModeSymlink {
		return err
	}
	if mode.IsDir() {
		return root.Chmod(name, mode|groupsFolder)
	}
	return root.Chmod(name, mode|groupsFile)
}
