package volumes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// The agent has neither the host's files nor Docker's volumes. A pod's sandbox mounts those that the
// pod uses, and the agent reaches them through that process's root. The mount also keeps the engine
// from pruning a volume.

// Shelf is a pod's external volumes, by name.
type Shelf map[string]Shelved

// Shelved is an external volume, and where the engine's host has it.
type Shelved struct {
	recipe.External
	OnHost string
}

// MountError says why one of a pod's volumes is not as it should be.
type MountError struct {
	Volume string
	Err    error
}

func (e *MountError) Error() string {
	return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %v", e.Volume, e.Err)
}

func (e *MountError) Unwrap() error { return e.Err }

// Shelve finds a pod's external volumes. locate returns the path of a Docker volume.
func Shelve(sources recipe.Sources, locate func(handle string) (string, error)) (Shelf, error) {
	shelf := Shelf{}
	for _, name := range slices.Sorted(maps.Keys(sources.External)) {
		v := Shelved{sources.External[name], sources.External[name].Path}
		var err error
		if why := cmp.Or(v.Problem, v.Refusal); why != "" {
			err = errors.New(why)
		} else if v.Handle != "" {
			v.OnHost, err = locate(v.Handle)
		}
		if err != nil {
			return nil, &MountError{name, err}
		}
		shelf[name] = v
	}
	return shelf, nil
}

func (s Shelf) loans() (loans []engine.Loan) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		v := s[name]
		loan := engine.Loan{Name: name, Handle: v.Handle, Path: v.Path}
		switch v.Type {
		case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
			loan.Create = true
		case corev1.HostPathFileOrCreate:
			loan.Path = path.Dir(v.Path)
		default:
		}
		loans = append(loans, loan)
	}
	return loans
}

// Missing is the error for a volume whose path the host does not have.
func (s Shelf) Missing(name string) error {
	if s[name].Type == corev1.HostPathFileOrCreate {
		return &MountError{name, fmt.Errorf("cannot create %s, because its folder does not exist", s[name].Path)}
	}
	return &MountError{name, s[name].wrongType()}
}

// fileTypes has what each type of host path asks for.
var fileTypes = map[corev1.HostPathType]struct {
	mode fs.FileMode
	name string
}{
	corev1.HostPathDirectoryOrCreate: {fs.ModeDir, "directory"},
	corev1.HostPathDirectory:         {fs.ModeDir, "directory"},
	corev1.HostPathFileOrCreate:      {0, "file"},
	corev1.HostPathFile:              {0, "file"},
	corev1.HostPathSocket:            {fs.ModeSocket, "socket file"},
	corev1.HostPathCharDev:           {fs.ModeDevice | fs.ModeCharDevice, "character device"},
	corev1.HostPathBlockDev:          {fs.ModeDevice, "block device"},
}

func (v Shelved) wrongType() error {
	return fmt.Errorf("hostPath type check failed: %s is not a %s", v.Path, cmp.Or(fileTypes[v.Type].name, "file or directory"))
}

// open checks a volume that the sandbox has at loan, and returns where it is.
func (v Shelved) open(loan string) (Folder, error) {
	folder := Folder{Here: loan, OnHost: v.OnHost}
	if v.Type == corev1.HostPathFileOrCreate {
		folder.Here = filepath.Join(loan, path.Base(v.Path))
		if file, err := os.OpenFile(folder.Here, os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			return folder, file.Close()
		} else if !errors.Is(err, fs.ErrExist) {
			return folder, fmt.Errorf("creating %s: %w", v.Path, errors.Unwrap(err))
		}
	}
	info, err := os.Lstat(folder.Here)
	if err != nil {
		return folder, fmt.Errorf("looking at it in the pod's sandbox: %w", err)
	}
	// Only the engine can tell where a link leads on the host.
	if wanted, typed := fileTypes[v.Type]; typed && info.Mode().Type() != wanted.mode && info.Mode().Type() != fs.ModeSymlink {
		return folder, v.wrongType()
	}
	return folder, nil
}

// Opened is the volumes that a pod can write to, ready to be mounted.
type Opened struct {
	sandbox Sandbox
	volumes map[string]binding
}

// Open makes a pod's external volumes and its emptyDirs fit for its containers.
func (s Store) Open(pod *corev1.Pod, shelf Shelf, sandbox Sandbox) (Opened, error) {
	opened := Opened{sandbox, map[string]binding{}}
	if needsMounts(pod) {
		_, alive := os.Stat(sandbox.root)
		if _, err := os.Stat(sandbox.loan(mountsLoan)); alive == nil && errors.Is(err, fs.ErrNotExist) {
			return opened, ErrOldSandbox
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shelf)) {
		v := shelf[name]
		folder, err := v.open(sandbox.loan(name))
		if err == nil && v.Owned && !v.ReadOnly {
			err = s.handOver(pod, name, folder.Here, v.Handle != "")
		}
		if err != nil {
			return opened, &MountError{name, err}
		}
		opened.volumes[name] = binding{source: folder, readOnly: v.ReadOnly}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir == nil {
			continue
		}
		folder, err := s.openScratch(pod, volume, sandbox)
		if err != nil {
			return opened, &MountError{volume.Name, err}
		}
		opened.volumes[volume.Name] = binding{source: folder}
	}
	return opened, nil
}
