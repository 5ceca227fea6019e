package pods

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/node-agent/engine"
)

// staticPods are the pods that come from files, and not from the view. The manager's lock guards them.
type staticPods struct {
	filed []*corev1.Pod
	// admitted are those of them that have a worker. It is nil until Run has looked at the engine.
	admitted map[types.UID]*corev1.Pod
}

// SetStatic says which static pods there should be.
func (m *Manager) SetStatic(filed []*corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.static.filed = filed
	for uid := range m.static.admitted {
		if !slices.ContainsFunc(filed, func(pod *corev1.Pod) bool { return pod.UID == uid }) {
			delete(m.static.admitted, uid)
			m.workers[uid].wake.raise()
			m.StaticChanged()
		}
	}
	m.admitStatic()
}

// Static returns the static pods that run.
func (m *Manager) Static() []*corev1.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.static.admitted))
}

// adoptStatic admits the first static pods, each with the status that its mirror has. A pod whose file
// has changed meanwhile is left until its old containers are gone.
func (m *Manager) adoptStatic(found []engine.PodID) {
	m.View.Read(func(s *cache.State) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.static.admitted = map[types.UID]*corev1.Pod{}
		for _, id := range found {
			if mirror.IsStatic(id.UID) && !slices.ContainsFunc(m.static.filed, func(pod *corev1.Pod) bool { return pod.UID == id.UID }) {
				m.workerFor(stub(id))
			}
		}
		for _, filed := range m.static.filed {
			pod := *filed
			if stored, ok := cache.Pods.Get(s, pod.Namespace, pod.Name); ok && mirror.RunsAs(stored) == pod.UID {
				pod.Status = stored.Status
				if m.admit(&pod) {
					m.workers[pod.UID].notice(s.Stamp(cache.RefOf(stored)))
				}
			}
		}
		m.admitStatic()
	})
}

// admitStatic needs the lock.
func (m *Manager) admitStatic() {
	for _, pod := range m.static.filed {
		if m.static.admitted != nil && m.static.admitted[pod.UID] == nil {
			m.admit(pod)
		}
	}
}

// admit gives a pod a worker, unless an earlier version of it, which may hold a port or a file, is still stopping.
func (m *Manager) admit(pod *corev1.Pod) bool {
	for uid, w := range m.workers {
		if uid == pod.UID || mirror.IsStatic(uid) && w.id.Namespace == pod.Namespace && w.id.Name == pod.Name {
			return false
		}
	}
	m.static.admitted[pod.UID] = pod
	m.workerFor(pod)
	m.StaticChanged()
	return true
}

// find returns the pod that has the worker's name. A static pod whose file is gone is shown as being
// deleted for as long as it runs, so that it has its grace.
func (w *worker) find(s *cache.State) (*corev1.Pod, bool) {
	if !mirror.IsStatic(w.id.UID) {
		pod, ok := cache.Pods.Get(s, w.id.Namespace, w.id.Name)
		return pod, ok && !mirror.Is(pod)
	}
	w.Manager.mu.Lock()
	pod := w.static.admitted[w.id.UID]
	w.Manager.mu.Unlock()
	if pod != nil {
		return pod, true
	}
	if !slices.ContainsFunc(w.seen.Found.Containers, func(c engine.Container) bool { return c.State == engine.Running }) {
		return nil, false
	}
	leaving := *w.seen.Pod
	if leaving.DeletionTimestamp == nil {
		leaving.DeletionTimestamp, leaving.DeletionGracePeriodSeconds = new(metav1.NewTime(time.Now())), leaving.Spec.TerminationGracePeriodSeconds
	}
	return &leaving, true
}

// stub stands for a pod of which only containers or files are left.
func stub(id engine.PodID) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name, UID: id.UID}}
}

// shownBy reports whether a stored pod of the same name is the one that has the publisher's status.
func (p *publisher) shownBy(stored *corev1.Pod) bool {
	return mirror.RunsAs(stored) == p.about.UID && mirror.Is(stored) == mirror.IsStatic(p.about.UID)
}
