package calls

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/engine"
)

// throughMirror answers a call to a service's mirror, and points one to a static pod's at the original.
func (a Answerer) throughMirror(ctx context.Context, l line, call *wherryv1.ListenResponse) (answered bool, err error) {
	var pods []*corev1.Pod
	a.View.Read(func(s *cache.State) { pods = podsByUID.Lookup(s, call.GetPodUid()) })
	if len(pods) == 0 || !mirror.Is(pods[0]) {
		return false, nil
	}
	if uid, is := a.Mirrors.StaticOf(pods[0]); is {
		call.PodUid = string(uid)
		return false, nil
	}
	s, is := a.Mirrors.ServiceOf(pods[0])
	switch {
	case !is:
		return true, fmt.Errorf("pod %s mirrors nothing that its node runs", pods[0].Name)
	case call.GetLogs() == nil:
		return true, errors.New("the mirror of one of Wherry's services has only a log")
	}
	// The engine keeps one log for all of a service's runs.
	options := logOptions(call.GetLogs())
	if call.GetLogs().GetPrevious() && s.Running {
		options.Follow, options.Until = false, s.StartedAt
	}
	return true, a.logs(ctx, l, engine.Container{ID: s.ID}, options)
}

func logOptions(asked *wherryv1.Logs) docker.LogOptions {
	options := docker.LogOptions{Follow: asked.GetFollow(), Timestamps: asked.GetTimestamps(), Tail: asked.TailLines}
	if since := asked.GetSince(); since != nil {
		options.Since = since.AsTime()
	}
	return options
}
