package main

import (
	"context"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/pods"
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
		select {
		case <-time.After(r.gateway.TryReport(ctx, r.view.revision())):
		case <-replaced:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
