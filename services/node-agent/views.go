package main

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/pods"
)

const (
	reportPeriod  = 2 * time.Second
	reportTimeout = 5 * time.Second
)

// nodeView is a cache that tells of its snapshots.
type nodeView struct {
	cache.Cache
	replaced service.Signal
}

func (v *nodeView) Replace(subscription *wherryv1.Subscription, objects []*wherryv1.Change) error {
	defer v.replaced.Raise()
	return v.Cache.Replace(subscription, objects)
}

func (v *nodeView) revision() (revision int64) {
	v.Read(func(s *cache.State) { revision = s.Revision })
	return revision
}

// portsOnly keeps the bulk of the proxies' view out of a cache: it lets in Services, Nodes, and the
// pods that have a hostPort.
type portsOnly struct{ cache *cache.Cache }

func (p portsOnly) Replace(subscription *wherryv1.Subscription, objects []*wherryv1.Change) error {
	return p.cache.Replace(subscription, slices.DeleteFunc(objects, isBulk))
}

func (p portsOnly) Apply(revision int64, changes []*wherryv1.Change) error {
	return p.cache.Apply(revision, slices.DeleteFunc(changes, isBulk))
}

func isBulk(c *wherryv1.Change) bool {
	if c.GetResource() == cache.Pods.Resource {
		var pod corev1.Pod
		return len(c.GetObject()) > 0 && pod.Unmarshal(c.GetObject()) == nil && len(hostports.Wanted(&pod)) == 0
	}
	return c.GetResource() != cache.Services.Resource && c.GetResource() != cache.Nodes.Resource
}

// reporter tells the gateway that what is stored about the node can be believed. Until then, a pod
// that was Ready before the cluster was stopped would still pass for Ready.
type reporter struct {
	gateway *client.Client
	view    *nodeView
	pods    *pods.Manager
	// awaited are closed as the Node and its host ports are first brought up to date.
	awaited []<-chan struct{}
}

func (r reporter) run(ctx context.Context) {
	for _, done := range r.awaited {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
	for {
		replaced := r.view.replaced.Next()
		if r.pods.AwaitReflected(ctx, r.view.revision()) != nil || !r.repeat(ctx, replaced) {
			return
		}
	}
}

// repeat reports until the next snapshot, and returns false if ctx ends first.
func (r reporter) repeat(ctx context.Context, replaced <-chan struct{}) bool {
	for {
		call, cancel := context.WithTimeout(ctx, reportTimeout)
		if err := r.gateway.Report(call, r.view.revision()); err != nil {
			slog.Debug("could not report to the gateway", "error", err)
		}
		cancel()
		select {
		case <-time.After(reportPeriod):
		case <-replaced:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
