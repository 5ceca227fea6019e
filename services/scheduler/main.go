// The scheduler binds each pending pod to the node that suits it best, or says why none will do.
// Package placement makes the choice; this one decides when, and what to write.
package main

import (
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/reconcile"
	"wherry.dev/wherry/services/internal/service"
)

func main() {
	service.Main("scheduler", reconcile.Service{
		View: feed.SchedulerView, Lease: reconcile.SchedulerLease, Controllers: []reconcile.Controller{newScheduler()},
	}.Serve)
}
