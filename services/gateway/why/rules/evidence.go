package rules

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/gateway/progress"
)

// Object is an object of any kind, with its apiVersion and kind set.
type Object interface {
	metav1.Object
	runtime.Object
}

// Evidence is what the caller may see of one namespace, and of the cluster around it.
type Evidence struct {
	Namespace string
	Now       time.Time
	// Applied is when the objects were applied, if an apply is asking. A container that nothing probes
	// then has to stay up, and to open the ports that it declares.
	Applied time.Time
	// Steady is how long that apply has seen every port open, and nothing else in the way.
	Steady time.Duration
	// Asked is the object that the question names. It is empty for an apply, and for a whole namespace.
	Asked types.UID

	// Objects are to be judged.
	Objects []Object
	// Owners has what controls each of them, nearest first.
	Owners map[types.UID][]Object
	// Superseded marks what was made from an earlier template, and Incidental what is here only
	// because of other Objects: the Services and Ingresses before them, and the pods behind an applied Service.
	Superseded, Incidental map[types.UID]bool
	// Events are by the object that they are about.
	Events map[types.UID][]*corev1.Event

	// Sockets has what listens in a pod, where that is known. Builds has, by node and then by image, the
	// ID and digests of what the engine has under that name.
	Sockets map[types.UID][]Socket
	Builds  map[string]map[string][]string

	ConfigMaps, Secrets, ServiceAccounts, StorageClasses Catalog

	// Peers are the namespace's pods, and the workloads that make pods.
	Peers      Shelf[Peer]
	Namespaces Shelf[*corev1.Namespace]
	Nodes      Shelf[*corev1.Node]
	// Placed has the pods of every namespace that take up room on a node.
	Placed Shelf[*corev1.Pod]
	// Leaving says that a pod of the namespace is being deleted, and so is about to give back its share of a quota.
	Leaving        bool
	Claims         Shelf[*corev1.PersistentVolumeClaim]
	Quotas         Shelf[*corev1.ResourceQuota]
	Services       Shelf[*corev1.Service]
	Slices         Shelf[*discoveryv1.EndpointSlice]
	IngressClasses Shelf[*networkingv1.IngressClass]
	Policies       Shelf[*networkingv1.NetworkPolicy]
}

// Shelf has the objects of one kind. Only if it is Whole does it show that one does not exist.
type Shelf[T any] struct {
	Items []T
	Whole bool
}

// Catalog has the names of one kind's objects, with the keys of those that pods refer to.
type Catalog struct {
	Keys  map[string][]string
	Whole bool
}

// Peer is a pod, or a workload with the labels of its pods.
type Peer struct {
	// Ref reads like "deployment/web".
	Ref    string
	Labels labels.Set
	// Owned says that another Peer speaks for it.
	Owned bool
}

// Socket is something that listens in a pod.
type Socket struct {
	Protocol corev1.Protocol
	netip.AddrPort
}

// Ref names an object as "deployment/web".
func Ref(object Object) string {
	return strings.ToLower(object.GetObjectKind().GroupVersionKind().Kind) + "/" + object.GetName()
}

func find[T Object](shelf Shelf[T], name string) (found T, ok bool) {
	if i := slices.IndexFunc(shelf.Items, func(o T) bool { return o.GetName() == name }); i >= 0 {
		return shelf.Items[i], true
	}
	return found, false
}

func namesOf[T Object](objects []T) (names []string) {
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

// Judged returns the Objects of one type.
func Judged[T Object](e *Evidence) (typed []T) {
	for _, object := range e.Objects {
		if one, ok := object.(T); ok {
			typed = append(typed, one)
		}
	}
	return typed
}

// workloadOf returns what a person would change to change an object: its topmost owner that has a
// template, or else itself.
func (e *Evidence) workloadOf(object Object) (Object, progress.State) {
	for _, owner := range slices.Backward(e.Owners[object.GetUID()]) {
		if state, ok := progress.Of(owner); ok {
			return owner, state
		}
	}
	state, _ := progress.Of(object)
	return object, state
}

// lastEvent returns the latest of an object's Events that match, or nil.
func (e *Evidence) lastEvent(about Object, matches func(*corev1.Event) bool) (last *corev1.Event) {
	for _, event := range e.Events[about.GetUID()] {
		if matches(event) && (last == nil || event.LastTimestamp.After(last.LastTimestamp.Time)) {
			last = event
		}
	}
	return last
}

func isWarning(event *corev1.Event) bool { return event.Type == corev1.EventTypeWarning }

// lastWarning quotes an object's latest warning, if it has one.
func (e *Evidence) lastWarning(about Object) []string {
	if event := e.lastEvent(about, isWarning); event != nil {
		return []string{event.Reason + ": " + event.Message}
	}
	return nil
}

func (e *Evidence) since(t metav1.Time) time.Duration { return e.Now.Sub(t.Time) }

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
