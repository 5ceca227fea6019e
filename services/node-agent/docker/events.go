package docker

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/docker/docker/api/types/events"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/service"
)

// Watcher is told what is worth another look. None of its functions may block.
type Watcher struct {
	Pod        func(types.UID)
	Forwarders func()
	Holder     func()
	// Services is for Wherry's own and for holders, on any node. ServiceEnded comes first, for this node's.
	Services     func()
	ServiceEnded func(id string, exitCode int32)
	// Everything is called whenever events may have been missed.
	Everything func()
}

// Watch passes on the engine's events until ctx ends.
func (d *Driver) Watch(ctx context.Context, watcher Watcher) {
	filter := d.having(nil)
	filter.Add("type", string(events.ContainerEventType))
	for _, action := range []events.Action{events.ActionStart, events.ActionDie, events.ActionDestroy, events.ActionPause, events.ActionUnPause} {
		filter.Add("event", string(action))
	}
	for {
		// The engine answers before it has subscribed. Asking from a moment ago closes that gap.
		since := time.Now().Add(-time.Second).Format(time.RFC3339Nano)
		messages, failed := d.api.Events(ctx, events.ListOptions{Filters: filter, Since: since})
		watcher.Everything()
		var err error
		for err == nil {
			select {
			case message := <-messages:
				d.dispatch(message, watcher)
			case err = <-failed:
			}
		}
		if !service.Pause(ctx, time.Second) {
			return
		}
		slog.Warn("lost the engine's events; connecting again", "error", err)
	}
}

func (d *Driver) dispatch(message events.Message, watcher Watcher) {
	label := message.Actor.Attributes
	if role := label[labelRole]; role == roleHolder || slices.Contains(serviceRoles, role) {
		if message.Action == events.ActionDie && label[labelNode] == d.config.Node {
			watcher.ServiceEnded(message.Actor.ID, number(label["exitCode"]))
		}
		watcher.Services()
	}
	switch role := label[labelRole]; {
	case role == roleForwarder:
		watcher.Forwarders()
	case label[labelNode] != d.config.Node:
	case role == roleHolder:
		watcher.Holder()
	case role == roleSandbox, role == roleContainer:
		watcher.Pod(types.UID(label[labelPodUID]))
	}
}
