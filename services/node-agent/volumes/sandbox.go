package volumes

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"

	"golang.org/x/sys/unix"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Sandbox is a pod's running sandbox, through which the agent reaches and mounts what it lent there.
type Sandbox struct {
	// root is its root directory, and namespace the file of its mount namespace.
	root, namespace string
}

// SandboxOf returns the sandbox whose process is pid.
func SandboxOf(pid int) Sandbox {
	return Sandbox{fmt.Sprintf("/proc/%d/root", pid), fmt.Sprintf("/proc/%d/ns/mnt", pid)}
}

// loan returns the agent's path to a loan, or to something in it.
func (s Sandbox) loan(parts ...string) string {
	return path.Join(s.root, engine.LoanFolder, path.Join(parts...))
}

// mount mounts something on an entry of the pod's folder of mounts, where the engine then finds it.
// A source that is a number names one of the agent's open files.
func (s Sandbox) mount(source, entry, kind string, flags uintptr, options string) error {
	namespace, err := os.Open(s.namespace)
	if err != nil {
		return err
	}
	defer namespace.Close()
	// The sandbox's own /proc does not show the agent.
	files, err := os.Open("/proc/self/fd")
	if err != nil {
		return err
	}
	defer files.Close()
	err = onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := files.Chdir(); err != nil {
			return err
		}
		return unix.Mount(source, path.Join(engine.LoanFolder, mountsLoan, entry), kind, flags, options)
	})
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("the agent may not mount: give it the capabilities and security options that compose.yaml does (%w)", err)
	}
	return err
}

// onSpareThread runs work on a thread that ends with it.
func onSpareThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		// The main thread never ends, and /proc/self is its view. While it is held, work gets another.
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			done <- onSpareThread(work)
			return
		}
		done <- work()
	}()
	return <-done
}
