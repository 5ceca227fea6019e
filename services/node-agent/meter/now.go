package meter

import (
	"cmp"
	"context"
	"time"
)

// WorkingSet returns the memory that a container uses now.
func (m *Meter) WorkingSet(ctx context.Context, id string) (int64, error) {
	g, err := m.gaugeOf(ctx, id)
	if err != nil {
		return 0, err
	}
	now, err := g.read(m.Root)
	return now.workingSet, err
}

// Tasks returns how many processes and threads a container has now.
func (m *Meter) Tasks(ctx context.Context, id string) (int64, error) {
	g, err := m.gaugeOf(ctx, id)
	if err != nil {
		return 0, err
	}
	r := reader{root: m.Root}
	tasks := r.number(cmp.Or(g.pids, g.unified)+"/pids.current", "")
	return tasks, r.err
}

// gaugeOf asks the engine only about a container that is new to the meter.
func (m *Meter) gaugeOf(ctx context.Context, id string) (*gauge, error) {
	if g := m.known(id, nil); g != nil {
		return g, nil
	}
	pid, err := m.Engine.PID(ctx, id)
	if err != nil {
		return nil, err
	}
	group, err := findCgroup(m.Root, pid, id)
	if err != nil {
		return nil, err
	}
	return m.known(id, &gauge{cgroup: group}), nil
}

// known returns a container's gauge. If it has none it gets fresh, which may be nil.
func (m *Meter) known(id string, fresh *gauge) *gauge {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.containers == nil {
		m.containers = map[string]*gauge{}
	}
	if m.containers[id] == nil && fresh != nil {
		m.forgetUnread()
		m.containers[id] = fresh
	}
	g := m.containers[id]
	if g != nil {
		g.lastRead = time.Now()
	}
	return g
}

// forgetUnread drops the gauges of containers that have most likely ended. It needs the lock.
func (m *Meter) forgetUnread() {
	for id, g := range m.containers {
		if time.Since(g.lastRead) > 2*longestWindow {
			delete(m.containers, id)
		}
	}
}
