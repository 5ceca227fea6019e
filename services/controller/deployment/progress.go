package deployment

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/client"
)

// The reasons of the Progressing condition. kubectl and Helm wait for some of them.
const (
	reasonCreated     = "NewReplicaSetCreated"
	reasonCreateError = "ReplicaSetCreateError"
	reasonUpdated     = "ReplicaSetUpdated"
	reasonComplete    = "NewReplicaSetAvailable"
	reasonTimedOut    = "ProgressDeadlineExceeded"
	reasonPaused      = "DeploymentPaused"
	reasonResumed     = "DeploymentResumed"
)

// noDeadline is the progressDeadlineSeconds that turns the Progressing condition off.
const noDeadline = math.MaxInt32

// reportProgress sets the Progressing condition. Its lastUpdateTime is when the rollout last
// got further, so the deadline needs no memory.
func (r *rollout) reportProgress(next *appsv1.Deployment, c conditions) {
	if ptr.Deref(next.Spec.ProgressDeadlineSeconds, noDeadline) == noDeadline {
		c.remove(appsv1.DeploymentProgressing)
		return
	}
	var reason string
	if condition := find(&next.Status, appsv1.DeploymentProgressing); condition != nil {
		reason = condition.Reason
	}
	subject := fmt.Sprintf("Deployment %q", next.Name)
	if r.current != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.current.Name)
	}
	say := func(status corev1.ConditionStatus, reason, message string) *appsv1.DeploymentCondition {
		return c.set(appsv1.DeploymentProgressing, status, reason, message)
	}
	revised := next.Annotations[revisionKey] != r.deployment.Annotations[revisionKey]
	deadline, running := progressDeadline(next)

	switch {
	case next.Spec.Paused:
		if reason != reasonTimedOut {
			say(corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
		}
	case r.complete(next.Status):
		say(corev1.ConditionTrue, reasonComplete, subject+" has successfully progressed.")
	case r.creating():
		say(corev1.ConditionTrue, reasonCreated, fmt.Sprintf("Created new replica set %q", r.current.Name)).LastUpdateTime = c.now
	case reason == reasonComplete && !revised && r.current != nil:
		// Scaling, or the loss of a pod, is not a rollout.
	case reason == "" || revised || r.resized() || advanced(r.deployment.Status, next.Status):
		say(corev1.ConditionTrue, reasonUpdated, subject+" is progressing.").LastUpdateTime = c.now
	case reason == reasonPaused:
		say(corev1.ConditionUnknown, reasonResumed, "Deployment is resumed")
	case running && !c.now.Time.Before(deadline):
		say(corev1.ConditionFalse, reasonTimedOut, subject+" has timed out progressing.")
	}
}

func (r *rollout) resized() bool {
	return slices.ContainsFunc(r.all(), func(s *set) bool { return s.size() != s.storedSize() })
}

func advanced(before, after appsv1.DeploymentStatus) bool {
	return after.UpdatedReplicas > before.UpdatedReplicas ||
		after.Replicas-after.UpdatedReplicas < before.Replicas-before.UpdatedReplicas ||
		after.ReadyReplicas > before.ReadyReplicas || after.AvailableReplicas > before.AvailableReplicas
}

// progressDeadline returns when a rollout under way must next get further.
func progressDeadline(d *appsv1.Deployment) (time.Time, bool) {
	c := find(&d.Status, appsv1.DeploymentProgressing)
	if c == nil || slices.Contains([]string{reasonComplete, reasonTimedOut, reasonPaused}, c.Reason) {
		return time.Time{}, false
	}
	// The stored time has lost its fraction of a second.
	return c.LastUpdateTime.Add(time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, noDeadline))*time.Second + time.Second), true
}

// creationRefused tells users that the set for the current template was not admitted.
func (r *rollout) creationRefused(refusal error, now time.Time) []client.Write {
	message := fmt.Sprintf("Failed to create new replica set %q: %v", r.current.Name, refusal)
	next := r.deployment.DeepCopy()
	// The first message stays. A new one would queue the Deployment again and defeat the back-off.
	if old := find(&next.Status, appsv1.DeploymentProgressing); old == nil || old.Reason != reasonCreateError {
		conditions{&next.Status, metav1.NewTime(now)}.set(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonCreateError, message)
	}
	return append(statusWrite(r.deployment, next), source.Warning(r.deployment, reasonCreateError, "%s", message))
}
