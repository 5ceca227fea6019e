// Package mirrors keeps a pod in the API for each of the node's static pods, and for each of Wherry's
// own services on it. Nothing that happens to such a pod reaches its original.
package mirrors

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/node"
)

const (
	failureRetry = 500 * time.Millisecond
	// refusalRetry is how soon a mirror is tried again whose namespace was missing, or whose name was taken.
	refusalRetry = 5 * time.Second
)

// Keeper is safe for concurrent use.
type Keeper struct {
	Node    string
	Address netip.Addr
	Driver  *docker.Driver
	Gateway *client.Client
	View    *cache.Cache
	// Static returns the static pods that run.
	Static func() []*corev1.Pod
	// Stored is called whenever the mirrors are as true as the gateway lets them be.
	Stored func()

	woken service.Signal
	// current means that lives is from a look at the engine since its last event.
	current atomic.Bool
	// refusals has the last round's, so that each is reported once.
	refusals map[cache.Ref]string

	mu sync.Mutex
	// lives are by the names of their pods, and exitCodes by container ID.
	lives     map[string]life
	exitCodes map[string]int32
}

// Wake has the mirrors compared with their originals.
func (k *Keeper) Wake() { k.woken.Raise() }

// Doubt has the services' containers looked at again.
func (k *Keeper) Doubt() {
	k.current.Store(false)
	k.Wake()
}

// Ended notes an exit code, which the engine forgets as it restarts the container.
func (k *Keeper) Ended(id string, exitCode int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.exitCodes == nil {
		k.exitCodes = map[string]int32{}
	}
	k.exitCodes[id] = exitCode
}

// Notice must hear of every change to the view.
func (k *Keeper) Notice(_ *cache.State, changes []cache.Change) {
	if slices.ContainsFunc(changes, func(c cache.Change) bool { return c.Resource == cache.Nodes.Resource || isMirror(c.Latest()) }) {
		k.Wake()
	}
}

// Run returns when ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for k.View.Reach(ctx, 1) == nil {
		woken := k.woken.Next()
		var again <-chan time.Time
		if err := k.sync(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot store the mirror pods; trying again", "error", err)
			again = time.After(failureRetry)
		} else if len(k.refusals) > 0 {
			again = time.After(refusalRetry)
		}
		select {
		case <-woken:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) sync(ctx context.Context) error {
	if !k.current.Swap(true) {
		if err := k.look(ctx); err != nil {
			k.current.Store(false)
			return err
		}
	}
	// A service comes first, so that no static pod takes its name.
	var running []*corev1.Pod
	for _, l := range k.services() {
		running = append(running, l.pod(k.Node, k.Address))
	}
	running = append(running, k.Static()...)
	var own *corev1.Node
	var transactions [][]client.Write
	k.View.Read(func(s *cache.State) {
		if own, _ = cache.Nodes.Get(s, "", k.Node); own != nil {
			transactions = slices.Collect(slices.Chunk(plan(s, own, running, time.Now()), 1))
		}
	})
	outcomes, err := k.Gateway.Commit(ctx, 0, transactions...)
	if err != nil || own == nil {
		return err
	}
	refusals, reached := map[cache.Ref]string{}, int64(0)
	for i, outcome := range outcomes {
		write := transactions[i][0]
		if reached = max(reached, outcome.Revision); outcome.Refusal != nil && (write.Verb == wherryv1.Verb_VERB_CREATE || !client.IsStale(outcome.Refusal)) {
			if refusals[write.Ref] = outcome.Refusal.Error(); refusals[write.Ref] != k.refusals[write.Ref] {
				k.complain(ctx, own, write, outcome.Refusal)
			}
		}
	}
	if k.refusals = refusals; len(refusals) == len(outcomes) {
		k.Stored()
	}
	return k.View.Reach(ctx, reached)
}

func (k *Keeper) complain(ctx context.Context, own *corev1.Node, write client.Write, refusal error) {
	slog.Warn("a pod runs without a true mirror", "pod", write.Namespace+"/"+write.Name, "error", refusal)
	// The log has it, if this is lost.
	_, _ = k.Gateway.Do(ctx, client.Record(client.Event{
		About: own, Source: node.EventSource(k.Node), Type: corev1.EventTypeWarning, Reason: "FailedMirrorPod",
		Message: "Pod " + write.Namespace + "/" + write.Name + " runs without a true mirror: " + refusal.Error(),
	}))
}

func (k *Keeper) look(ctx context.Context) error {
	found, err := k.Driver.Services(ctx)
	if err != nil {
		return err
	}
	// While a container is being replaced there are two, and the later start counts.
	latest, recalled := map[string]docker.Service{}, map[string]life{}
	k.View.Read(func(s *cache.State) {
		for _, seen := range found {
			name := podName(seen, k.Node)
			stored, _ := cache.Pods.Get(s, metav1.NamespaceSystem, name)
			latest[name], recalled[name] = seen, recall(stored)
		}
	})
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.Copy(recalled, k.lives)
	codes := k.exitCodes
	k.lives, k.exitCodes = map[string]life{}, map[string]int32{}
	for name, seen := range latest {
		k.lives[name] = recalled[name].next(seen, codes)
		// An end that came after the look belongs to the next.
		if code, known := codes[seen.ID]; known && k.lives[name].restarts == recalled[name].restarts {
			k.exitCodes[seen.ID] = code
		}
	}
	return nil
}

// services returns a map that never changes.
func (k *Keeper) services() map[string]life {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.lives
}
