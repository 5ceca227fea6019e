package pods

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/node-agent/engine"
)

const (
	// sweepPeriod is how often the engine is searched for what no event told of.
	sweepPeriod = time.Minute
	// viewPatience is how long static pods wait for the view, which has the status that they had.
	viewPatience = 3 * time.Second
)

// Run adopts what the engine has, and then runs pods until ctx ends. It leaves them running.
func (m *Manager) Run(ctx context.Context) error {
	if err := m.adopt(ctx); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	sweeps := time.NewTicker(sweepPeriod)
	defer sweeps.Stop()
	// Until the view has come only static pods run, and no container is taken for a stray.
	for informed, due := false, true; ; {
		var advanced <-chan struct{}
		if !informed {
			advanced = m.View.Advanced()
			informed = m.claimStored()
		}
		if informed && due {
			if err := m.sweep(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("cannot look for stray containers", "error", err)
			}
			due = false
		}
		for _, w := range m.takeUnstarted(informed) {
			running.Go(func() {
				w.run(ctx)
				m.retire(w)
			})
		}
		select {
		case <-advanced:
		case <-m.arrived:
		case <-sweeps.C:
			due = true
		case <-m.doubted:
			due = true
			m.doubtAll()
		case <-ctx.Done():
			return nil
		}
	}
}

// adopt comes first, because no address may be handed out before those in use are known.
func (m *Manager) adopt(ctx context.Context) error {
	patience, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	_ = m.View.Reach(patience, 1)
	found, err := m.Driver.Pods(ctx)
	if err != nil {
		return err
	}
	for id, address := range found {
		m.addresses.Claim(id.UID, address)
	}
	m.adoptStatic(slices.Collect(maps.Keys(found)))
	return nil
}

// claimStored keeps the addresses that endpoints still name from going to other pods. It reports
// false if the view has not come.
func (m *Manager) claimStored() (informed bool) {
	m.View.Read(func(s *cache.State) {
		informed = s.Revision > 0
		for _, pod := range cache.Pods.All(s) {
			if address, _ := netip.ParseAddr(pod.Status.PodIP); !finished(pod) && !mirror.Is(pod) {
				m.addresses.Claim(pod.UID, address)
			}
		}
	})
	return informed
}

func (m *Manager) takeUnstarted(all bool) (taken []*worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unstarted = slices.DeleteFunc(m.unstarted, func(w *worker) bool {
		take := all || mirror.IsStatic(w.id.UID)
		if take {
			taken = append(taken, w)
		}
		return take
	})
	return taken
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
		m.workerFor(stub(id))
	}
	for _, uid := range withFiles {
		m.workerFor(stub(engine.PodID{UID: uid}))
	}
	return nil
}
