// Package rules turns evidence into a diagnosis. It does no I/O and reads no clock.
//
// A rule is a function from the evidence and one object to what is wrong with that object. A new
// one needs a line in one of the lists below.
package rules

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/diagnosis"
)

// The first rule that finds something speaks for an object, so causes come before their symptoms.
var objectRules = []rule{
	on(lostNode), on(heldByFinalizer), on(beingDeleted), on(supersededPod), on(supersededOwner),
	on(pausedRollout), on(refusedPods), on(placedNowhere),
	on(schedulingGates), on(otherScheduler), on(unusableClaims), on(unschedulable), on(unboundClaim), on(unreadyNode),
	on(evicted), on(missingReferences), on(containerFaults), on(readinessGates), on(closedHostPorts), on(declaredPorts), on(settling),
	on(closedLoadBalancer), on(emptySelector), on(noEndpoints), on(targetPorts), on(blockingPolicy),
	on(ingressBackends), on(ingressClass), on(ingressCertificates), on(blockedIngress),
	on(unreadyPod), on(unreadyWorkload), on(badConditions),
}

// Likewise for each container of a pod.
var containerRules = []func(*Evidence, container) []Finding{
	badImage, olderBuild, noExecutable, cannotStart, outOfMemory, killedByProbe, crashed, failingProbe,
}

type rule func(*Evidence, Object) []Finding

// on makes a rule of a function that is about one type of object.
func on[T Object](judge func(*Evidence, T) []Finding) rule {
	return func(e *Evidence, object Object) []Finding {
		if typed, ok := object.(T); ok {
			return judge(e, typed)
		}
		return nil
	}
}

// The layers, for short.
const (
	configuration = diagnosis.Configuration
	scheduling    = diagnosis.Scheduling
	running       = diagnosis.Runtime
	networking    = diagnosis.Networking
)

// Outlook says what waiting would do for a finding.
type Outlook int

const (
	// Unsure is a problem that may pass.
	Unsure Outlook = iota
	// Underway is no problem: something is not there yet.
	Underway
	// Tolerable is a problem in spite of which an apply counts as serving.
	Tolerable
	// Stuck is a problem that stays, unless something else that is starting cures it.
	Stuck
	// Hopeless is a problem that stays.
	Hopeless
)

// Finding is what a rule has to say.
type Finding struct {
	Layer           diagnosis.Layer
	Reason, Message string
	// Quote is evidence in somebody else's words.
	Quote []string
	// Log names a run whose last lines belong in Quote.
	Log *Run
	Fix Fix

	Outlook Outlook
	// Seen is when the evidence last held, if it may have stopped holding unnoticed.
	Seen time.Time
	// Began is when the run began that it is about, which may have failed for what was missing then.
	Began time.Time
	// Cause is the same in findings that make one problem. Without it, those of one workload with one
	// reason and one Part do.
	Cause, Part string
	// Blames is the object at fault, if that is not the one being judged.
	Blames Object
	// Symptom drops it in favour of any finding on an object that this one owns. Aftermath only puts it last.
	Symptom, Aftermath bool
}

// Run is one run of a container.
type Run struct {
	Pod       *corev1.Pod
	Container string
	Previous  bool
}

// Fix is advice, and the commands that follow it.
type Fix struct {
	Advice   string
	Commands []string
}
