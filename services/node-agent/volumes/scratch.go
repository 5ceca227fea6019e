package volumes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// maxFile bounds a file that the agent reads for a pod.
const maxFile = 1 << 20

// ErrOldSandbox means that a sandbox was made by an agent that mounted nothing in it.
var ErrOldSandbox = errors.New("the pod's sandbox is older than the agent, and is being replaced")

// sizing keeps two containers that start together from each mounting a volume.
var sizing sync.Mutex

// sized reports whether a volume is a tmpfs of its own. Others in memory share the node's.
func sized(volume corev1.Volume) bool {
	dir := volume.EmptyDir
	return dir != nil && dir.Medium == corev1.StorageMediumMemory && dir.SizeLimit != nil && dir.SizeLimit.Sign() > 0
}

func sizedEntry(volume string) string { return "volume." + volume }

// pinned reports whether a container has a subPath of a volume that pods can write to.
func pinned(pod *corev1.Pod, volume corev1.Volume) bool {
	return !recipe.Written(volume) && slices.ContainsFunc(recipe.Containers(pod), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name && m.SubPath+m.SubPathExpr != "" })
	})
}

func needsMounts(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return sized(v) || pinned(pod, v) })
}

// NeedsLoans reports whether a pod has volumes that only a sandbox can hold.
func NeedsLoans(pod *corev1.Pod, sources recipe.Sources) bool {
	return len(sources.External) > 0 || needsMounts(pod)
}

// Loans returns what a pod's sandbox has to mount.
func (s Store) Loans(pod *corev1.Pod, shelf Shelf) ([]engine.Loan, error) {
	loans := shelf.loans()
	if !needsMounts(pod) {
		return loans, nil
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil && !sized(volume) && pinned(pod, volume) {
			loans = append(loans, engine.Loan{Name: volume.Name, Path: s.folder(pod, volume).OnHost})
		}
	}
	mounts := s.mountsFolder(pod.UID)
	return append(loans, engine.Loan{Name: mountsLoan, Path: mounts.OnHost, Shared: true}), os.MkdirAll(mounts.Here, 0o700)
}

// openScratch returns where an emptyDir is, and mounts it if it is sized.
func (s Store) openScratch(pod *corev1.Pod, volume corev1.Volume, sandbox Sandbox) (Folder, error) {
	folder := s.folder(pod, volume)
	if !sized(volume) {
		if pinned(pod, volume) {
			folder.Here = sandbox.loan(volume.Name)
		}
		return folder, nil
	}
	folder.Here = sandbox.loan(mountsLoan, sizedEntry(volume.Name))
	sizing.Lock()
	defer sizing.Unlock()
	var outer, inner unix.Stat_t
	if err := errors.Join(unix.Stat(sandbox.loan(mountsLoan), &outer), unix.Stat(folder.Here, &inner)); err != nil || outer.Dev != inner.Dev {
		return folder, err
	}
	options := fmt.Sprintf("size=%d,mode=%o,gid=%d", volume.EmptyDir.SizeLimit.Value(), inner.Mode&0o7777, inner.Gid)
	return folder, sandbox.mount("tmpfs", sizedEntry(volume.Name), "tmpfs", 0, options)
}

// ReadFile returns a file that a pod has put in one of its volumes.
func (o Opened) ReadFile(volume, name string) ([]byte, error) {
	return readBeneath(o.volumes[volume].source.Here, name)
}

// SeccompProfile returns one of the profiles that the node's administrator has put beside its pods.
func (s Store) SeccompProfile(name string) ([]byte, error) {
	return readBeneath(s.Disk.Join("..", "seccomp").Here, name)
}

// readBeneath opens nothing but a regular file, since a pipe would hang and a device is the host's.
func readBeneath(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	found, info, err := openBeneath(root, name)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is not a regular file of at most 1 MiB")}
	}
	// A container's lease on the file would otherwise hold the agent up.
	file, err := os.OpenFile(byDescriptor(found), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFile))
}
