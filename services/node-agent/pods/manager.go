// Package pods runs a node's pods. Each has a worker, which observes it, asks the planner, and
// carries the plan out.
package pods

import (
	"context"
	"net/netip"
	"runtime"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/cni"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/images"
	"wherry.dev/wherry/services/node-agent/podnet"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/volumes"
	"wherry.dev/wherry/services/node-agent/warden"
)

// Config is what a node's pods are run with.
type Config struct {
	Node    string
	Address netip.Addr
	Gateway *client.Client
	Driver  *docker.Driver
	Files   volumes.Store
	Images  *images.Puller
	Warden  *warden.Warden
	// Gate is where the engine's host has the gate's program. Without it every pod gets a sandbox.
	Gate string
	// CNI is nil on a node with the built-in wiring.
	CNI *cni.Network
	// View is the node's, and Services has the cluster's Services.
	View, Services *cache.Cache
}

// Manager gives a worker to each pod that is bound to the node or has containers on it.
type Manager struct {
	Config
	addresses podnet.Pool
	grants    grants
	starting  turnstile
	// arrived and doubted wake Run, to start workers and to sweep.
	arrived, doubted nudge
	progress         service.Signal
	// StaticChanged hears when Static has changed. It must be set before Run, and must not block.
	StaticChanged func()

	mu      sync.Mutex
	workers map[types.UID]*worker
	// unstarted are the workers that Run has yet to start.
	unstarted []*worker
	static    staticPods
}

var referrers = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) (keys []string) {
	if mirror.Is(pod) {
		return nil
	}
	for _, ref := range recipe.References(pod) {
		keys = append(keys, ref.String())
	}
	return keys
})

// New returns a manager, whose Notice must hear of every change to the view.
func New(config Config) *Manager {
	return &Manager{
		Config: config, starting: make(turnstile, 2*runtime.NumCPU()),
		arrived: newNudge(), doubted: newNudge(), workers: map[types.UID]*worker{},
	}
}

// Notice wakes the workers whom changes concern.
func (m *Manager) Notice(s *cache.State, changes []cache.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range changes {
		before, after, isPod := cache.Pods.Sides(change)
		for _, pod := range []*corev1.Pod{before, after} {
			switch {
			case !isPod || pod == nil:
			case mirror.Is(pod):
				if uid := mirror.RunsAs(pod); m.static.admitted[uid] != nil {
					m.workers[uid].notice(change.Stamp)
				}
			case pod == after || m.workers[pod.UID] != nil:
				m.workerFor(pod).notice(change.Stamp)
			}
		}
		if change.Resource == cache.Nodes.Resource {
			for _, w := range m.workers {
				w.wake.raise()
			}
		}
		named := change.Ref
		// A pod knows a PersistentVolume only by its claim.
		if volume, ok := change.Latest().(*corev1.PersistentVolume); ok {
			named, _ = claims.Holding(volume)
		} else if change.Resource == recipe.AnyTrustBundle.Resource {
			named = recipe.AnyTrustBundle
		}
		for _, pod := range referrers.Lookup(s, named.String()) {
			// Only a later edit that a pod was waiting for explains what the pod does next.
			cause, own := change.Stamp, s.Stamp(cache.RefOf(pod))
			if pod.Status.Phase != corev1.PodPending || cause.Revision < own.Revision || cause.Origin <= own.Origin {
				cause = own
			}
			m.workerFor(pod).notice(cause)
		}
	}
}

// workerFor needs the lock.
func (m *Manager) workerFor(pod *corev1.Pod) *worker {
	w := m.workers[pod.UID]
	if w == nil {
		w = newWorker(m, pod)
		m.workers[pod.UID], m.unstarted = w, append(m.unstarted, w)
		m.arrived.raise()
	}
	return w
}

// Changed has a pod's containers looked at again.
func (m *Manager) Changed(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.workers[uid]; w != nil {
		w.doubt()
	}
}

// Doubt has all containers looked at again.
func (m *Manager) Doubt() { m.doubted.raise() }

func (m *Manager) doubtAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		w.doubt()
	}
}

func (m *Manager) retire(w *worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.workers, w.id.UID)
	delete(m.static.admitted, w.id.UID)
	m.addresses.Release(w.id.UID)
	m.admitStatic()
	m.progress.Raise()
}

// AwaitReflected returns once the stored status of every pod is from a look at the engine taken at
// or after a revision of the view.
func (m *Manager) AwaitReflected(ctx context.Context, revision int64) error {
	m.mu.Lock()
	var owing []*worker
	for _, w := range m.workers {
		owing = append(owing, w)
		w.wake.raise()
	}
	m.mu.Unlock()
	for len(owing) > 0 {
		progress := m.progress.Next()
		if owing[0].publisher.reflected.Load() >= revision {
			owing = owing[1:]
			continue
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// nudge wakes one goroutine, once, however often it is raised meanwhile.
type nudge chan struct{}

func newNudge() nudge { return make(nudge, 1) }

func (n nudge) raise() {
	select {
	case n <- struct{}{}:
	default:
	}
}
