package static

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/node"
)

const (
	// readPeriod is for where notifications fail: they do not cross every engine's shared folders.
	readPeriod = 15 * time.Second
	// settling lets whoever has begun to write a file finish it.
	settling = 500 * time.Millisecond
	// eventTimeout keeps a gateway that is away from holding up the next reading for long.
	eventTimeout = time.Second
	maxMessage   = 1024
)

// Follower passes on the pods in a node's folder, and reports the files that are wrong.
type Follower struct {
	folder  folder
	gateway *client.Client
	view    *cache.Cache
	set     func([]*corev1.Pod)

	pods []*corev1.Pod
	// faults has those that there are, and whether each has its Event.
	faults map[string]bool
}

// Follow reads the folder of a node, below root, and has called set once when it returns.
func Follow(root, node string, gateway *client.Client, view *cache.Cache, set func([]*corev1.Pod)) *Follower {
	f := &Follower{folder: folder{path: filepath.Join(root, node), node: node}, gateway: gateway, view: view, set: set}
	f.read()
	return f
}

// Run returns when ctx ends.
func (f *Follower) Run(ctx context.Context) {
	changes := watch(f.folder.path)
	defer changes.close()
	for service.Pause(ctx, settling) {
		changes.renew()
		f.read()
		if f.record(ctx); !slices.Contains(slices.Collect(maps.Values(f.faults)), false) {
			changes.await(ctx, readPeriod)
		}
	}
}

func (f *Follower) read() {
	pods, faults, err := f.folder.read()
	if err != nil {
		pods, faults = f.pods, []string{err.Error()}
	}
	known := f.faults
	f.faults = map[string]bool{}
	for _, fault := range faults {
		recorded, old := known[fault]
		if f.faults[fault] = recorded; !old {
			slog.Warn("a static pod's file is not followed", "error", fault)
		}
	}
	if !slices.Equal(pods, f.pods) {
		f.pods = pods
		f.set(pods)
	}
}

func (f *Follower) record(ctx context.Context) {
	var own *corev1.Node
	f.view.Read(func(s *cache.State) { own, _ = cache.Nodes.Get(s, "", f.folder.node) })
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	for fault, recorded := range f.faults {
		if recorded || own == nil {
			continue
		}
		revision, _ := f.gateway.Do(ctx, client.Record(client.Event{
			About: own, Source: node.EventSource(own.Name), Type: corev1.EventTypeWarning, Reason: "InvalidStaticPod",
			Message: strings.ToValidUTF8(fault[:min(len(fault), maxMessage)], ""),
		}))
		f.faults[fault] = revision != 0
	}
}
