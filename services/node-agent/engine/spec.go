package engine

import "time"

// Spec is a container to run.
type Spec struct {
	Life
	Pod     PodID
	Content Image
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
	// ShareProcesses joins the sandbox's process namespace.
	ShareProcesses bool
	Resources      Resources
	Security       Security
}

// Mount shows a path of the engine's host in a container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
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
}

// Resources are a container's share and limits. Zero means none.
type Resources struct {
	RequestMilliCPU, LimitMilliCPU, LimitMemory int64
}

// Security is who a container runs as, and what it may do.
type Security struct {
	// User is "UID" or "UID:GID", or empty for the image's own.
	User                                      string
	Groups                                    []string
	AddCapabilities, DropCapabilities         []string
	Privileged, ReadOnlyRoot, NoNewPrivileges bool
	NoSeccomp, NoAppArmor                     bool
}
