// Package engine describes what runs on a container engine, and what to run there, as plain
// values. It lets the planner and the driver talk without Docker's types.
package engine

import (
	"errors"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// IDPrefix comes before a container's ID in a pod's status.
const IDPrefix = "docker://"

// ErrNotRun means that the engine failed a command, which says nothing of the container.
var ErrNotRun = errors.New("the engine did not run the command")

// PodID names the pod that a container belongs to.
type PodID struct {
	Namespace, Name string
	UID             types.UID
}

// Pod is everything that the engine has of one pod.
type Pod struct {
	// Sandbox has no ID if there is none.
	Sandbox    Sandbox
	Containers []Container
}

// Own is the ID of a sandbox that is no container apart: the pod's only container made the namespaces.
const Own = "own"

// Sandbox is what holds a pod's namespaces.
type Sandbox struct {
	// Holder is the container to join, which is the sandbox itself unless that is Own.
	ID, Holder string
	Running    bool
	PID        int
	Address    netip.Addr
}

// State is how far a container has got. It only ever moves forward.
type State int

// The states of a container. One that failed to start has Exited.
const (
	Created State = iota
	Running
	Exited
)

// The reasons for which a container has exited, as Kubernetes words them.
const (
	Completed  = "Completed"
	Failed     = "Error"
	OOMKilled  = "OOMKilled"
	StartError = "StartError"
)

// Life places one run of a pod's container among the others. The engine keeps it with the
// container, which is why the agent needs no records of its own.
type Life struct {
	// Name is the container's name in the pod.
	Name string
	// Sandbox is the ID of the sandbox that it joined.
	Sandbox string
	// Image is the image as the pod named it at the time.
	Image string
	// Attempt counts the runs before this one.
	Attempt int32
	// Crashes counts those of them that count towards back-off.
	Crashes int32
	// Round counts the times that all the pod's containers were restarted together before it.
	Round int32
}

// Container is one run of one of a pod's containers. A restart makes a new one.
type Container struct {
	Life
	ID, ImageID           string
	State                 State
	StartedAt, FinishedAt time.Time
	ExitCode              int32
	Reason, Message       string
	StopSignal            string
	TTY                   bool
	Resources             Resources
}

// Occupant is a running container of a pod, by its name in that pod.
type Occupant struct {
	ID, Name string
	Pod      types.UID
}

// Image is an image that the engine has.
type Image struct {
	ID string
	// Digest is the image's name with its digest. One that was built here has none.
	Digest string
	User   string
	// Entrypoint and Cmd are what it runs unasked.
	Entrypoint, Cmd []string
	Size            int64
}

// Login is an account at a registry. Its zero value is anonymous.
type Login struct {
	Username, Password string
}
