// Package plan decides what to do next about one pod, and what its status is. It does no I/O and
// reads no clock.
package plan

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

// Verb is a kind of action.
type Verb string

// The actions on a sandbox have no target. That of Start is a container's name, and that of the
// others is a container's ID.
const (
	// Reserve takes an address for a pod whose container is to be its own sandbox.
	Reserve       Verb = "reserve address"
	RunSandbox    Verb = "run sandbox"
	WireSandbox   Verb = "wire sandbox"
	RemoveSandbox Verb = "remove sandbox"
	// Drain waits until no more requests are on their way to the pod.
	Drain Verb = "drain"
	// Start gets the image, creates the container, starts it and runs its postStart hook.
	Start Verb = "start"
	// Stop runs the preStop hook and sends the stop signal.
	Stop   Verb = "stop"
	Kill   Verb = "kill"
	Remove Verb = "remove"
	Resize Verb = "resize"
)

// Task identifies an action, which is never under way twice.
type Task struct {
	Verb   Verb
	Target string
}

// Action is something to do. Actions run side by side.
type Action struct {
	Task
	// Container is the one to act on. For Start only its Life is set.
	Container engine.Container
	// Stopping is, for Stop, what to remember in Memory.Stopping.
	Stopping Stopping
	// Why is, for Stop, the message of its Event.
	Why string
	// Beside is, for the Start of an ephemeral container, the ID of its target if that is running.
	// For RunSandbox it is the container that has the pod's network, if one has.
	Beside string
	// Resources are, for Resize, the new ones.
	Resources engine.Resources
}

// Stopping is a container that has been asked to end.
type Stopping struct {
	Deadline time.Time
	// Signalled is when the Stop succeeded.
	Signalled time.Time
	// Restart has the container run again whatever its exit code.
	Restart bool
	// Resized means that it only makes way for a run with other resources.
	Resized bool
}

// Health is what a running container's probes have found.
type Health struct {
	Started, Ready bool
	// Failed is "liveness" or "startup" once that probe has given up on the container.
	Failed string
}

// Failure is how a task last went wrong.
type Failure struct {
	Reason, Message string
	At              time.Time
	// Count is how many times in a row it has.
	Count int32
}

// Memory is what the agent has learnt of a pod since it started. Losing it costs a repeated step
// or a fresh back-off, and never a container.
type Memory struct {
	// Status is that of the previous plan, and at first the stored one. It stands in for containers
	// that somebody has removed from the engine.
	Status   corev1.PodStatus
	Busy     map[Task]bool
	Failures map[Task]Failure
	// Health and Stopping are by container ID.
	Health   map[string]Health
	Stopping map[string]Stopping
	// Wired is the ID of the sandbox that is known to be on the network.
	Wired string
	// Reserved is the address of a pod whose container is, was or is to be its own sandbox.
	Reserved netip.Addr
	// NeedsSandbox means that this was tried, and did not work.
	NeedsSandbox bool
	Drained      bool
	// Deadline is when the grace of a deleted pod ends, and zero while the pod is wanted.
	Deadline time.Time
}

// NewMemory is the memory of a pod that the agent has just come across.
func NewMemory(stored corev1.PodStatus) Memory {
	return Memory{
		Status: stored, Busy: map[Task]bool{}, Failures: map[Task]Failure{},
		Health: map[string]Health{}, Stopping: map[string]Stopping{},
	}
}

// Observed is all that a plan depends on.
type Observed struct {
	Memory
	Pod   *corev1.Pod
	Found engine.Pod
	// HostIP is the node's address, and Range its pods' once it has one.
	HostIP netip.Addr
	Range  netip.Prefix
	// Refusal says what the pod asks for that the node cannot give.
	Refusal string
	// Solo means that the pod has one container, which could be its own sandbox.
	Solo bool
	// Mounted is whether all the pod's volumes have their content.
	Mounted bool
	// Unmounted says what one of them is waiting for, if anything.
	Unmounted string
	// Hold is why the pod's resources stay as its status has them.
	Hold Hold
}

// Event is about one of the pod's containers, or about the pod if it names none.
type Event struct {
	Container, Reason, Message string
	// Normal is for one that is not a warning.
	Normal bool
}

// Plan is the pod's status, and what to do.
type Plan struct {
	Status  corev1.PodStatus
	Actions []Action
	Events  []Event
	// Again, if not 0, is how soon to plan again even if nothing changes.
	Again time.Duration
	// Ending means that nothing more will be started.
	Ending bool
	// Vacated means that the pod has no more use for its address.
	Vacated bool
	// Cleared means that the pod was deleted and the engine has nothing left of it.
	Cleared bool
}

// planner is the working state of one plan.
type planner struct {
	Observed
	plan Plan
	now  time.Time
	// The pod's containers, in the order of its spec.
	inits, apps, ephemerals []slot
	// round is the one that containers start in, and turning means that none has yet.
	round   int32
	turning bool
}

// For returns the plan for a pod.
func For(observed Observed, now time.Time) Plan {
	p := &planner{Observed: observed, now: now}
	p.Pod = observed.Granted()
	p.standIn()
	p.inits = p.slots(p.Pod.Spec.InitContainers, p.Status.InitContainerStatuses, true)
	p.apps = p.slots(p.Pod.Spec.Containers, p.Status.ContainerStatuses, false)
	p.ephemerals = p.ephemeralSlots()
	p.findRound()
	p.plan.Ending = p.deleted() || p.overdue() || p.outcome() != ""
	if p.plan.Ending {
		p.end()
	} else {
		p.sustain()
	}
	p.escalate()
	p.collect()
	p.plan.Status = p.status()
	return p.plan
}

// do adds an action, unless it is under way or has failed too recently. It reports whether it did.
func (p *planner) do(action Action) bool {
	if p.Busy[action.Task] || p.before(p.retryAt(action.Task)) {
		return false
	}
	p.plan.Actions = append(p.plan.Actions, action)
	return true
}

// before reports whether t is still to come, and if so has the pod planned again then.
func (p *planner) before(t time.Time) bool {
	wait := t.Sub(p.now)
	if wait > 0 && (p.plan.Again == 0 || wait < p.plan.Again) {
		p.plan.Again = wait
	}
	return wait > 0
}

func (p *planner) busy(verbs ...Verb) bool {
	for task := range p.Busy {
		if slices.Contains(verbs, task.Verb) {
			return true
		}
	}
	return false
}
