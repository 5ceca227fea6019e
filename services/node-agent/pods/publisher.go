package pods

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/node"
	"wherry.dev/wherry/services/node-agent/plan"
)

const (
	// A pod may have eventBurst Events of one reason at once, and then one a minute. A failing
	// probe would otherwise push all other history out of the log.
	eventBurst = 25
	eventRate  = 1.0 / 60
	// maxQueued bounds the Events that wait for a gateway which is away.
	maxQueued = 100
	// maxMessage is the length of an Event's message that every client accepts.
	maxMessage  = 1024
	commitRetry = 500 * time.Millisecond
)

// offer is the outcome of a plan.
type offer struct {
	status corev1.PodStatus
	// revision is that of the view which the plan saw.
	revision int64
	// cleared means that the pod's deletion can be confirmed.
	cleared bool
}

// publisher stores a pod's latest status and its Events, each with its cause.
type publisher struct {
	*Manager
	// about is the pod as it was first seen, which is enough to name it.
	about *corev1.Pod
	log   *slog.Logger
	wake  nudge
	// reflected is the revision of the last offer that is stored.
	reflected atomic.Int64
	// refused is the status that the gateway last turned down.
	refused *corev1.PodStatus

	mu      sync.Mutex
	latest  *offer
	cause   cache.Stamp
	events  []client.Write
	budgets map[string]flowcontrol.PassiveRateLimiter
}

func newPublisher(m *Manager, pod *corev1.Pod, log *slog.Logger) *publisher {
	return &publisher{Manager: m, about: pod, log: log, wake: newNudge(), budgets: map[string]flowcontrol.PassiveRateLimiter{}}
}

func (p *publisher) blame(cause cache.Stamp) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cause = cache.Newest(p.cause, cause)
}

func (p *publisher) offer(latest offer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = &latest
	p.wake.raise()
}

// tell queues an Event about one of the pod's containers, or about the pod if it names none.
func (p *publisher) tell(container, severity, reason, message string) {
	event := client.Event{
		About: p.about, Source: node.EventSource(p.Node),
		Type: severity, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""),
	}
	switch named := func(c corev1.Container) bool { return c.Name == container }; {
	case slices.ContainsFunc(p.about.Spec.InitContainers, named):
		event.FieldPath = "spec.initContainers{" + container + "}"
	case slices.ContainsFunc(p.about.Spec.Containers, named):
		event.FieldPath = "spec.containers{" + container + "}"
	case container != "":
		event.FieldPath = "spec.ephemeralContainers{" + container + "}"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.budgets[reason] == nil {
		p.budgets[reason] = flowcontrol.NewTokenBucketPassiveRateLimiter(eventRate, eventBurst)
	}
	// A stray container's pod has no cause, and nobody to read of it.
	if p.cause.Revision != 0 && len(p.events) < maxQueued && p.budgets[reason].TryAccept() {
		p.events = append(p.events, client.Record(event).Because(p.cause))
		p.wake.raise()
	}
}

func (p *publisher) run(ctx context.Context) {
	defer p.reflected.Store(math.MaxInt64)
	for {
		select {
		case <-p.wake:
		case <-ctx.Done():
			return
		}
		if err := p.flush(ctx); err != nil && service.Pause(ctx, commitRetry) {
			p.log.Warn("cannot store the pod's status; trying again", "error", err)
			p.wake.raise()
		}
	}
}

func (p *publisher) flush(ctx context.Context) error {
	p.mu.Lock()
	latest, events, cause := p.latest, p.events, p.cause
	p.mu.Unlock()
	var transactions [][]client.Write
	write, due := p.next(latest)
	if due {
		transactions = append(transactions, []client.Write{write.Because(cause)})
	}
	if len(events) > 0 {
		transactions = append(transactions, events)
	}
	var outcomes []client.Outcome
	if len(transactions) > 0 {
		var err error
		if outcomes, err = p.Gateway.Commit(ctx, 0, transactions...); err != nil {
			return err
		}
	}
	if len(events) > 0 {
		if refusal := outcomes[len(outcomes)-1].Refusal; refusal != nil {
			p.log.Warn("the gateway refused the pod's Events", "error", refusal)
		}
		p.mu.Lock()
		p.events = slices.Clone(p.events[len(events):])
		p.mu.Unlock()
	}
	if due {
		return p.settle(ctx, latest, write, outcomes[0])
	}
	if latest != nil && p.reflected.Swap(latest.revision) != latest.revision {
		p.progress.Raise()
	}
	return nil
}

// settle waits until the view shows what became of a write, and then has the offer judged again.
func (p *publisher) settle(ctx context.Context, latest *offer, write client.Write, outcome client.Outcome) error {
	if refusal := outcome.Refusal; refusal != nil && !client.IsStale(refusal) {
		if write.Object == nil {
			return refusal
		}
		p.refused = &latest.status
		p.log.Warn("the gateway refused the pod's status", "error", refusal)
		p.tell("", corev1.EventTypeWarning, "FailedSync", "The pod's status is out of date, because it was refused: "+refusal.Error())
	} else if pod, isStatus := write.Object.(*corev1.Pod); isStatus && refusal == nil {
		logStatus(p.log, pod.Status)
	}
	defer p.wake.raise()
	return p.View.Reach(ctx, outcome.Revision)
}

// next returns the write that brings the stored pod nearer to an offer: first its status, and
// then its removal.
func (p *publisher) next(latest *offer) (client.Write, bool) {
	var pod *corev1.Pod
	p.View.Read(func(s *cache.State) { pod, _ = cache.Pods.Get(s, p.about.Namespace, p.about.Name) })
	if latest == nil || pod == nil || !p.shownBy(pod) {
		return client.Write{}, false
	}
	updated := *pod
	updated.Status = plan.Merge(pod.Status, latest.status, time.Now())
	if !equality.Semantic.DeepEqual(pod.Status, updated.Status) && !equality.Semantic.DeepEqual(p.refused, &latest.status) {
		return client.UpdateStatus(&updated), true
	}
	if grace := pod.DeletionGracePeriodSeconds; latest.cleared && grace != nil && *grace > 0 {
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		options.GracePeriodSeconds = new(int64)
		return client.Delete(cache.RefOf(pod), *options), true
	}
	return client.Write{}, false
}
