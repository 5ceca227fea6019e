package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
)

// The engine takes a mount's source as a path, and follows every link in it. A container that can
// write to a volume could put a link to the host in place of a subPath after the agent has looked.
// So the agent opens the subPath, mounts that open file in a folder that no pod can write to, and
// gives the engine the path of this pin.

// mountsLoan is the pod's folder of mounts, as its sandbox has it. No volume can have this name.
const mountsLoan = ".mounts"

// mountsFolder is in memory, so that whatever a crash leaves mounted in it goes with the node.
func (s Store) mountsFolder(uid types.UID) Folder { return s.Memory.Join(string(uid), "mounts") }

func pinsOf(container string) string { return "subpath." + container + "." }

// pin mounts an open file or folder of a sandbox's, and returns where.
func (s Store) pin(uid types.UID, sandbox Sandbox, entry string, file *os.File) (Folder, error) {
	point := s.mountsFolder(uid).Join(entry)
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = os.Mkdir(point.Here, 0o700)
	} else if err == nil {
		err = unix.Mknod(point.Here, unix.S_IFREG|0o600, 0)
	}
	if err != nil {
		return point, err
	}
	if err := sandbox.mount(strconv.Itoa(int(file.Fd())), entry, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return point, fmt.Errorf("mounting the subPath: %w", err)
	}
	return point, nil
}

// Unpin drops the pins of a container, which needs them only while it starts.
func (s Store) Unpin(uid types.UID, container string) error { return s.unmount(uid, pinsOf(container)) }

// unmount removes the entries of a pod's folder of mounts whose names have a prefix. It never
// descends into one, which may be a claim's data.
func (s Store) unmount(uid types.UID, prefix string) error {
	folder := s.mountsFolder(uid)
	entries, err := os.ReadDir(folder.Here)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		// The agent has only the mounts that were there when it started. Removing a mount point
		// unmounts it in every other namespace.
		point := folder.Join(entry.Name()).Here
		_ = unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		err = errors.Join(err, os.Remove(point))
	}
	return err
}
