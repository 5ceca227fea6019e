package daemonset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"wherry.dev/wherry/services/controller/pods"
)

// post is a node and the set's pods on it.
type post struct {
	node string
	fit  fit
	// updated is the pod to keep of the set's template, and outdated the one to keep of any other.
	updated, outdated *corev1.Pod
	// occupied says that another pod of the set is still there.
	occupied bool
}

// survey gives each node its pods, and deletes those that have failed, are doubles or must leave.
func (f *fleet) survey(nodes []*corev1.Node, owned []*corev1.Pod) {
	affinity := nodeaffinity.NewRequiredNodeAffinity(f.template.Spec.NodeSelector, f.template.Spec.Affinity)
	byNode := map[string]*post{}
	for _, node := range nodes {
		byNode[node.Name] = &post{node: node.Name, fit: fitOf(&f.template.Spec, affinity, node)}
		f.posts = append(f.posts, byNode[node.Name])
	}
	for _, pod := range slices.SortedStableFunc(slices.Values(owned), f.worthier) {
		p := byNode[nodeOf(pod)]
		if p == nil {
			p = &post{}
		}
		slot := &p.outdated
		if pod.Labels[hashKey] == f.hash {
			slot = &p.updated
		}
		switch {
		case f.Replaceable(pod):
			f.delete(pod, source.Warning(f.set, "FailedDaemonPod", "Found failed daemon pod %s/%s on node %s, will try to kill it", pod.Namespace, pod.Name, p.node))
		case !pods.Active(pod):
		case p.fit == barred:
			f.delete(pod)
		case *slot != nil:
			f.delete(pod)
			f.doubles++
		default:
			*slot = pod
			continue
		}
		p.occupied = p.occupied || pod.DeletionTimestamp == nil || !pods.Finished(pod)
	}
}

// worthier puts available pods first, and then the older.
func (f *fleet) worthier(a, b *corev1.Pod) int {
	switch first := f.Available(a); {
	case first == f.Available(b):
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	case first:
		return -1
	}
	return 1
}

// move gives each node that wants one a pod, and replaces the outdated within the strategy's bounds.
func (f *fleet) move() {
	posts := slices.DeleteFunc(slices.Clone(f.posts), func(p *post) bool { return p.fit != wanted })
	surge, unavailable := f.limits(len(posts))
	surge -= f.doubles
	var waiting []*post
	for _, p := range posts {
		if !f.Available(p.updated) && !f.Available(p.outdated) {
			unavailable--
		}
		switch {
		case p.updated == nil && p.outdated == nil:
			if !p.occupied {
				f.create(p.node)
			}
		case p.updated == nil:
			waiting = append(waiting, p)
		case p.outdated == nil:
		case f.Available(p.updated) || !pods.Ready(p.outdated):
			f.delete(p.outdated)
			surge--
		case !f.surges():
			f.delete(p.updated)
		default:
			surge--
		}
	}
	if !f.rolls() {
		return
	}
	for _, p := range waiting {
		// A pod that does not serve can be replaced without harm.
		switch down := !pods.Ready(p.outdated); {
		case f.surges() && !p.occupied && (down || surge > 0):
			f.create(p.node)
			surge--
		case !f.surges() && down:
			f.delete(p.outdated)
		case !f.surges() && unavailable > 0:
			f.delete(p.outdated)
			unavailable--
		}
	}
}

func (f *fleet) rolls() bool {
	return f.set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType
}

// surges reports whether a new pod starts before the one that it replaces is stopped.
func (f *fleet) surges() bool {
	surge, _ := f.limits(1)
	return surge > 0
}

func (f *fleet) limits(nodes int) (surge, unavailable int) {
	if limits := f.set.Spec.UpdateStrategy.RollingUpdate; limits != nil && f.rolls() {
		// Validation has refused what these cannot parse.
		surge, _ = intstr.GetScaledValueFromIntOrPercent(limits.MaxSurge, nodes, true)
		unavailable, _ = intstr.GetScaledValueFromIntOrPercent(limits.MaxUnavailable, nodes, true)
	}
	return surge, unavailable
}
