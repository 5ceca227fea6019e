package warden

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/capacity"
)

const (
	// Rounds are shortestRest apart, or restFactor times as long as the last one took, because
	// walking the pods' files can be dear. Under pressure they do not slow down.
	shortestRest = 10 * time.Second
	longestRest  = time.Minute
	restFactor   = 200
	// A condition outlasts its shortage by calmAfter, so that it does not flap.
	calmAfter = 30 * time.Second
	// victimPatience is how long a pod that will not end may hold up the next eviction.
	victimPatience = 30 * time.Second
)

// Run makes its rounds until ctx ends. It calls sentenced for each pod that it evicts.
func (w *Warden) Run(ctx context.Context, sentenced func(types.UID)) {
	if w.View.Reach(ctx, 1) != nil {
		return
	}
	w.lastShort = map[corev1.ResourceName]time.Time{}
	for {
		began := time.Now()
		w.round(ctx, sentenced)
		rest := min(max(restFactor*time.Since(began), shortestRest), longestRest)
		if len(w.Pressures()) > 0 {
			rest = shortestRest
		}
		if !service.Pause(ctx, rest) {
			return
		}
	}
}

func (w *Warden) round(ctx context.Context, sentenced func(types.UID)) {
	node, pods := w.look()
	pods = slices.DeleteFunc(pods, finished)
	relieving := time.Since(w.evictedAt) < victimPatience && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == w.lastVictim })
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return w.Verdict(pod).Stands() })
	_, host := capacity.Host(w.Storage)
	watched := slices.DeleteFunc(slices.Clone(capacity.Scarce), func(name corev1.ResourceName) bool {
		left, measured := host[name]
		return !w.Capacity.Sized(name) && (!measured || left >= w.Capacity.Least[name])
	})
	tenants := w.weigh(ctx, pods, watched)
	if ctx.Err() != nil {
		return
	}
	short := shortages(w.Capacity, host, tenants)
	w.feel(short, time.Now())

	for _, t := range tenants {
		if verdict := overLimit(t); verdict.Stands() {
			w.evict(t.Pod, verdict)
			sentenced(t.UID)
			relieving = true
		}
	}
	// One pod at a time, for what it frees may be enough.
	if relieving {
		return
	}
	for _, s := range short {
		if pod, verdict := victim(s, tenants); pod != nil {
			w.evict(pod, verdict)
			sentenced(pod.UID)
			w.announce(ctx, node, s)
			return
		}
	}
}

func (w *Warden) feel(short []shortage, now time.Time) {
	for _, s := range short {
		w.lastShort[s.name] = now
	}
	var pressures []corev1.NodeConditionType
	for _, name := range capacity.Scarce {
		if now.Sub(w.lastShort[name]) < calmAfter {
			pressures = append(pressures, conditions[name])
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(pressures, w.pressures) {
		slog.Warn("the pressure on the node has changed", "conditions", pressures)
		w.pressures = pressures
		w.Changed.Raise()
	}
}

func (w *Warden) evict(pod *corev1.Pod, verdict Verdict) {
	w.lastVictim, w.evictedAt = pod.UID, time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.verdicts[pod.UID] = verdict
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
