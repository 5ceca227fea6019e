// Package pods runs a node's pods. Each has a worker, which observes it, asks the planner, and
// carries the plan out.
package pods

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/claims"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/cni"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/images"
	"wherry.dev/wherry/services/node-agent/podnet"
	"wherry.dev/wherry/services/node-agent/recipe"
	"wherry.dev/wherry/services/node-agent/volumes"
	"wherry.dev/wherry/services/node-agent/warden"
)

// sweepPeriod is how often the engine is searched for what no event told of.
const sweepPeriod = time.Minute

// Config is what a node's pods are run with.
type Config struct {
	Node    string
	Address netip.Addr
	Gateway *client.Client
	Driver  *docker.Driver
	Files   volumes.Store
	Images  *images.Puller
	Warden  *warden.Warden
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
	// arrived and doubted wake Run, to start workers and to sweep.
	arrived, doubted nudge
	progress         service.Signal

	mu      sync.Mutex
	workers map[types.UID]*worker
	// unstarted are the workers that Run has yet to start.
	unstarted []*worker
}

var referrers = cache.NewIndex(cache.Pods, func(pod *corev1.Pod) (keys []string) {
	for _, ref := range recipe.References(pod) {
		keys = append(keys, ref.String())
	}
	return keys
})

// New returns a manager, whose Notice must hear of every change to the view.
func New(config Config) *Manager {
	return &Manager{Config: config, arrived: newNudge(), doubted: newNudge(), workers: map[types.UID]*worker{}}
}

// Notice wakes the workers whom changes concern.
func (m *Manager) Notice(s *cache.State, changes []cache.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range changes {
		before, after, isPod := cache.Pods.Sides(change)
		if isPod {
			for _, pod := range []*corev1.Pod{before, after} {
				if pod != nil && (pod == after || m.workers[pod.UID] != nil) {
					m.workerFor(pod).notice(change.Stamp)
				}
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

// Run adopts what the engine has, and then runs pods until ctx ends. It leaves them running.
func (m *Manager) Run(ctx context.Context) error {
	if err := m.View.Reach(ctx, 1); err != nil {
		return err
	}
	// No address may be handed out before those in use are known.
	if err := m.sweep(ctx); err != nil {
		return err
	}
	m.View.Read(func(s *cache.State) {
		for _, pod := range cache.Pods.All(s) {
			// Endpoints still name this address, so it must not go to another pod.
			address, _ := netip.ParseAddr(pod.Status.PodIP)
			if !finished(pod) {
				m.addresses.Claim(pod.UID, address)
			}
		}
	})
	var running sync.WaitGroup
	defer running.Wait()
	sweeps := time.NewTicker(sweepPeriod)
	defer sweeps.Stop()
	for {
		m.mu.Lock()
		for _, w := range m.unstarted {
			running.Go(func() {
				w.run(ctx)
				m.retire(w)
			})
		}
		m.unstarted = nil
		m.mu.Unlock()
		var err error
		select {
		case <-m.arrived:
		case <-sweeps.C:
			err = m.sweep(ctx)
		case <-m.doubted:
			err = m.sweep(ctx)
			m.doubtAll()
		case <-ctx.Done():
			return nil
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot look for stray containers", "error", err)
		}
	}
}

// sweep finds the containers and files of pods that have no worker, and so no longer exist.
func (m *Manager) sweep(ctx context.Context) error {
	found, err := m.Driver.Pods(ctx)
	if err != nil {
		return err
	}
	withFiles := m.Files.Pods()
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, address := range found {
		m.addresses.Claim(id.UID, address)
		m.workerFor(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name, UID: id.UID}})
	}
	for _, uid := range withFiles {
		m.workerFor(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}})
	}
	return nil
}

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
	m.addresses.Release(w.id.UID)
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
