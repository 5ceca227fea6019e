package warden

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/capacity"
)

const (
	// Rounds are shortestRest apart, or restFactor times as long as the last one took, because
	// walking the pods' files can be dear.
	shortestRest = 10 * time.Second
	longestRest  = time.Minute
	restFactor   = 1000
	// A condition outlasts its shortage by calmAfter, so that it does not flap.
	calmAfter = 30 * time.Second
	// victimPatience is how long a pod that will not end may hold up the next eviction.
	victimPatience = 30 * time.Second
)

// patrol watches one resource, so that a slow walk of the disk delays no eviction for memory.
type patrol struct {
	*Warden
	name      corev1.ResourceName
	sentenced func(types.UID)

	lastShort  time.Time
	lastVictim types.UID
	evictedAt  time.Time
}

// Run makes its rounds until ctx ends. It calls sentenced for each pod that it evicts.
func (w *Warden) Run(ctx context.Context, sentenced func(types.UID)) {
	if w.View.Reach(ctx, 1) != nil {
		return
	}
	var patrols sync.WaitGroup
	for name := range conditions {
		patrols.Go(func() { (&patrol{Warden: w, name: name, sentenced: sentenced}).run(ctx) })
	}
	patrols.Wait()
}

func (p *patrol) run(ctx context.Context) {
	for {
		began, rest := time.Now(), shortestRest
		if p.round(ctx); p.name == capacity.Disk && !p.pressed() {
			rest = min(max(restFactor*time.Since(began), shortestRest), longestRest)
		}
		if !service.Pause(ctx, rest) {
			return
		}
	}
}

func (p *patrol) round(ctx context.Context) {
	node, pods := p.look()
	pods = slices.DeleteFunc(pods, finished)
	relieving := p.awaitsRelief(pods)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return p.Verdict(pod).Stands() })
	_, host := capacity.Host(p.Storage)
	left, measured := host[p.name]
	tenants := p.weigh(ctx, pods, p.Capacity.Sized(p.name) || measured && left < p.Capacity.Least[p.name])
	if ctx.Err() != nil {
		return
	}
	short, found := findShortage(p.name, p.Capacity, host, tenants)
	if found {
		p.lastShort = time.Now()
	}
	p.publish()

	for _, t := range tenants {
		if verdict := overLimit(t); verdict.Stands() {
			p.evict(t.Pod, verdict)
			relieving = true
		}
	}
	// One pod at a time, for what it frees may be enough.
	if pod, verdict := victim(short, tenants); pod != nil && !relieving {
		p.evict(pod, verdict)
		p.announce(ctx, node, short)
	}
}

// awaitsRelief reports whether the last victim has yet to give back what it held. A pod has ended
// well before a large container or emptyDir is deleted, and its folder goes last.
func (p *patrol) awaitsRelief(unfinished []*corev1.Pod) bool {
	return time.Since(p.evictedAt) < victimPatience && (slices.ContainsFunc(unfinished, func(pod *corev1.Pod) bool { return pod.UID == p.lastVictim }) ||
		p.name == capacity.Disk && slices.Contains(p.Files.Pods(), p.lastVictim))
}

func (p *patrol) pressed() bool { return time.Since(p.lastShort) < calmAfter }

// publish replaces the list of pressures, which its readers keep.
func (p *patrol) publish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	own, pressed := conditions[p.name], p.pressed()
	if slices.Contains(p.pressures, own) == pressed {
		return
	}
	p.pressures = slices.DeleteFunc(slices.Clone(p.pressures), func(c corev1.NodeConditionType) bool { return c == own })
	if pressed {
		p.pressures = append(p.pressures, own)
	}
	slog.Warn("the pressure on the node has changed", "conditions", p.pressures)
	p.Changed.Raise()
}

func (p *patrol) evict(pod *corev1.Pod, verdict Verdict) {
	p.lastVictim, p.evictedAt = pod.UID, time.Now()
	defer p.sentenced(pod.UID)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.verdicts[pod.UID] = verdict
}

// announce does not insist: evictions go on while the gateway is away.
func (w *Warden) announce(ctx context.Context, node *corev1.Node, short shortage) {
	if node == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := w.Gateway.Do(ctx, client.Record(client.Event{
		About: node, Source: corev1.EventSource{Component: "kubelet", Host: w.Node},
		Type: corev1.EventTypeWarning, Reason: "EvictionThresholdMet", Message: "Attempting to reclaim " + shortName(short.name),
	})); err != nil {
		slog.Debug("could not record an Event", "error", err)
	}
}
