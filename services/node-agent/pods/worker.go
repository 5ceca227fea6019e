package pods

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/node-agent/engine"
	"wherry.dev/wherry/services/node-agent/plan"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/warden"
)

// engineRetry is how soon an engine that did not answer is asked again.
const engineRetry = time.Second

// worker looks after one pod. It never waits for the gateway, so containers are restarted and
// probed while the control plane is away.
type worker struct {
	*Manager
	id        engine.PodID
	log       *slog.Logger
	publisher *publisher
	wake      nudge
	// stale means that the engine may differ from seen.Found.
	stale atomic.Bool
	// inbox takes what actions and probes have learnt, to be run on the worker's goroutine. That
	// goroutine owns the fields below.
	inbox chan func()
	tasks sync.WaitGroup

	seen    plan.Observed
	sources recipe.Sources
	verdict warden.Verdict
	// gone means that the pod is not in the view, and seen.Pod is the last that was known of it.
	gone bool
	// gated means that a container is being started as its own sandbox.
	gated bool
	// generation is that of the spec that was last reviewed.
	generation int64
	// remount is when to write the volumes again, and zero while they are current.
	remount time.Time
	// tokens is nil until they have been asked for, and dropTokens ends their renewal.
	tokens     map[recipe.TokenFile]string
	dropTokens context.CancelFunc
	// probes and lastWords are by container ID.
	probes    map[string]context.CancelFunc
	lastWords map[string]string
	// interrupts end the waits of each container's Start, and of the sandbox's, if one is under way.
	interrupts map[string]context.CancelFunc
}

func newWorker(m *Manager, pod *corev1.Pod) *worker {
	w := &worker{
		Manager: m, id: recipe.ID(pod), log: slog.With("pod", pod.Namespace+"/"+pod.Name),
		wake: newNudge(), inbox: make(chan func()), generation: -1, interrupts: map[string]context.CancelFunc{}, dropTokens: func() {},
		seen:   plan.Observed{Memory: plan.NewMemory(pod.Status), Pod: pod, HostIP: m.Address},
		probes: map[string]context.CancelFunc{}, lastWords: map[string]string{},
	}
	w.publisher = newPublisher(m, pod, w.log)
	w.stale.Store(true)
	return w
}

func (w *worker) notice(cause cache.Stamp) {
	w.publisher.blame(cause)
	w.wake.raise()
}

func (w *worker) doubt() {
	w.stale.Store(true)
	w.wake.raise()
}

// post has the worker's goroutine run apply.
func (w *worker) post(ctx context.Context, apply func()) {
	select {
	case w.inbox <- apply:
	case <-ctx.Done():
	}
}

// run returns when nothing is left of the pod, or ctx ends.
func (w *worker) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer w.grants.withdraw(w.id.UID)
	defer w.tasks.Wait()
	defer cancel()
	w.tasks.Go(func() { w.publisher.run(ctx) })
	for {
		again, done := w.step(ctx)
		if done {
			return
		}
		var due <-chan time.Time
		if again > 0 {
			due = time.After(again)
		}
		select {
		case apply := <-w.inbox:
			apply()
		case <-w.wake:
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

func (w *worker) step(ctx context.Context) (again time.Duration, done bool) {
	revision := w.readView(time.Now())
	if w.stale.Swap(false) {
		if err := w.readEngine(ctx); err != nil {
			if ctx.Err() == nil {
				w.log.Warn("cannot look at the pod's containers", "error", err)
			}
			w.stale.Store(true)
			return engineRetry, false
		}
	}
	now := time.Now()
	w.judge(now)
	w.judgeResize(now)
	w.mount(ctx, now)
	w.followProbes(ctx)

	next := plan.For(w.seen, now)
	w.seen.Status = next.Status
	for _, event := range next.Events {
		severity := corev1.EventTypeWarning
		if event.Normal {
			severity = corev1.EventTypeNormal
		}
		w.publisher.tell(event.Container, severity, event.Reason, event.Message)
	}
	if next.Ending {
		for _, interrupt := range w.interrupts {
			interrupt()
		}
	}
	for _, action := range next.Actions {
		w.begin(ctx, action)
	}
	if next.Vacated {
		w.addresses.Release(w.id.UID)
	}
	w.unmount(next)
	w.publisher.offer(offer{status: w.verdict.Over(next.Status), revision: revision, cleared: next.Cleared})
	if wait := w.remount.Sub(now); wait > 0 && (next.Again == 0 || wait < next.Again) {
		return wait, false
	}
	return next.Again, next.Cleared && w.gone
}

// readView takes the pod and its sources from the view, and returns the view's revision.
func (w *worker) readView(now time.Time) (revision int64) {
	before, sources := w.seen.Pod, w.sources
	w.View.Read(func(s *cache.State) {
		revision = s.Revision
		if node, ok := cache.Nodes.Get(s, "", w.Node); ok {
			w.seen.Range, _ = netip.ParsePrefix(node.Spec.PodCIDR)
		}
		pod, ok := w.find(s)
		if w.gone = !ok || pod.UID != w.id.UID; !w.gone {
			w.seen.Pod, w.sources = pod, recipe.Gather(s, pod)
		}
	})
	pod := w.seen.Pod
	if w.gone || pod.DeletionTimestamp != nil {
		// The grace is counted on this clock, which need not agree with the gateway's.
		deadline := now
		if !w.gone {
			deadline = now.Add(time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
		}
		if w.seen.Deadline.IsZero() || deadline.Before(w.seen.Deadline) {
			w.seen.Deadline = deadline
		}
		return revision
	}

	edited, supplied := pod.Generation != w.generation, !w.sources.Same(sources)
	if edited || supplied {
		w.generation, w.seen.Refusal = pod.Generation, cmp.Or(refusal(pod), w.sources.Refusal())
		w.seen.Solo = w.couldBeSolo()
	}
	relabelled := !maps.Equal(pod.Labels, before.Labels) || !maps.Equal(pod.Annotations, before.Annotations)
	// What failed for want of an image, a ConfigMap, a label or a volume is worth another try at once.
	maps.DeleteFunc(w.seen.Failures, func(task plan.Task, failure plan.Failure) bool {
		return supplied && failure.Reason == plan.MountError || edited && task.Verb == plan.Resize ||
			task.Verb == plan.Start && (edited || (supplied || relabelled) && failure.Reason == plan.ConfigError || supplied && failure.Reason == plan.ErrImagePull)
	})
	if edited || supplied || relabelled {
		w.remount = now
	}
	return revision
}
