package pods

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
)

// mountRetry covers a failure that no change to an object will mend, such as a full disk.
const mountRetry = 30 * time.Second

// mount writes the pod's volumes if they are due.
func (w *worker) mount(ctx context.Context, now time.Time) {
	// A pod that is stopping may need its token for as long as its grace lasts.
	if !w.seen.Deadline.IsZero() && !w.seen.Mounted || w.seen.Refusal != "" || finished(w.seen.Pod) {
		w.remount = time.Time{}
		w.dropTokens()
	}
	if w.remount.IsZero() || now.Before(w.remount) {
		return
	}
	w.askForTokens(ctx)
	sources := w.sources
	sources.Tokens = w.tokens
	failures := w.Files.Sync(w.seen.Granted(), sources)
	w.seen.Unmounted = ""
	for _, err := range failures {
		if !errors.Is(err, recipe.ErrNoToken) {
			w.seen.Unmounted = cmp.Or(w.seen.Unmounted, err.Error())
			w.publisher.tell("", corev1.EventTypeWarning, "FailedMount", err.Error())
		}
	}
	if w.remount = now.Add(mountRetry); len(failures) == 0 {
		w.seen.Mounted, w.remount = true, time.Time{}
	}
}

// unmount removes the files that the pod has no more use for.
func (w *worker) unmount(next plan.Plan) {
	switch {
	case next.Cleared:
		w.seen.Mounted = false
		if err := w.Files.Remove(w.id.UID); err != nil {
			w.log.Warn("cannot remove the pod's files; the next sweep tries again", "error", err)
		}
	case next.Vacated && finished(w.seen.Pod):
		if err := w.Files.RemoveVolumes(w.id.UID); err != nil {
			w.log.Warn("cannot remove the volumes of a pod that has ended", "error", err)
		}
	}
}
