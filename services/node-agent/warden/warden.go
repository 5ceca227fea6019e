// Package warden keeps a node's pods within its capacity. It rejects those that do not fit, and
// evicts those that outgrow their limits or the node. The pods' workers carry its verdicts out.
package warden

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/service"
	"wherry.dev/wherry/services/node-agent/capacity"
	"wherry.dev/wherry/services/node-agent/docker"
	"wherry.dev/wherry/services/node-agent/meter"
	"wherry.dev/wherry/services/node-agent/volumes"
)

// Warden is safe for concurrent use.
type Warden struct {
	Node     string
	Capacity capacity.Node
	View     *cache.Cache
	Gateway  *client.Client
	Driver   *docker.Driver
	Meter    *meter.Meter
	Files    volumes.Store
	// Storage is a folder on the disk that holds the pods' files.
	Storage string
	// Changed is raised when the pressures do.
	Changed service.Signal

	mu sync.Mutex
	// verdicts has every pod that has been judged, those that were admitted too.
	verdicts  map[types.UID]Verdict
	pressures []corev1.NodeConditionType
}

// Verdict says whether a pod may run, and admits it if it is new. It does no I/O.
func (w *Warden) Verdict(pod *corev1.Pod) Verdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, judged := w.verdicts[pod.UID]; !judged && !mirror.IsStatic(pod.UID) {
		w.admitAll()
	}
	return cmp.Or(w.verdicts[pod.UID], Recorded(pod.Status))
}

// Pressures returns the conditions that hold.
func (w *Warden) Pressures() []corev1.NodeConditionType {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pressures
}

// admitAll judges every newcomer, oldest first, so that the outcome does not depend on which worker
// asks first. It needs the lock.
func (w *Warden) admitAll() {
	node, pods := w.look()
	verdicts := make(map[types.UID]Verdict, len(pods))
	var residents, newcomers []*corev1.Pod
	for _, pod := range pods {
		verdict, judged := w.verdicts[pod.UID]
		// What has been started stays, even on a node that has since been made smaller.
		if !judged && node != nil && pod.Status.StartTime == nil && !finished(pod) {
			newcomers = append(newcomers, pod)
			continue
		}
		if verdicts[pod.UID] = cmp.Or(verdict, Recorded(pod.Status)); !finished(pod) && !verdicts[pod.UID].Stands() {
			residents = append(residents, pod)
		}
	}
	slices.SortStableFunc(newcomers, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range newcomers {
		if verdicts[pod.UID] = admit(pod, node, residents, w.pressures); !verdicts[pod.UID].Stands() {
			residents = append(residents, pod)
		}
	}
	w.verdicts = verdicts
}

// look returns the node with its present size, which the stored one may not have yet, and its pods.
func (w *Warden) look() (node *corev1.Node, pods []*corev1.Pod) {
	w.View.Read(func(s *cache.State) {
		node, _ = cache.Nodes.Get(s, "", w.Node)
		pods = slices.DeleteFunc(cache.Pods.All(s), mirror.OfService)
	})
	if node == nil {
		return nil, pods
	}
	sized := *node
	sized.Status.Allocatable = corev1.ResourceList{}
	maps.Copy(sized.Status.Allocatable, node.Status.Allocatable)
	maps.Copy(sized.Status.Allocatable, w.Capacity.Allocatable())
	return &sized, pods
}
