package engine

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// SandboxSpec is a sandbox to run.
type SandboxSpec struct {
	Pod      PodID
	Hostname string
	Address  netip.Addr
	// OnNode joins the node's network namespace, and takes its host name.
	OnNode bool
	// Joins, if not empty, is a container whose network namespace it takes over.
	Joins string
	// Visited says that the pod's containers share the sandbox's processes.
	Visited bool
	Sysctls map[string]string
	Loans   []Loan
}

// Solo is what a container needs to be its own sandbox.
type Solo struct {
	Hostname string
	Address  netip.Addr
	Sysctls  map[string]string
	// Gate is where the engine's host has the program that holds the container's command back.
	Gate string
}

// Host stands for the engine's host where a container's ID would name a namespace.
const Host = "host"

// Spec is a container to run.
type Spec struct {
	Life
	Pod     PodID
	Content Image
	// Holder is the container whose network it joins, unless it is Solo.
	Holder string
	Solo   *Solo
	// Command replaces the image's ENTRYPOINT and drops its CMD. Args replaces its CMD.
	Command, Args []string
	Env           []string
	WorkingDir    string
	Stdin, TTY    bool
	// StdinOnce closes the input when the first client to attach has ended its own.
	StdinOnce  bool
	StopSignal string
	Grace      time.Duration
	Mounts     []Mount
	// Processes is the container whose process namespace it joins, or Host, or empty for its own.
	Processes string
	HostIPC   bool
	Resources Resources
	// OOMScore is how much sooner than others the kernel kills it when the host runs out of memory.
	OOMScore int
	Security Security
}

// CommandLine is what the container runs.
func (s Spec) CommandLine() []string {
	switch {
	case len(s.Command) > 0:
		return slices.Concat(s.Command, s.Args)
	case len(s.Args) > 0:
		return slices.Concat(s.Content.Entrypoint, s.Args)
	}
	return slices.Concat(s.Content.Entrypoint, s.Content.Cmd)
}

// Mount shows a path of the engine's host in a container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	// WhollyReadOnly demands that what is mounted below Source be read-only too.
	WhollyReadOnly bool
	Propagation    corev1.MountPropagationMode
}

// LoanFolder is where a sandbox has its loans, each under its name.
const LoanFolder = "/volumes"

// Loan is a Docker volume or a path of the engine's host that a sandbox mounts for its pod.
type Loan struct {
	Name string
	// Handle names a Docker volume. Without one, the loan is Path.
	Handle, Path string
	// Create makes a folder at Path if nothing is there.
	Create bool
	// Shared makes the loan read-only, and lets the host see what is mounted in it.
	Shared bool
}

// CPUPeriod is the number of microseconds that a CPU quota is a part of.
const CPUPeriod = 100_000

// Resources are a container's share and limits in the kernel's units. Zero means none.
type Resources struct {
	CPUShares, CPUQuota, Memory int64
}

// Security is who a container runs as, and what it may do.
type Security struct {
	// User is "UID" or "UID:GID", or empty for the image's own.
	User                                      string
	Groups                                    []string
	AddCapabilities, DropCapabilities         []string
	Privileged, ReadOnlyRoot, NoNewPrivileges bool
	Seccomp, AppArmor                         Profile
	SELinux                                   corev1.SELinuxOptions
}

// Profile confines a container. Its zero value is whatever the engine does unasked.
type Profile struct {
	// Required means that the container must not run without a profile, and Off that it wants none.
	Required, Off bool
	// Own, if not empty, replaces the engine's: a seccomp profile's JSON, or an AppArmor profile's name.
	Own string
}
